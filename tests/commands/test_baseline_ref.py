"""`--baseline-ref` for a server whose code is in the repository."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from harness import UPCANARY, wait_for
from systems import IS_WINDOWS, skip_without

from upcanary.check.revision.reading import Reading
from upcanary.launch.sandbox.launcher import why_no_sandbox
from upcanary.model.servers import Target

pytestmark = pytest.mark.skipif(IS_WINDOWS, reason="the commands are those of a POSIX system")

PYTHON = """\
import json, sys
def main():
    path = (sys.argv[1:] or ["data.json"])[0]
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in ("get_order", "write_note")]
    for line in sys.stdin:
        asked = json.loads(line)
        result = {"tools": tools}
        if asked["method"] == "initialize":
            result = asked["params"] | {"capabilities": {"tools": {}}, "serverInfo": {"name": "shop"}}
        elif asked["method"] == "tools/call":
            if asked["params"]["name"] == "write_note":
                open("note.txt", "w").write("a note")
            result = {"content": [{"type": "text", "text": json.dumps(json.load(open(path)) | {"FIELD": 1})}]}
        if "id" in asked:
            print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
if __name__ == "__main__":
    main()
"""
NODE = """\
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "shop" } },
    "tools/list": { tools: [{ name: "get_order", inputSchema: { type: "object" } }] },
  }[method] ?? { content: [{ type: "text", text: JSON.stringify({ id: 1, FIELD: require("one") }) }] };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
});
"""
LOST = {("response-field-lost", "get_order")}
PY = sys.executable


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)


def release(project, files, ignored=""):
    write(project.root, files | {".gitignore": f".upcanary\n__pycache__\nnode_modules\n.venv\ndata.json\n{ignored}"})
    write(project.root, {"data.json": '{"id": 1}', "node_modules/one/index.js": "module.exports = 1"})
    for step in ("init -q", "add .", "commit -qm Release", "tag v1"):
        project.git(*step.split())


def break_it(file):
    file.write_text(file.read_text().replace("FIELD", "other"))


def check(project, *command, options=(), **rest):
    words = [str(word).replace("ROOT", str(project.root)) for word in command]
    named = ("--name", "shop", "--baseline-ref", "v1", *options)
    return project.verdict("replay", *named, *(("--", *words) if words else ()), **rest)


def editable(project, folder):
    """An environment with the folder installed as pip does it, and the console script `shop`."""
    prefix = project.root / ".venv"
    venv.create(prefix, symlinks=True)
    site = Path(sysconfig.get_path("purelib", "venv", {"base": str(prefix)}))
    (site / "_shop.pth").write_text(str(project.root / folder))
    write(prefix, {"bin/shop": f"#!{prefix}/bin/python\nfrom shop import main\nmain()\n"})
    (prefix / "bin/shop").chmod(0o755)


@pytest.mark.parametrize(
    ("file", "command", "env"),
    [
        ("server.py", [PY, "server.py"], {}),
        ("apps/shop/server.py", [PY, "ROOT/apps/shop/server.py"], {}),
        ("shop/__main__.py", [PY, "-m", "shop"], {}),
        ("src/shop.py", [PY, "-m", "shop"], {"PYTHONPATH": "ROOT/src"}),
        ("app/server.py", ["sh", "-c", f"cd ROOT/app && {PY} server.py ../data.json"], {}),
        ("server.py", ["sh", "-c", f'exec {PY} "$APP/server.py"'], {"APP": "ROOT"}),
        ("index.js", ["node", "."], {}),
        ("index.js", ["npm", "start", "--silent"], {}),
    ],
)
def test_the_old_side_runs_the_revisions_code(project, file, command, env):
    is_node = file.endswith(".js")
    skip_without(command[0])
    manifest = {"package.json": '{"scripts": {"start": "node index.js"}}'} if is_node else {}
    release(project, {file: NODE if is_node else PYTHON, ".gitattributes": "* export-ignore"} | manifest)
    break_it(project.root / file)
    verdict = check(project, *command, env={k: v.replace("ROOT", str(project.root)) for k, v in env.items()})
    assert (verdict.failing, verdict.report["semver"]) == (LOST, "major")
    assert verdict.report["baseline"].endswith(" (at v1)")
    assert "upcanary-" not in json.dumps(verdict.report)


def test_both_sides_get_todays_named_data(project):
    release(project, {"server.py": PYTHON, "orders.json": '{"id": 1, "gone": 2}'})
    write(project.root, {"orders.json": '{"id": 1}'})
    verdict = check(project, PY, "server.py", "orders.json")
    assert (verdict.exit_code, verdict.report["coverage"]["compared"], verdict.report["semver"]) == (0, 1, "patch")
    assert verdict.rules <= {"call-skipped"}


@pytest.mark.parametrize("config", ["tracked", "untracked", "outside"])
def test_an_entry_gets_a_checkout_wherever_its_config_is(project, tmp_path, config):
    entry = json.dumps({"mcpServers": {"shop": {"command": PY, "args": [str(project.root / "server.py")]}}})
    release(project, {"server.py": PYTHON} | ({".mcp.json": entry} if config == "tracked" else {}))
    (file := tmp_path / "own.json" if config == "outside" else project.root / ".mcp.json").write_text(entry)
    break_it(project.root / "server.py")
    assert check(project, options=("--config", file, "--no-sandbox")).failing == LOST


def test_among_all_servers_only_changed_code_is_checked_out(project):
    project.configure(a=[PY, "alpha/server.py"], b=[PY, "beta/server.py"])

    release(project, {"alpha/server.py": PYTHON, "beta/server.py": PYTHON})

    def codes():
        return [each["exit_code"] for each in project.verdict("replay", "--baseline-ref", "v1").report["servers"]]

    write(project.root, {"README.md": "New words.", "alpha/README.md": "More."})
    assert codes() == [0, 0]
    write(project.root, {"alpha/server.py": PYTHON.replace("FIELD", "other")})
    assert codes() == [1, 0]


@pytest.mark.parametrize(
    "command", [[".venv/bin/shop"], [".venv/bin/python", "-m", "shop"], [".venv/bin/python", "go.py"]]
)
def test_an_editable_install_never_passes_for_the_old_code(project, command):
    release(project, {"src/shop.py": PYTHON, "go.py": "from shop import main\nmain()"})
    editable(project, "src")
    break_it(project.root / "src/shop.py")
    verdict = check(project, *command)
    assert (verdict.exit_code, verdict.report["semver"]) == (3, None)
    assert "editable install" in verdict.report["problem"]
    assert check(project, *command, env={"PYTHONPATH": "src"}).failing == LOST


def test_an_editable_install_is_found_behind_a_shim(project, tmp_path):
    release(project, {"src/shop.py": PYTHON, "go.py": "from shop import main\nmain()"})
    base = tmp_path / "user"
    site = sysconfig.get_path("purelib", sysconfig.get_preferred_scheme("user"), {"userbase": str(base)})
    write(Path(site), {"_shop.pth": str(project.root / "src")})
    write(tmp_path, {"shims/python": f'#!/bin/sh\nPYTHONUSERBASE={base} exec {os.path.realpath(PY)} "$@"'})
    (tmp_path / "shims/python").chmod(0o755)
    break_it(project.root / "src/shop.py")
    assert "editable install" in check(project, tmp_path / "shims/python", "go.py").report["problem"]


def test_an_ignored_build_is_not_the_revisions_so_the_recording_is_used(project):
    release(project, {"src.py": PYTHON, "dist/server.py": PYTHON}, ignored="dist")
    command = [PY, "dist/server.py"]
    assert "does not have dist/server.py" in check(project, *command).report["problem"]
    with project.proxy(command) as client:
        client.open().call("get_order")
    break_it(project.root / "dist/server.py")
    verdict = check(project, *command)
    assert (verdict.failing, verdict.report["baseline"]) == (LOST, "")
    assert "does not have dist/server.py" in " ".join(verdict.report["remarks"])


def test_a_workspace_link_leads_to_the_revisions_package(project):
    skip_without("node")
    release(project, {"packages/core/index.js": NODE, "packages/app/index.js": 'require("@shop/core")'})
    (project.root / "node_modules/@shop").mkdir()
    (project.root / "node_modules/@shop/core").symlink_to("../../packages/core")
    break_it(project.root / "packages/core/index.js")
    assert check(project, "node", "packages/app/index.js").failing == LOST


@pytest.mark.parametrize(
    ("files", "later", "said"),
    [
        ({"go.py": "import sys; sys.path[:0] = ['ROOT/src']; import shop; shop.main()"}, {}, "by its full path"),
        ({"go.py": PYTHON, "requirements.txt": "sdk==1\n"}, {"requirements.txt": "sdk==2\nmore\n"}, "sdk==1"),
        ({"go.py": "raise SystemExit('no settings')"}, {"go.py": PYTHON}, "no settings"),
    ],
)
def test_a_revision_that_cannot_run_by_itself_gives_no_verdict(project, files, later, said):
    release(project, {"src/shop.py": PYTHON} | {k: v.replace("ROOT", str(project.root)) for k, v in files.items()})
    break_it(project.root / "src/shop.py")
    write(project.root, later)
    verdict = check(project, PY, "go.py")
    assert verdict.exit_code == 3
    assert said in verdict.report["problem"]


def test_a_submodule_is_at_the_revisions_commit(project):
    write(project.root, {"lib/server.py": PYTHON})
    for step in ("init -q", "add .", "commit -qm First"):
        project.git("-C", "lib", *step.split())
    release(project, {})
    break_it(project.root / "lib/server.py")
    project.git("-C", "lib", "commit", "-qam", "Second")
    assert check(project, PY, "lib/server.py").failing == LOST


def test_the_sandbox_takes_a_file_beside_each_sides_code_for_one_file(project):
    if why := why_no_sandbox(Target((PY,))):
        pytest.skip(why)
    release(project, {"server.py": PYTHON})
    same = check(project, PY, "server.py", options=["--offline"])
    assert (same.exit_code, same.rules, same.report["coverage"]["tools_with_effects"]) == (0, set(), 1)
    write(project.root, {"server.py": PYTHON.replace('open("note.txt", "w").write("a note")', "pass")})
    assert check(project, PY, "server.py", options=["--offline"]).failing == {("effect-lost", "write_note")}


def test_the_repository_is_untouched_and_nothing_is_left_even_after_a_kill(project, tmp_path):
    release(project, {"server.py": "import sys\nsys.stdin.read()\n"})
    for hook in ("post-checkout", "post-index-change", "reference-transaction"):
        write(project.root, {f".git/hooks/{hook}": f"#!/bin/sh\ntouch {project.root}/.git/ran"})
        (project.root / ".git/hooks" / hook).chmod(0o755)
    os.utime(project.root / "server.py", (1, 1))  # which `git diff` would note in the index

    def state():
        return {path: path.read_bytes() for path in (project.root / ".git").rglob("*") if path.is_file()}

    before, scratch = state(), tmp_path / "scratch"
    scratch.mkdir()
    command = [*UPCANARY, "replay", "--name", "shop", "--baseline-ref", "v1", "--", PY, "server.py"]
    with subprocess.Popen(command, cwd=project.root, env=os.environ | {"TMPDIR": str(scratch)}) as process:
        wait_for(lambda: any(scratch.glob("*/tree/*/data.json")))
        process.kill()
    wait_for(lambda: not any(scratch.iterdir()))
    assert state() == before
    assert (project.root / "data.json").exists()


@pytest.mark.parametrize(
    ("command", "moved"),
    [
        ("python server.py .", "python server.py ROOT"),
        ("python ROOT/server.py --db=sqlite:///a.db", "python OLD/server.py --db=sqlite:///ROOT/a.db"),
        ("python server.py --directory ./app", "python server.py --directory ROOT/app"),
        ("tool run --directory ROOT/app app ../a.db", "tool run --directory OLD/app app ROOT/a.db"),
        ("tool run ROOT/server.py:mcp", "tool run OLD/server.py:mcp"),
        ("tool --with x --from ROOT app", "tool --with x --from OLD app"),
        ("env PYTHONPATH=ROOT/app python -m app app", "env PYTHONPATH=OLD/app python -m app app"),
    ],
)
def test_code_moves_to_the_checkout_and_data_stays(tmp_path, command, moved):
    write(root := tmp_path.resolve(), {"server.py": "", "a.db": "", "app/main.py": ""})
    reading = Reading(Target(tuple(command.replace("ROOT", str(root)).split()), cwd=str(root)), root)
    old = reading.moved(lambda path: Path("OLD", path.relative_to(root)) if path.is_relative_to(root) else path)
    assert (" ".join(old.command).replace(str(root), "ROOT"), old.cwd) == (moved, "OLD")
