"""Plays a required check through its whole cycle, on a repository with the filesystem, git and Resend servers.

Each job runs the Action's own steps in a fresh shallow clone at another path, with no token. It needs Linux, npm and
git. It fetches every package first, and runs the servers without a network. `--show` prints each report.
"""

import json
import os
import shutil
import subprocess
import sys
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from common import UPCANARY, WORK, BareClient, check, kept_install, run_offline, upcanary
from runner import run_step
from upgrade import FILESYSTEM, FILESYSTEM_DAY, fetch

from upcanary.install.registries import timestamp
from upcanary.install.specs import spec_of
from upcanary.install.standing import own_day
from upcanary.model.releases import Source
from upcanary.model.servers import Target

FILES, MAIL, GIT = ("2025.8.21", "2025.11.25", "2026.1.14"), ("2.20.1", "2.22.0"), "2026.10.19"
# In a clean, shallow clone, git has no diff to show.
SETTINGS = 'format = 1\nmin_coverage = 80\n[servers.git]\nmin_coverage = 50\n[servers.mail]\nmode = "offline"\n'
PAGES = [f"docs/{name}.md" for name in ("guide", "install", "faq", "terms", "api", "style")]


def command(name, version):
    return {
        "files": ("npx", "-y", f"{FILESYSTEM}@{version}", "."),
        "mail": ("npx", "-y", f"resend-mcp@{version}"),
        "git": ("uvx", "--with", "gitpython==3.1.60", f"mcp-server-git=={version}"),  # later ones want a newer git
    }[name]


def daily_work(root):
    docs, guide, repository = str(root / "docs"), str(root / PAGES[0]), {"repo_path": str(root)}
    letter = {"from": "shop@example.com", "to": ["ann@example.com"], "subject": "Tea", "text": "It has shipped."}
    return {
        "files": [
            *(("read_text_file", {"path": str(root / page)}) for page in (*PAGES, "build/log.txt", "draft.md")),
            *((tool, {"path": docs}) for tool in ("list_directory", "list_directory_with_sizes", "directory_tree")),
            ("read_multiple_files", {"paths": [guide]}),
            ("get_file_info", {"path": guide}),
            ("list_allowed_directories", {}),
            ("write_file", {"path": str(root / "build/note.txt"), "content": "Tea"}),
        ],
        "git": [
            *((tool, repository) for tool in ("git_status", "git_log", "git_diff_unstaged", "git_diff_staged")),
            ("git_show", repository | {"revision": "HEAD"}),
            ("git_branch", repository | {"branch_type": "local"}),
        ],
        "mail": [
            *((f"list-{things}", {}) for things in ("emails", "domains", "contacts")),
            ("list-emails", {"limit": 5}),
            ("send-email", letter),
        ],
    }


class MailApi(BaseHTTPRequestHandler):
    """Stands in for the real one while the developer works."""

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"id": "4ef9a417", "object": "list", "has_more": False, "data": []}).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


def git(*arguments):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *author, *map(str, arguments)], text=True).strip()


def commit(message):
    git("add", "-A")
    git("commit", "-q", "-m", message)


def edit(path, old, new):
    assert old in Path(path).read_text(), old
    Path(path).write_text(Path(path).read_text().replace(old, new))


def record(name, version, **variables):
    proxy = [*UPCANARY, "record", "--name", name, "--", *command(name, version)]
    with BareClient(proxy, env=os.environ | variables) as client:
        client.open()
        for tool, arguments in daily_work(Path.cwd())[name]:
            assert not (result := client.call(tool, arguments)["result"]).get("isError"), result


def set_up(scratch, day):
    git("init", "-q", "-b", "main", scratch / "shop")
    os.chdir(scratch / "shop")
    for path in map(Path, (*PAGES, "README.md", "build/log.txt", "draft.md")):
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"# {path.stem}\n")
    pins = {"files": FILES[0], "git": GIT, "mail": MAIL[0]}
    entries = {name: {"command": (words := command(name, pin))[0], "args": words[1:]} for name, pin in pins.items()}
    entries["mail"]["env"] = {"RESEND_API_KEY": "${RESEND_API_KEY}"}
    Path(".mcp.json").write_text(json.dumps({"mcpServers": entries}, indent=2))
    Path(".gitignore").write_text("build/\n")
    Path(".upcanary").mkdir()
    commit("Begin")
    api = HTTPServer(("127.0.0.1", 0), MailApi)
    threading.Thread(target=api.serve_forever, daemon=True).start()
    mail = {"RESEND_API_KEY": "re_made_up_0123456789", "RESEND_BASE_URL": f"http://127.0.0.1:{api.server_port}"}
    record("files", FILES[0], npm_config_before=FILESYSTEM_DAY, npm_config_cache=str(Path.home() / "npm-then"))
    record("git", GIT, UV_EXCLUDE_NEWER=day)
    record("mail", MAIL[0], npm_config_before=day, **mail)
    api.shutdown()
    Path("draft.md").unlink()
    said = upcanary("freeze", "--yes").stdout
    check("draft.md is gone" in said and "git ignores build/log.txt" in said, "freeze leaves out what a clone lacks")
    commit("Freeze")


class Hosting:
    """Runs a job for each event. The developer's repository is the origin."""

    def __init__(self, scratch, steps):
        self.scratch, self.steps, self.report, self.compared = scratch, steps, None, {}

    def job(self, claim, exit_code, event):
        shutil.rmtree(clone := self.scratch / "checkout")
        git("clone", "-q", "--depth=1", Path.cwd().as_uri(), clone)
        env = os.environ | {"RUNNER_TEMP": str(self.scratch)}
        event |= {"repository": {"default_branch": "main"}}
        done, outputs = run_step("check", clone, env, event, self.steps, config=".mcp.json", sandbox="true")
        if "--show" in sys.argv or done.returncode != exit_code:
            print(done.stdout + done.stderr)
        self.report = Path(outputs["reports"], "report.json")
        servers = {each["name"]: each for each in json.loads(self.report.read_text())["servers"]}
        counts = {name: each["coverage"] for name, each in servers.items() if each["coverage"]["distinct"]}
        self.compared = {name: (n["recorded_compared"], n["distinct"] - n["generated"]) for name, n in counts.items()}
        figures = ", ".join(f"{name} {done}/{total}" for name, (done, total) in self.compared.items())
        check(done.returncode == exit_code, f"{claim}: exit {done.returncode}; compared {figures}")
        return servers

    def pull_request(self, claim, exit_code=0):
        commit(claim)
        return self.job(claim, exit_code, {"pull_request": {"base": {"sha": git("rev-parse", "main")}}})

    def merge(self, claim=""):
        before = git("rev-parse", "main")
        git("checkout", "-q", "-B", "main")
        if claim:
            self.job(claim, 0, {"before": before})
        git("checkout", "-q", "-B", "change")


def cycle(scratch, installed):
    os.environ |= {"npm_config_offline": "true", "UV_OFFLINE": "1", "GIT_COMMITTER_DATE": installed["day"]}
    set_up(scratch, installed["day"])
    ci = Hosting(scratch, {"install": {"outputs": installed["outputs"]}})
    ci.merge()

    edit("README.md", "#", "# The")
    servers = ci.pull_request("a pin that its dependencies have broken fails, though it is left alone", 1)
    hint = servers["files"]["findings"][0]["hint"]
    check("→" in hint, f"they are blamed: {hint}")
    check('"offline"' in servers["mail"]["problem"], "the message on the missing token offers the modes")

    Path(".upcanary/config.toml").write_text(SETTINGS)
    edit(".mcp.json", *FILES[:2])
    ci.pull_request("a bump that breaks two tools fails", 1)
    suite = Path(".upcanary/suites/files.jsonl")
    whole = suite.read_text()
    suite.write_text("".join(line for line in whole.splitlines(True) if '"call"' not in line or "read_text" in line))
    findings = ci.pull_request("it fails with those calls deleted from the suite", 1)["files"]["findings"]
    check(any(f["failing"] and f["subject"] == "directory_tree" for f in findings), "the base's suite shows the break")
    suite.write_text(whole)
    upcanary("accept", "--name", "files", "--from", ci.report, "--reason", "We can do without.", "--yes")
    ci.pull_request("with the findings accepted, it passes")
    ci.merge("the merge passes, with no new freeze")

    edit("README.md", "The", "Our")
    ci.pull_request("an unrelated pull request passes")
    ci.merge()
    ci.job("so does a run with no base", 0, {})

    edit(".mcp.json", *FILES[1:])
    edit(".mcp.json", *MAIL)
    servers = ci.pull_request("the next bumps pass")
    check(servers["files"]["reference"] == FILES[1], "the base's release gives the answers")
    done, total = map(sum, zip(*ci.compared.values(), strict=True))
    recorded = sum(map(len, daily_work(Path.cwd()).values()))
    check(len(ci.compared) == 3, f"{done} of {recorded} recorded calls ({total} frozen)")
    ci.merge()

    Path("draft.md").touch()
    record("files", FILES[2])
    Path("draft.md").unlink()
    upcanary("freeze", "--name", "files", "--yes", show="--show" in sys.argv)
    ci.pull_request("a new freeze passes, on the base's suite and on its own")


def install(scratch):
    """The caches last a day, so that no earlier install stands in for today's."""
    today = f"{datetime.now(UTC):%Y-%m-%d}"
    day, home = f"{today}T00:00:00Z", WORK / "gate" / today
    if not home.exists():
        shutil.rmtree(home.parent, ignore_errors=True)
        home.mkdir(parents=True)
    done, outputs = run_step("install", scratch, os.environ | {"RUNNER_TEMP": str(scratch)})
    check(done.returncode == 0, "the Action installs upcanary" + f"\n{done.stderr}" * bool(done.returncode))
    os.environ |= {"HOME": str(home), "XDG_CACHE_HOME": str(home / ".cache"), "DO_NOT_TRACK": "1"}
    os.environ |= {"npm_config_update_notifier": "false", "npm_config_loglevel": "error"}
    os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)  # uvx comes with the test extra
    os.environ.pop("RESEND_API_KEY", None)
    (scratch / "checkout").mkdir()
    first = command("files", FILES[0])
    fetch(Target(first, env={"npm_config_before": FILESYSTEM_DAY, "npm_config_cache": str(home / "npm-then")}))
    pins = [*(("files", each) for each in FILES), *(("mail", each) for each in MAIL), ("git", GIT)]
    for words in (command(*pin) for pin in pins):
        plain = Target(words, cwd=str(scratch / "checkout"))
        spec = spec_of(words)
        published = timestamp(datetime.fromtimestamp(own_day(plain, spec, spec.version), UTC))  # for a shallow clone
        limits = (FILESYSTEM_DAY if words == first else day, published)
        fetch(plain)
        for limit in ("", *limits):
            kept_install(Source(plain, limit))
    return {"day": day, "outputs": outputs}


if __name__ == "__main__":
    run_offline(install, cycle)
