"""Runs upcanary on a Windows Python under Wine: the demo, a suite that then replays on Linux, and the tests.

It needs Debian's wine, wine64 and binutils, and micromamba. What follows `--` goes to pytest:

    python repro/windows.py tests -- tests/wire -n 2
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from common import ROOT, UPCANARY, WORK, BareClient, check

PLACE = WORK.resolve() / "windows"
PYTHON, PREFIX = PLACE / "python", PLACE / "wine"
PACKAGES = PYTHON / "Lib/site-packages"
WINDOWS_PYTHON = ["wine", str(PYTHON / "python.exe")]
WINDOWS_UPCANARY = [*WINDOWS_PYTHON, "-m", "upcanary"]
# Wheels that are written in Rust import this function, which Wine 8 has only under its older name.
FORWARDER = "LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n"
NOTES_SERVER = """
from pathlib import Path
from mcp.server import MCPServer

server = MCPServer("notes")

@server.tool()
def read_note(path: str):
    return {"%s": Path(path).read_text()}

server.run()
"""


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


def run(*command, **options):
    """Wine's programs get pipes: they cannot use every kind of file that Linux can."""
    streams = {"input": "", "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "errors": "replace"}
    return subprocess.run(list(map(str, command)), **streams | options)


def must(*command, **options):
    if (done := run(*command, **options)).returncode:
        sys.exit(f"{' '.join(done.args)} failed:\n{done.stdout}")


def set_up():
    for program in ("wine", "ld", "micromamba"):
        if not shutil.which(program):
            sys.exit(f"{program} is not installed.\n\n{__doc__}")
    # The overrides keep Wine from fetching Mono and Gecko, and from adding to the user's menus.
    os.environ.update(WINEPREFIX=str(PREFIX), WINEDEBUG="-all", WINEDLLOVERRIDES="mscoree,mshtml,winemenubuilder.exe=")
    os.environ["WINEPATH"] = ";".join(map(windows_path, (PYTHON, PACKAGES / "bin")))  # the second has uv
    if not (PYTHON / "python.exe").exists():  # Python 3.12 needs calls that Wine 8 lacks
        channel = ("--override-channels", "--channel", "conda-forge")
        must("micromamba", "create", "--yes", "--prefix", PYTHON, "--platform", "win-64", *channel, "python=3.11")
    if not (library := PREFIX / "drive_c/windows/system32/bcryptprimitives.dll").exists():
        must("wine", "winecfg", "-v", "win10")
        (exports := PLACE / "forwarder.def").write_text(FORWARDER)
        if not library.exists():
            must("ld", "-m", "i386pep", "--shared", "--entry", "0", "-o", library, exports)
    platform = ("--python-platform", "x86_64-pc-windows-msvc", "--python-version", "3.11", "--target", PACKAGES)
    wanted = ("-r", "pyproject.toml", "--extra", "test", "-c", "constraints.txt")
    must(sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable, *platform, *wanted, cwd=ROOT)
    (PACKAGES / "upcanary.pth").write_text(windows_path(ROOT / "src") + "\n")
    about = run(*WINDOWS_PYTHON, "-c", "import platform as p; print(p.python_version(), 'on', p.platform())").stdout
    check("on Windows" in about, f"Python {about.strip()}, under {run('wine', '--version').stdout.splitlines()[-1]}")


def demo():
    done = run(*WINDOWS_UPCANARY, "demo")
    print(done.stdout)
    check(done.returncode == 0, "the demo runs")


def suite():
    with tempfile.TemporaryDirectory() as scratch:
        theirs, ours = Path(scratch, "on Windows"), Path(scratch, "linux")
        for folder in (".upcanary", "notes/2026"):
            (theirs / folder).mkdir(parents=True)
        for file, text in {"old.py": NOTES_SERVER % "text", "new.py": NOTES_SERVER % "body"}.items():
            (theirs / file).write_text(text)
        for note in (notes := [theirs / "notes/2026/tea.txt", theirs / "notes/green tea.txt"]):
            note.write_text("Sencha")
        record = [*WINDOWS_UPCANARY, "record", "--name", "notes", "--", "python", "old.py"]
        with BareClient(record, cwd=theirs, stderr=subprocess.PIPE) as client:
            client.open()
            spellings = (windows_path(notes[0]), windows_path(notes[1]).replace("\\", "/"))
            answers = [client.call("read_note", {"path": path}) for path in spellings]
        check(all("Sencha" in str(answer) for answer in answers), "two calls with Windows paths are recorded")
        must(*WINDOWS_UPCANARY, "freeze", "--name", "notes", "--yes", cwd=theirs)
        shutil.copytree(theirs, ours, ignore=shutil.ignore_patterns("traces"))

        for system, upcanary, python, project in (
            ("Windows", WINDOWS_UPCANARY, "python", theirs),
            ("Linux", UPCANARY, sys.executable, ours),
        ):
            replay = [*upcanary, "replay", "--name", "notes", "--format", "json", "--", python]
            same, renamed = (
                json.loads(run(*replay, server, cwd=project, stderr=subprocess.PIPE).stdout)
                for server in ("old.py", "new.py")
            )
            counts = same["coverage"]
            if same["exit_code"] or same["findings"]:
                print(same["problem"], *same["findings"], sep="\n")
            passes = same["exit_code"] == 0 and counts["compared"] == len(notes)
            check(passes, f"on {system}, the release passes, with {counts['compared']} answers compared")
            check(renamed["exit_code"] == 1, f"on {system}, one that renames a field fails")


def tests(arguments):
    command = [*WINDOWS_PYTHON, "-m", "pytest", "-q", "-p", "no:cacheprovider", *(arguments or ["-n", "auto"])]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=ROOT, bufsize=0, **pipes) as pytest:
        while chunk := pytest.stdout.read(4096):
            os.write(sys.stdout.fileno(), chunk)
    check(pytest.returncode == 0, "the tests pass")


if __name__ == "__main__":
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    steps = {"demo": demo, "suite": suite, "tests": lambda: tests(sys.argv[end + 1 :])}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("steps", nargs="*", help=f"any of {', '.join(steps)}; all by default")
    chosen = parser.parse_args(sys.argv[1:end]).steps or list(steps)
    if unknown := set(chosen) - set(steps):
        parser.error(f"there is no step {min(unknown)}")
    sys.stdout.reconfigure(line_buffering=True)
    set_up()
    for step in chosen:
        steps[step]()
