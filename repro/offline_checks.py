"""Runs `compare --offline` of any installed upcanary in a scratch project and home, and reads its verdict."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from common import UPCANARY, WORK, WORKERS

DOCUMENTS = {
    "README.md": "# Shop\n\nSells tea by post.\n\nOrders leave on Friday.\nReturns are free.\n",
    "prices.csv": "item,price\nassam,4.50\nsencha,6.20\nkettle,39.00\n",
    "notes/plan.txt": "Order more sencha.\nCall the printer.\nRenew the lease.\n",
    "src/basket.py": "def total(prices):\n    return sum(prices)\n",
}
MOST_SECONDS = 600


class Setting(NamedTuple):
    """What a server is given. `{data}` in an argument or a variable is a small git repository, with `files` added."""

    arguments: tuple = ()
    variables: dict = {}  # noqa: RUF012
    files: dict = {}  # noqa: RUF012


class Verdict(NamedTuple):
    """`code` is the exit code. The rules are those of the failing findings; warnings are (rule, subject)."""

    code: int
    failing: list
    warnings: set
    problem: str = ""

    def outcome(self, control=None):
        """A word, and the rules behind it. What the server gives against itself, in `control`, catches nothing."""
        failing = sorted(set(self.failing) - set(control.failing if control else ()))
        warnings = sorted({rule for rule, _ in self.warnings - (control.warnings if control else set())})
        if self.code == 1 and failing:
            return "fails", ", ".join(failing)
        if self.code != 0:
            return "no verdict", ", ".join(filter(None, [f"exit {self.code}", self.problem, *warnings]))
        return ("warns" if warnings else "silent"), ", ".join(warnings)


def parser_for(description):
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--exe", type=program, default=UPCANARY, help="the upcanary to measure; default: this one")
    parser.add_argument("--only", default="", metavar="SERVER", help="only packages whose name has this text")
    parser.add_argument("--jobs", type=int, default=WORKERS, help="checks at once")
    return parser


def program(name):
    if not (path := shutil.which(name)):
        raise argparse.ArgumentTypeError(f"{name} is no program")
    return [os.path.abspath(path)]


@contextmanager
def scratch_folder():
    """It lies beside the installs, since hard links cannot cross file systems."""
    (WORK / "scratch").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK / "scratch") as folder:
        yield Path(folder)


def environment(home):
    """Nothing of the shell's but the way to the registries."""
    kept = ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "UV_DEFAULT_INDEX", "npm_config_registry")
    return {name: os.environ[name] for name in kept if name in os.environ} | {
        "PATH": os.pathsep.join((os.path.dirname(sys.executable), os.environ["PATH"])),  # for uv
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "DO_NOT_TRACK": "1",
        "XDG_CACHE_HOME": str(WORK / "verdict-cache"),
        "npm_config_cache": str(WORK / "verdict-cache/npm"),
    }


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def make_repository(folder, env):
    """A commit for each document, a second branch, a staged change and an unstaged one."""
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2026-01-05T12:00:00Z")

    def git(*words):
        subprocess.run(["git", *words], cwd=folder, env=env | dates, check=True, capture_output=True)

    write_files(folder, DOCUMENTS)
    git("init", "--initial-branch=main")
    git("config", "user.name", "Ada")
    git("config", "user.email", "ada@example.com")
    for name in DOCUMENTS:
        git("add", name)
        git("commit", "--message", f"Add {name}")
    git("branch", "winter", "HEAD~1")
    write_files(folder, {name: DOCUMENTS[name] + "\n# To be checked\n" for name in ("README.md", "src/basket.py")})
    git("add", "README.md")


def compare(exe, old, new, setting, scratch):
    home, project = scratch / "home", scratch / "project"
    data, env = project / "data", environment(home)
    home.mkdir()
    make_repository(data, env)
    write_files(data, setting.files)
    variables = "".join(f"{name}={value.format(data=data)}\n" for name, value in setting.variables.items())
    write_files(home, {"variables": variables})
    command = [*exe, "compare", old, new, "--offline", "--format", "json", "--env-file", home / "variables"]
    if setting.arguments:
        command += ["--", *(word.format(data=data) for word in setting.arguments)]
    limit = ["timeout", "--kill-after=10", str(MOST_SECONDS)]
    done = subprocess.run(
        [*limit, *command], cwd=project, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    try:
        report = json.loads(done.stdout)
    except ValueError:
        return Verdict(3, [], set(), f"exit {done.returncode}, no report: {' '.join(done.stderr.split())[-200:]}")
    findings = report["findings"]
    return Verdict(
        done.returncode,
        sorted({found["rule"] for found in findings if found["failing"]}),
        {(found["rule"], found["subject"]) for found in findings if found["level"] == "warning"},
        " ".join((report.get("problem") or "").split())[:200],
    )


def share(count, total):
    return f"{count} of {total}" + (f" ({count / total:.0%})" if total else "")


def totals(counts):
    total = counts.total()
    return (
        f"{share(counts['fails'], total)} fail, {share(counts['fails'] + counts['warns'], total)} fail or warn, "
        f"{counts['silent']} silent, {counts['no verdict']} with no verdict"
    )
