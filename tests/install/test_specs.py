import shlex
import shutil
import subprocess

import pytest

from upcanary.install.launchers import may_download
from upcanary.install.specs import find_spec, inline_variables, without_version
from upcanary.support.errors import UsageError

DIGEST = "sha256:" + "a" * 64


@pytest.mark.parametrize(
    ("command", "package", "version", "floating", "bumped"),
    [
        ("npx -y @s/p /data", "@s/p", "", True, "@s/p@2.0.0"),
        ("npx --registry https://example.com p@1.2.3 -p 80", "p", "1.2.3", False, "p@2.0.0"),
        ("npx -p helper -p p@^1.2.3 p", "p", "^1.2.3", True, "p@2.0.0"),
        ("npm exec --package=p@latest -- bin", "p", "latest", True, "--package=p@2.0.0"),
        ("npm --yes exec -- p@1.2", "p", "1.2", True, "p@2.0.0"),
        ("cmd /c NPX.CMD -y p@1.0.0-rc.1", "p", "1.0.0-rc.1", False, "p@2.0.0"),
        ("env A=1 /opt/bunx --bun p@1.x", "p", "1.x", True, "p@2.0.0"),
        ("pnpm --package p@1.0.0 dlx bin", "p", "1.0.0", False, "p@2.0.0"),
        ("uvx -p 3.12 --with other==1 p", "p", "", True, "p@2.0.0"),
        ("uvx p[a,b]==0.6", "p", "0.6", False, "p[a,b]==2.0.0"),
        ("uvx p@latest", "p", "latest", True, "p@2.0.0"),
        ("uv --directory x tool run --from p>=1,<2 bin", "p", ">=1,<2", True, "p==2.0.0"),
        ("uvx --from=p==1.* bin", "p", "1.*", True, "--from=p==2.0.0"),
        ("uvx --trusted-host h --override o --build-constraint b p@1", "p", "1", False, "p@2.0.0"),
        ("npx --@s:registry https://example.com @s/p@1.0.0", "@s/p", "1.0.0", False, "@s/p@2.0.0"),
        ("cmd /d /c set A=1 && npx p@1.0.0", "p", "1.0.0", False, "p@2.0.0"),
        ("uv run --extra e --with p==1 --with q p-server", "p", "1", False, "p==2.0.0"),
        ("uv --directory d run -w a-b -w a python -m a_b.main", "a-b", "", True, "a-b==2.0.0"),
        ("uv run --no-project --with=p>=1 bin", "p", ">=1", True, "--with=p==2.0.0"),
        ("deno run -A -c deno.json npm:@s/p@1.0.0/bin a", "@s/p", "1.0.0", False, "npm:@s/p@2.0.0/bin"),
        ("deno --allow-net=a npm:p", "p", "", True, "npm:p@2.0.0"),
        ("pipx run --spec p==1.0 bin", "p", "1.0", False, "p==2.0.0"),
        ("pipx run --spec=p==1.0 bin", "p", "1.0", False, "--spec=p==2.0.0"),
        ("pipx run --no-cache p", "p", "", True, "p==2.0.0"),
        ("docker run -i --rm -e A -v a:b mcp/p stdio", "mcp/p", "", True, "mcp/p:2.0.0"),
        (
            "docker --context c run -ite A --pull=always host:5000/a/p:v1.2.3",
            "host:5000/a/p",
            "v1.2.3",
            False,
            "host:5000/a/p:2.0.0",
        ),
        ("docker run -eA=1 -p80:80 p:16", "p", "16", True, "p:2.0.0"),
        (f"podman container run --init p@{DIGEST}", "p", DIGEST, False, "p:2.0.0"),
        (f"docker run p:latest@{DIGEST}", "p", f"latest@{DIGEST}", False, "p:2.0.0"),
    ],
)
def test_pins(command, package, version, floating, bumped):
    words = command.split()
    pin = find_spec(words)
    assert (pin.package, pin.version, pin.floating) == (package, version, floating)
    after = pin.with_version("2.0.0")
    assert [new for old, new in zip(words, after, strict=True) if old != new] == [bumped]
    assert without_version(after) == without_version(words)


@pytest.mark.parametrize(
    "command", ["", "node a.js", "npx", "npx -p", "npx ./p", "uv run p", "docker exec p", "cmd /c"]
)
def test_commands_without_a_pin(command):
    assert find_spec(command.split()) is None


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *(
            ("npx p@1.0.0", f"npx p@{spec}")
            for spec in ["npm:evil", "a/b", "github:a/b", "file:x", "x.tgz", ".", "${V}"]
        ),
        ("npx p@1.0.0", "npx --registry=https://example.com p@2.0.0"),
        ("npx p@1.0.0", "npx -p evil p@1.0.0"),
        ("npx p@1.0.0 a", "npx p@2.0.0 b"),
        ("uvx p@1", "uvx p@git+https://example.com/p"),
        ("uvx p@1", "uvx p@venv"),
        ("uvx p@1", "uvx p@2folder"),
        ("pipx run --spec p==1 p", "pipx run --spec p@2 p"),
        ("uvx p@1", "uvx p[extra]@1"),
        ("uvx p@1", "uvx p@1.whl"),
        ("uvx git+https://example.com/p@v1.0", "uvx git+https://example.com/p@abcdef0"),
        ("cmd /c npx p@1.0.0", "cmd /c npx p@1|other"),
        ("deno run npm:p@1.0.0/a", "deno run npm:p@1.0.0/b"),
        ("docker run p:1", "docker run p:5000/evil"),
    ],
)
def test_more_than_a_version_changed(old, new):
    assert without_version(old.split()) != without_version(new.split())


@pytest.mark.parametrize("version", ["", "npm:evil", "1 || 2", "--x", "../x", "1.0.0\n", "x.tgz"])
def test_a_version_is_validated(version):
    with pytest.raises(UsageError):
        find_spec(["npx", "p"]).with_version(version)


def test_a_digest_and_a_private_registry():
    assert find_spec(["docker", "run", "p:1"]).with_version(DIGEST)[-1] == f"p@{DIGEST}"
    assert find_spec(["uvx", "-i", "https://example.com", "p"]).index_options == ("--index-url=https://example.com",)


@pytest.mark.parametrize(
    ("shell", "script", "version"),
    [
        ("sh -c", "npx -y p@{}", "1.0.0"),
        ("/bin/bash -l -o pipefail -c", 'cd "$HOME/a b" && A=$(cat key) exec npx p@{} "$B" 2>>log | tee out', "1.0.0"),
        ("env A=1 zsh -lc", ". ./env || true\nuvx --from 'p=={}' bin || echo failed; # npx q@1.0.0\n", "1.*"),
        ("sh -ec", 'npx q@1.0.0 setup; tee in | npx \\\n "p@{}" p@1.0.0', "^1 || ^2"),
        ("cmd.exe /d /s /C", r'cd C:\a && "C:\Program Files\nodejs\npx.cmd" -y p@{} C:\b\ 2>NUL', "latest"),
        ("pwsh -NoProfile -Command", "docker run -i p:{}", "1.0.0"),
    ],
)
def test_a_script_changes_in_its_version_alone(shell, script, version):
    command = (*shell.split(), script.format(version))
    spec = find_spec(command)
    assert (spec.package, spec.version, spec.floating) == ("p", version, version != "1.0.0")
    assert spec.with_version("2.0.0") == (*shell.split(), script.format("2.0.0"))
    assert without_version(spec.with_version("2.0.0")) == without_version(command)
    assert without_version((*shell.split(), "other;" + script.format(version))) != without_version(command)


@pytest.mark.parametrize(
    "command",
    [
        "sh -c 'npx p generate && node server.js'",
        "sh -c 'npx p@$VERSION'",
        "sh -c 'if true; then npx p; fi'",
        "sh -c 'npx \"p'",
        "sh -c ''",
        "sh start.sh -c 'npx p'",
        "uv run --with p server.py",
        "uv run --with p python p.py",
        "uv run --with p python -m own",
        "uv run --with",
        "deno run -A server.ts npm:p",
        "deno install npm:p",
    ],
)
def test_a_package_that_may_not_be_the_server_is_no_spec(command):
    assert find_spec(shlex.split(command)) is None


@pytest.mark.skipif(not shutil.which("sh"), reason="needs sh")
@pytest.mark.parametrize("word", ["a b", "it's", '"$A"', "`b`;c", "a\\b", "*", "A=b c"])
@pytest.mark.parametrize("old", ["x", "'x'", '"x"'])
def test_a_shell_reads_a_rewritten_word_as_it_was_given(word, old):
    spec = find_spec(["sh", "-c", f"npx p {old}"])
    *shell, script = spec.rewritten(["npx", "p", word], [word])
    printed = subprocess.check_output([*shell, 'npx() { printf "%s\\n" "$@"; }; ' + script], text=True)
    assert printed.splitlines() == [word, "p", word]


def test_the_variables_of_a_script():
    command = ["env", "A=1", "sh", "-c", "export B='2 2'; PATH=/$A:$PATH npx p D=4"]
    assert inline_variables(command, {"PATH": "/bin"}) == {"A": "1", "B": "2 2", "PATH": "/1:/bin"}


@pytest.mark.parametrize(
    ("command", "package", "ref", "floating"),
    [
        ("uvx --from git+https://me:secret@example.com/a/p bin", "example.com/a/p", "", True),
        ("uvx git+ssh://git@example.com/p.git@main#subdirectory=a", "example.com/p.git", "main", True),
        ("pipx run --spec p@git+https://example.com/p@v1.2.0 p", "example.com/p", "v1.2.0", False),
        ("uv run --with git+https://example.com/p@0123abc p", "example.com/p", "0123abc", False),
        ("npx git+https://example.com/p.git#semver:^1.2", "example.com/p.git", "semver:^1.2", True),
        ("npx -y github:a/p", "github:a/p", "", True),
        ("npx a/p#v1.0.0", "a/p", "v1.0.0", False),
    ],
)
def test_a_repository_floats_unless_it_names_a_commit_or_a_release(command, package, ref, floating):
    spec = find_spec(command.split())
    assert (spec.package, spec.version, spec.floating) == (package, ref, floating)
    assert not find_spec(spec.with_version("v2.0")).floating


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cmd /c NPX.CMD p", True),
        ("sh -c 'cd a&&uvx p'", True),
        ("deno run jsr:@s/p", True),
        ("uv run server.py", True),
        ("vault exec -- /opt/bin/npx p", True),
        ("node npx/server.js", False),
        ("", False),
    ],
)
def test_which_commands_may_download(command, expected):
    assert may_download(shlex.split(command)) == expected
