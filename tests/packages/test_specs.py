import pytest

from upcanary.packages.specs import find_spec, without_version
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
