"""The Action's script and the Renovate rule, taken from the files that users get."""

import json
import os
import re
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from systems import install_script

ROOT = Path(__file__).parents[2]
ACTION = (ROOT / "action.yml").read_text()
SCRIPTS = [textwrap.dedent(script) for script in re.findall(r"run: \|\n((?: {8}.*\n|\n)+)", ACTION)]

# Notes what upcanary would be given, and is the real Python for everything else.
SPY = f"""#!/bin/bash
if [ "$4 $5" != "-m upcanary" ]; then exec {shlex.quote(sys.executable)} "$@"; fi
shift 5
printf '%s\\0' "$@" > "$RUNNER_TEMP/argv"
echo '{{"verdict": "do-not-upgrade"}}' > "$3"
exit 1
"""


def git(folder, *arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments]
    return subprocess.check_output(command, cwd=folder, text=True, env={"PATH": os.environ["PATH"]}).strip()


@pytest.fixture
def run_action(tmp_path):
    if os.name == "nt":
        pytest.skip("needs bash")
    git(tmp_path, "init", "-q", "origin")
    for message in ("base", "bump"):
        git(tmp_path / "origin", "commit", "-q", "--allow-empty", "-m", message)
    git(tmp_path, "clone", "-q", "--depth=1", (tmp_path / "origin").as_uri(), "clone")
    (tmp_path / "spy").write_text(SPY)
    (tmp_path / "spy").chmod(0o755)

    def run(**inputs):
        inputs = {"python": tmp_path / "spy", "command": "replay", "name": "", "config": "", "args": ""} | inputs
        env = {f"ACTION_{key.upper()}": value for key, value in inputs.items()}
        env |= {"PATH": os.environ["PATH"], "RUNNER_TEMP": tmp_path, "GITHUB_OUTPUT": tmp_path / "outputs"}
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", SCRIPTS[-1]]
        done = subprocess.run(command, cwd=tmp_path / "clone", env=env, capture_output=True, text=True)
        outputs = dict(line.split("=", 1) for line in (tmp_path / "outputs").read_text().splitlines())
        assert outputs["exit-code"] == str(done.returncode)
        argv = (tmp_path / "argv").read_text().split("\0")[:-1] if (tmp_path / "argv").exists() else []
        return outputs, [word for word in argv if word != "--output" and outputs["reports"] not in word], done.stdout

    return run


def test_no_expression_is_pasted_into_a_script():
    assert len(SCRIPTS) == ACTION.count("run:")
    assert not any("${{" in script for script in SCRIPTS)


def test_inputs_arrive_unexpanded(run_action):
    outputs, argv, _ = run_action(command="diff", name="a $(b)", baseline_ref="HEAD", args="--x '$HOME *'\n-- c ''")
    assert argv == ["diff", "--name", "a $(b)", "--x", "$HOME *", "--", "c", ""]
    assert (outputs["verdict"], outputs["exit-code"]) == ("do-not-upgrade", "1")


def test_the_base_is_fetched_into_a_shallow_clone(run_action, tmp_path):
    base = git(tmp_path / "origin", "rev-parse", "HEAD~")
    assert run_action(baseline_ref=base)[1] == ["replay", "--baseline-ref", base]
    assert git(tmp_path / "clone", "log", "--format=%s", base) == "base"


@pytest.mark.parametrize("args", ["--baseline old", "--url=https://example.com"])
def test_arguments_that_name_the_old_release_go_before_the_base(run_action, args):
    assert run_action(baseline_ref="HEAD", args=args)[1] == ["replay", *args.split()]


@pytest.mark.parametrize(
    ("command", "restricted", "argv", "sudo"),
    [
        ("replay", 1, ["replay", "--sandbox"], "sudo -n sysctl -q -w kernel.apparmor_restrict_unprivileged_userns=0\n"),
        ("replay", 0, ["replay", "--sandbox"], ""),
        ("diff", 0, ["diff"], ""),
    ],
)
def test_the_sandbox_is_allowed_where_it_is_restricted(
    run_action, tmp_path, monkeypatch, command, restricted, argv, sudo
):
    install_script(tmp_path / "bin/sysctl", [f"echo {restricted}"], [])
    install_script(tmp_path / "bin/sudo", ['echo "sudo $*"'], [])
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    assert run_action(command=command, sandbox="true")[1:] == (argv, sudo)


def test_an_unknown_base_is_a_warning(run_action):
    _, argv, log = run_action(baseline_ref="--all")
    assert argv == ["replay"]
    assert log.startswith("::warning")


@pytest.mark.parametrize("inputs", [{"command": "pin"}, {"sandbox": "yes"}, {"args": "--name 'open"}])
def test_bad_inputs_run_nothing(run_action, inputs):
    outputs, argv, log = run_action(**inputs)
    assert (outputs["verdict"], outputs["exit-code"], argv) == ("unknown", "2", [])
    assert log.startswith("::error")


@pytest.mark.parametrize("sort_keys", [False, True])
@pytest.mark.parametrize(
    ("command", "found"),
    [
        ("npx -y @scope/server@2025.8.21 ${HOME}", [("npm", "@scope/server", "2025.8.21")]),
        ("npx --package=server@1.0.0-rc.1 start", [("npm", "server", "1.0.0-rc.1")]),
        ("upcanary record --name s -- npx -y server@1.2.3", [("npm", "server", "1.2.3")]),
        ("uvx server-time==2025.9.25", [("pypi", "server-time", "2025.9.25")]),
        ("uvx server@0.6.2", [("pypi", "server", "0.6.2")]),
        ("pipx run --spec server[cli]==1.0 start", [("pypi", "server", "1.0")]),
        ("npx -y server@latest", []),
        ("npx -y server@^1.2.3 root@10.0.0.1", []),
        ("uvx server", []),
        ("bunx --bun server@1.2.3", [("npm", "server", "1.2.3")]),
        ("pnpm dlx server@1.2.3", [("npm", "server", "1.2.3")]),
        ("cmd /c npx.cmd --registry https://example.com -p server@1.2.3 start", [("npm", "server", "1.2.3")]),
        ("/opt/bin/uvx --python cpython@3.12 --with other==1 server==2", [("pypi", "server", "2")]),
        ("uv tool run -q --from=server==2 start", [("pypi", "server", "2")]),
        ("uvx -p cpython@3.12 server", []),
        ("uvx server root@10.0.1.5", []),
        ("uvx --from server start --host root@10.0.1.5", []),
        ("npx -y server other@1.2.3", []),
    ],
)
def test_renovate_finds_each_pin_in_its_own_registry(command, found, sort_keys):
    program, *arguments = command.split()
    servers = {
        "a": {"command": program, "env": {"KEY": "${KEY}", "OTHER": "x@9.9.9"}, "args": arguments},
        "b": {"command": "other", "args": ["neighbour@1.0.0"]},
    }
    config = json.dumps({"mcpServers": servers}, indent=2, sort_keys=sort_keys)
    assert found == [
        (manager["datasourceTemplate"], match["depName"], match["currentValue"])
        for manager in json.loads((ROOT / "examples/renovate.json").read_text())["customManagers"]
        for pattern in manager["matchStrings"]
        for match in re.finditer(pattern.replace("(?<", "(?P<"), config)
    ]
