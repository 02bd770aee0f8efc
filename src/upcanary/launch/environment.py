"""What a release that nobody has vetted gets of the shell's environment."""

import re
from collections.abc import Collection, Mapping

from upcanary.redaction.patterns import is_secret_name
from upcanary.redaction.texts import secret_spans
from upcanary.support.errors import UsageError
from upcanary.support.words import word_set

WITHHELD = "The server got a minimal environment. If it needs more, use --env-file or --pass-env NAME."
_BASIC = word_set("""
    PATH HOME USER LOGNAME SHELL TERM TMPDIR TMP TEMP LANG LANGUAGE TZ SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE
    CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY DOCKER_HOST DOCKER_CONTEXT
    DOCKER_CONFIG SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT APPDATA LOCALAPPDATA PROGRAMDATA PROGRAMFILES
    USERPROFILE USERNAME HOMEDRIVE HOMEPATH PROCESSOR_ARCHITECTURE
""")
# The settings of launchers and of version managers, without which another package or runtime could be started.
_FAMILIES = (
    *("LC_", "XDG_", "NPM_CONFIG_", "UV_", "PIP_", "PIPX_", "PNPM_", "YARN_", "BUN_", "DENO_", "COREPACK_"),
    *("NVM_", "VOLTA_", "PYENV_", "ASDF_", "MISE_"),
)


def minimal_environment(shell: Mapping[str, str], passed: Collection[str] = ()) -> dict[str, str]:
    """A registry's address stays when its password goes: without it, a public package of the same name would run."""
    for name in set(passed).difference(shell):
        raise UsageError(f"--pass-env takes the name of a variable that is set, and {name.partition('=')[0]} is none.")
    needed = (name for name in shell if name.upper() in _BASIC or name.upper().startswith(_FAMILIES))
    kept = {name: re.sub(r"(?<=://)[^/\s]*@", "", shell[name]) for name in needed if not is_secret_name(name)}
    return {name: value for name, value in kept.items() if not any(secret_spans(value))} | {
        name: shell[name] for name in passed
    }
