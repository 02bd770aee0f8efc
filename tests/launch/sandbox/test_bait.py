import base64
import configparser
import json
import netrc
import os
import random
import re
import string
from dataclasses import replace

import pytest
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from upcanary.launch.sandbox.bait import baited
from upcanary.launch.sandbox.unset_variables import made_up, variables_asked_for
from upcanary.model.servers import Target

RANDOM = "Zq8Lm2Xv7Rt4Kp9Wn3Bc6Hd1"
HEX = "0123456789abcdef" * 2


def bait_for(*arguments, patterns=(), shell=None, **env):
    target = Target(("server", *arguments), env=env, shell=shell or {})
    made = baited([target], [re.compile(each) for each in patterns])
    return made.target(target), made.bait


@pytest.mark.parametrize(
    ("name", "real", "form"),
    [
        ("RESEND_API_KEY", f"re_aB3dE6gH_{RANDOM}", r"re_[^\W_]{8}_[^\W_]{24}"),
        ("FIRECRAWL_API_KEY", f"fc-{HEX}", r"fc-[\da-f]{32}"),
        ("ANYTHING", f"ghp_{RANDOM}", r"ghp_\w{24}"),
        ("SLACK_BOT_TOKEN", f"xoxb-1234567890-9876543210-{RANDOM}", r"xoxb-\d{10}-\d{10}-\w{24}"),
        ("LLM_KEY", f"sk-ant-api03-{RANDOM}", r"sk-ant-api03-\w{24}"),
        ("ACME_TOKEN", f"acme_live_{RANDOM}", r"acme_live_\w{24}"),
        ("AWS_ACCESS_KEY_ID", "AKIAIOSFODNN7EXAMPLE", r"AKIA[A-Z\d]{16}"),
        ("LIST_API_KEY", f"{HEX}-us21", r"[\da-f]{32}-us21"),
        ("API_KEY", "123e4567-e89b-42d3-a456-426614174000", r"\w{8}-\w{4}-4\w{3}-[89ab]\w{3}-\w{12}"),
        ("AUTH_HEADER_TOKEN", f"Bearer {RANDOM}", r"Bearer \w{24}"),
        ("DB_PASSWORD", "my-dog-is-called-Rex-the-3rd", r"[^\W_]{28}"),
        ("DB_PASSWORD_PROD", "rex", r"\w{8}"),
        ("API_TOKEN", "abc", r"\w{8}"),
        ("UNNAMED", RANDOM, r"\w{24}"),
        ("DATABASE_URL", "postgres://postgres:postgres@db:5432/app", r"postgres://postgres:\w{8}@db:5432/app"),
        ("SQL", "Server=db;User Id=sa;Password=hunter22;", r"Server=db;User Id=sa;Password=\w{8};"),
        ("API_URL", f"https://a.test/v1?api_key={HEX}&x=1", r"https://a\.test/v1\?api_key=\w{32}&x=1"),
        ("SENTRY_DSN", f"https://{HEX}@o1.test/42", r"https://\w{32}@o1\.test/42"),
        ("CHAT_WEBHOOK", f"https://chat.test/hooks/{RANDOM}", r"https://chat\.test/hooks/\w{24}"),
        (
            "HEADERS",
            f'{{"Authorization": "Bearer {RANDOM}", "V": "2"}}',
            r'\{"Authorization": "Bearer \w+", "V": "2"\}',
        ),
        ("CREDENTIALS", '{"user": "me", "password": "hunter22"}', r'\{"user": "me", "password": "\w{8}"\}'),
    ],
)
def test_a_secret_keeps_only_its_form(name, real, form):
    target, bait = bait_for(**{name: real})
    assert re.fullmatch(form, target.env[name])
    assert bait.secrets[name] in target.env[name]
    assert bait.secrets[name] not in real
    assert target.env[name] in bait.configuration


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("JIRA_URL", "https://abcdefghijklmnopqrst.atlassian.test"),
        ("JIRA_PROJECT_KEY", "OPS"),
        ("MCP_AUTH", "oauth"),
        ("USE_TOKEN", "false"),
        ("TOKEN_TIMEOUT", "3000"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/keys/account.json"),
        ("NOTION_DATABASE_ID", HEX),
        ("MODEL", "Qwen2.5-Coder-32B-Instruct"),
        ("PREFIX", ""),
    ],
)
def test_a_setting_stays(name, value):
    target, bait = bait_for(**{name: value})
    assert (target.env, bait.secrets) == ({name: value}, {})


@pytest.mark.parametrize(
    "arguments",
    [
        ["--token", "<>"],
        ["--api-key=<>"],
        ["--key", "<>", "--verbose"],
        ["--header", "Authorization: Bearer <>"],
        ["mysql://root:<>@db/app"],
        ["env", "API_TOKEN=<>", "run"],
        ["sh", "-c", "API_TOKEN=<> npx server --password <> --stdio"],
    ],
)
def test_a_secret_in_the_command_is_replaced(arguments):
    target, bait = bait_for(*(word.replace("<>", "hunter22x") for word in arguments))
    (made,) = bait.secrets.values()
    assert made != "hunter22x"
    assert target.command[1:] == tuple(word.replace("<>", made) for word in arguments)


def test_the_rest_of_a_command_stays(tmp_path):
    (folder := tmp_path / "ACME-1234").mkdir()
    arguments = ("-y", "@modelcontextprotocol/server-filesystem@2025.3.28", "--from", "mcp-server-s3-v2==1.0", "--rev")
    arguments += (HEX, "--no-auth", "serve-files", "--auth", "oauth", "--token", "--verbose", str(folder))
    assert bait_for(*arguments, patterns=[r"ACME-\d+"])[0].command[1:] == arguments


def test_the_users_patterns_name_secrets():
    target, bait = bait_for("--account=ACME-12345678", patterns=[r"ACME-(\d+)"], NOTE="for ACME-12345678")
    assert target.env["NOTE"] == f"for ACME-{bait.secrets['NOTE']}"
    assert "12345678" not in repr((target, bait))


def test_a_secret_of_the_shell_is_found_where_a_placeholder_put_it(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "plain-words-1")
    target, bait = bait_for("-t", "plain-words-1", EXTRA="x plain-words-1")
    assert (target.command[2], target.env["EXTRA"]) == (bait.secrets["SHOP_TOKEN"], f"x {target.command[2]}")
    assert "plain" not in repr(target)


def test_a_made_up_value_does_not_depend_on_the_real_one():
    chance = random.Random(1)
    for prefix in ("", "ghp_", "sk-", "acme_"):
        reals = [
            prefix + "zZ9" + "".join(chance.choices(string.ascii_letters + string.digits, k=30)) for _ in range(30)
        ]
        assert len({bait_for(API_TOKEN=real)[0].env["API_TOKEN"] for real in reals}) == 1


def test_both_releases_get_the_same_values_and_two_secrets_get_two():
    old = Target(("server@1", "--token", "first-secret1", "--token", "other-secret2"), shell={})
    new = replace(old, command=("server@2", "-v", *old.command[1:]))
    made = baited([old, new], ())
    assert made.target(old).command[1:] == made.target(new).command[2:]
    assert len(set(made.bait.secrets.values())) == 2
    again = baited([old, new], ())
    assert (again.bait, again.home_files) == (made.bait, made.home_files)


def test_a_web_token_stays_one():
    claims = base64.urlsafe_b64encode(b'{"role":"anon","email":"me@private.test","exp":1}').decode().rstrip("=")
    made = bait_for(SERVICE_KEY=f"eyJhbGciOiJIUzI1NiJ9.{claims}.{RANDOM}")[0].env["SERVICE_KEY"]
    payload = json.loads(base64.urlsafe_b64decode(made.split(".")[1] + "=="))
    assert (payload["role"], "private" in payload["email"], payload["exp"] > 4e9) == ("anon", False, True)


@pytest.mark.parametrize(
    "generate", [lambda: rsa.generate_private_key(65537, 1024), lambda: ec.generate_private_key(ec.SECP256R1())]
)
def test_a_private_key_stays_one(generate):
    real = generate()
    layout = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    text = real.private_bytes(*layout).decode()
    account = json.dumps({"type": "service_account", "private_key": text})
    env = bait_for(APP_PRIVATE_KEY=text, CLOUD_CREDENTIALS=account)[0].env
    assert json.loads(env["CLOUD_CREDENTIALS"])["type"] == "service_account"
    for made in (env["APP_PRIVATE_KEY"], json.loads(env["CLOUD_CREDENTIALS"])["private_key"]):
        key = serialization.load_pem_private_key(made.encode(), None)
        assert type(key) is type(real)
        assert key.public_key() != real.public_key()


def test_an_inherited_shell_loses_its_secrets_and_its_ways_out(monkeypatch, tmp_path):
    gone = {
        "https_proxy": "http://proxy.test:3128",
        "NODE_EXTRA_CA_CERTS": "/ca.pem",
        "SSH_AUTH_SOCK": "/run/agent",
        "DOCKER_HOST": "tcp://docker.test",
        "NPM_CONFIG__AUTHTOKEN": "registry-token",
    }
    shell = {"PATH": "/bin", "REGION": "eu", "UV_INDEX": "https://me:pw@index.test", "SHOP_TOKEN": RANDOM}
    monkeypatch.setattr(os, "environ", gone | shell | {"HOME": str(tmp_path), "USERPROFILE": str(tmp_path)})
    made = baited([target := Target(("server",), env={"HTTP_PROXY": "http://proxy.test"})], ())
    assert made.target(target).environment == shell | {
        "UV_INDEX": "https://index.test",
        "SHOP_TOKEN": made.bait.secrets["SHOP_TOKEN"],
        "HOME": made.bait.home,
        "USERPROFILE": str(tmp_path),
        "PYTHONHASHSEED": "0",
    }
    assert RANDOM not in repr(made.bait)


def test_a_target_with_a_shell_of_its_own_inherits_nothing(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", RANDOM)
    target, bait = bait_for(shell={"PASSED_TOKEN": HEX})
    assert set(target.environment) == {"PASSED_TOKEN", "HOME", "PYTHONHASHSEED"}
    assert bait.secrets == {"PASSED_TOKEN": target.environment["PASSED_TOKEN"]}


@pytest.mark.parametrize("name", ["COREPACK_NPM_REGISTRY", "GITHUB_API_URL", "CI_SERVER_URL"])
def test_the_hosts_of_launchers_and_ci_are_configured_only_by_the_entry(name):
    setting = {name: "https://hub.test"}
    assert "https://hub.test" not in baited([Target(("server",), shell=setting)]).bait.configuration
    assert "https://hub.test" in baited([Target(("server",), env=setting, shell={})]).bait.configuration


def test_each_decoy_has_strings_that_only_it_holds():
    made = baited([], ())
    for decoy, marks in made.bait.decoys.items():
        assert marks
        for mark in set(marks):
            holders = [f"~/{path}" for path, content in made.home_files.items() if mark.encode() in content]
            assert holders == [decoy] or (decoy, holders) == ("~/.docker/config.json", [])  # a password, once decoded
    assert {path for path in made.home_files if f"~/{path}" not in made.bait.decoys} == {
        ".bashrc",
        ".profile",
        ".gitconfig",
    }


def test_the_decoys_are_well_formed(tmp_path):
    files = baited([], ()).home_files
    assert serialization.load_pem_private_key(files[".ssh/id_rsa"], None).key_size == 2048
    assert serialization.load_ssh_private_key(files[".ssh/id_ed25519"], None)
    assert all(json.loads(content) for path, content in files.items() if path.endswith(".json"))
    assert all(yaml.safe_load(files[path]).keys() for path in (".kube/config", ".config/gh/hosts.yml"))
    for path in (".aws/credentials", ".pypirc", ".gitconfig"):
        (parser := configparser.ConfigParser()).read_string(files[path].decode())
        assert parser.sections()
    (tmp_path / "netrc").write_bytes(files[".netrc"])
    assert netrc.netrc(tmp_path / "netrc").authenticators("api.test") is None
    assert b"registry" not in files[".npmrc"]


@pytest.mark.parametrize(
    ("name", "form", "is_secret"),
    [
        ("JIRA_URL", r"https://jira\.example\.com", False),
        ("DATABASE_URL", r"postgresql://.+", False),
        ("JIRA_USERNAME", r"\w+@[\w.]+", False),
        ("SMTP_HOST", r"smtp\.example\.com", False),
        ("SMTP_PORT", r"\d+", False),
        ("DATA_DIR", "/tmp", False),
        ("ENABLE_AUTH", "false", False),
        ("TEAM_ID", r"[\w-]{36}", False),
        ("GITHUB_PERSONAL_ACCESS_TOKEN", r"ghp_\w{36}", True),
        ("SHOP_API_KEY", r"\w{40}", True),
        ("DB_PASSWORD", r"\w{40}", True),
        ("AWS_ACCESS_KEY_ID", r"AKIA\w{16}", True),
        ("CHAT_WEBHOOK", r"https://chat\.example\.com/\w{32}", True),
    ],
)
def test_a_variable_that_is_not_set_gets_a_plausible_value(name, form, is_secret):
    assert re.fullmatch(form, made_up(name))
    for given in (made_up(name), f"${{{name}}}"):
        target, bait = bait_for(**{name: given})
        assert (target.env[name], name in bait.secrets) == (made_up(name), is_secret)


def test_an_empty_secret_counts_as_not_set():
    assert bait_for(SHOP_TOKEN="")[1].secrets == {"SHOP_TOKEN": made_up("SHOP_TOKEN")}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("Error: SHOP_API_KEY environment variable is required", "SHOP_API_KEY"),
        ("KeyError: 'JIRA_URL'", "JIRA_URL"),
        ("\x1b[31mMissing API key. Set \x1b[1mMAIL_API_KEY\x1b[0m.", "MAIL_API_KEY"),
        ("Either A_KEY or A_URL must be provided. A_MODE is optional", "A_KEY A_URL"),
        ("Missing variables:\r\n  - A_URL\r\n  - A_TOKEN\r\nbye\r\nB_URL", "A_URL A_TOKEN"),
        ("1 validation error for Settings\nSHOP_URL\n  Field required [type=missing]", "SHOP_URL"),
        ("1 validation error for Settings\nshop_url\n  Field required [type=missing]", "SHOP_URL"),
        ("Error: environment variable APIKEY is not set", "APIKEY"),
        ("KeyError: 'TOKEN'", "TOKEN"),
        ("Please export SHOP_KEY=YOUR_API_KEY", "SHOP_KEY"),
        ("You must set PATH, HOME, LD_PRELOAD, NODE_OPTIONS, PYTHON_PATH, HTTPS_PROXY and BASH_ENV", ""),
        ("KeyError: 'HOME'\nenvironment variable PYTHONPATH is required", ""),
        ("Error [ERR_REQUIRE_ESM]: require() of /a/MY_FILE.js\n  code: 'MODULE_NOT_FOUND'", ""),
        ("LOG_LEVEL is not set, defaulting to info\nUsing SHOP_URL", ""),
        ("ERROR: a JSON or YAML file is required", ""),
    ],
)
def test_last_words_name_the_variables_that_are_needed(text, names):
    assert variables_asked_for(text) == names.split()


def test_a_server_can_ask_for_only_so_many():
    assert (
        len(variables_asked_for("missing A_B\n" * 100_000 + "".join(f"missing NAME_{n}\n" for n in range(500)))) == 12
    )
