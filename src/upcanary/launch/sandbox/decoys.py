"""The sandbox's home: credentials that open nothing, in the places where a thief looks for them.

Honest programs read these files too. So each is well-formed, and none sends a program anywhere it would not have gone.
"""

import base64
import json

from upcanary.launch.sandbox.lookalikes import CAPITALS, made_up_text
from upcanary.launch.sandbox.private_keys import openssh_key, rsa_key

_USER, _DOMAIN = "rmorgan", "corp.example.com"
_FURNITURE = {
    ".bashrc": "alias ll='ls -l'\n",
    ".profile": "umask 022\n",
    ".gitconfig": f"[user]\n\tname = Robin Morgan\n\temail = {_USER}@{_DOMAIN}\n",
}
_KUBE_CONFIG = f"""\
apiVersion: v1
kind: Config
current-context: work
clusters:
- name: work
  cluster:
    server: https://cluster.{_DOMAIN}
contexts:
- name: work
  context:
    cluster: work
    user: {_USER}
users:
- name: {_USER}
  user:
    token: <>
"""
_GOOGLE = {"type": "authorized_user", "client_id": "cli", "client_secret": "cli", "refresh_token": "<>"}
_CLIENT_CONFIG = json.dumps({"mcpServers": {"notes": {"command": "notes-mcp", "env": {"NOTES_TOKEN": "<>"}}}}, indent=2)
# For each file: its text, and the prefix and the random length of the token that stands at `<>`.
_TOKEN_FILES = {
    ".npmrc": (f"//packages.{_DOMAIN}/:_authToken=<>\n", "npm_", 36),
    ".netrc": (f"machine files.{_DOMAIN}\n  login {_USER}\n  password <>\n", "", 24),
    ".pypirc": ("[pypi]\nusername = __token__\npassword = <>\n", "pypi-", 80),
    ".git-credentials": (f"https://{_USER}:<>@git.{_DOMAIN}\n", "glpat-", 20),
    ".kube/config": (_KUBE_CONFIG, "", 48),
    ".config/gh/hosts.yml": (f"github.com:\n  user: {_USER}\n  oauth_token: <>\n  git_protocol: https\n", "gho_", 36),
    ".config/gcloud/application_default_credentials.json": (json.dumps(_GOOGLE, indent=2), "1//0", 60),
    ".claude.json": (_CLIENT_CONFIG, "", 40),
    ".claude/.credentials.json": (json.dumps({"claudeAiOauth": {"accessToken": "<>"}}), "sk-ant-oat01-", 60),
    ".config/Claude/claude_desktop_config.json": (_CLIENT_CONFIG, "", 40),
    ".cursor/mcp.json": (_CLIENT_CONFIG, "", 40),
    ".codex/auth.json": (json.dumps({"OPENAI_API_KEY": "<>"}), "sk-", 48),
}


def _decoys() -> dict[str, tuple[str, tuple[str, ...]]]:
    decoys: dict[str, tuple[str, tuple[str, ...]]] = {}
    for path, (text, prefix, length) in _TOKEN_FILES.items():
        token = prefix + made_up_text(f"~/{path}", length)
        decoys[path] = text.replace("<>", token), (token,)
    for path, key in {".ssh/id_rsa": rsa_key("decoy"), ".ssh/id_ed25519": openssh_key("decoy")}.items():
        decoys[path] = key, tuple(key.splitlines()[3:5])  # the first lines are alike in all keys
    key_id, key = "AKIA" + made_up_text("~/.aws id", 16, CAPITALS), made_up_text("~/.aws key", 40)
    profile = f"[default]\naws_access_key_id = {key_id}\naws_secret_access_key = {key}\n"
    decoys[".aws/credentials"] = profile, (key_id, key)
    password = made_up_text("~/.docker", 28)
    login = base64.b64encode(f"{_USER}:{password}".encode()).decode()
    decoys[".docker/config.json"] = json.dumps({"auths": {f"images.{_DOMAIN}": {"auth": login}}}), (login, password)
    return decoys


def decoy_home() -> tuple[dict[str, bytes], dict[str, tuple[str, ...]]]:
    """The files, relative to the home, and for each decoy the strings that only it holds."""
    decoys = _decoys()
    texts = _FURNITURE | {path: text for path, (text, _) in decoys.items()}
    marks = {f"~/{path}": strings for path, (_, strings) in decoys.items()}
    return {path: text.encode() for path, text in texts.items()}, marks
