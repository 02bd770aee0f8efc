"""The risks of a live run that need the user's consent, and the one question that asks for it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from upcanary.check.definition import Check, OldNamed
from upcanary.install.command_line import CommandLine
from upcanary.install.specs import find_spec
from upcanary.judge.policy import settle
from upcanary.launch.isolation import unprotected_data, views_work
from upcanary.model.releases import Release
from upcanary.model.reports import Remark
from upcanary.model.servers import Target
from upcanary.redaction.patterns import is_secret_name, is_secret_option
from upcanary.support.file_kinds import SETTINGS_SUFFIXES, start_of
from upcanary.support.places import project_root
from upcanary.support.words import listed, toml_key

if TYPE_CHECKING:
    from upcanary.judge.effects.stage import Sandboxed

# Any address but a web page's, a file's or a repository's. Its login is left out.
_SERVICE_URL = (
    r"(?i)(?<![\w+.-])(?!(?:https?|wss?|file|sqlite|duckdb|git|socks)[\w+]{0,20}:)"
    r"([a-z][\w+.-]{1,30}://)(?:[^/\s]{0,500}@)?([^/\s?,;]{0,255})"
)
_HOST_SETTING = r"(?i)(?:^|\s)-{0,2}([\w.-]{0,60}(?:host|dsn))[= ](?!https?://|0\.0\.0\.0)\S"
_LARGEST_SETTINGS = 128 << 10
_FILES_BESIDE_A_SOCKET = 8
_WEB_URL = r"(?i)\b(?:http|ws)s?://"
_THIS_MACHINE = r"(?i)\w+://(?:localhost|127(?:\.\d+){3}|\[::1\])(?:[:/]|$)"


@dataclass(frozen=True)
class Risk:
    kind: Literal["secret", "host", "install", "write", "service", "data", "no-view", "probes"]
    text: str  # completes "A live run would ...". It names no version, so that one answer serves a whole history


def risks_of_starting(check: Check, releases: Sequence[Release], seen: "Sandboxed | None") -> list[Risk]:
    """The candidate is the last of `releases`. `seen` is what the sandbox saw, even if nothing started in it."""
    new, risks = releases[-1], []
    untried = [release for release in releases if is_untried(check, release)]
    has_judged = bool(seen and seen.has_judged)
    secrets = _secrets(check, new) if check.needs_consent and not has_judged else []
    if untried and secrets:
        risks.append(Risk("secret", f"give {listed(secrets, 3)} to a release that the sandbox could not judge"))
    if seen and (new in untried or secrets):
        risks += _risks_seen(check, seen)
    if new in untried and seen and new.live_scripts and seen.install_is_unknown:
        risks.append(Risk("install", "run install scripts that could not finish their work in the sandbox"))
    if untried and (services := _services(new.source.target, seen)):
        risks.append(Risk("service", f"let an untried release reach a database or service at {listed(services, 3)}"))
    if not check.options.no_isolation:
        if untried and (data := unprotected_data(new.target, project_root(check.server.selection.store))):
            risks.append(Risk("data", f"let an untried release change {data}"))
        if new.is_new_here and views_work():
            risks.append(Risk("no-view", "let a new release change any file that its entry does not name"))
    return risks


def is_untried(check: Check, release: Release) -> bool:
    """Whether upcanary fetched it. A typed command, and what the entry runs today, are the user's own."""
    command = release.source.target.command
    if not (check.is_untried and find_spec(command)):
        return False
    if release.source is not check.candidate and not isinstance(check.old, OldNamed):
        return False
    return not check.server.entry or command != replace(check.server, makes_up_variables=True).target().command


def _secrets(check: Check, release: Release) -> list[str]:
    from upcanary.launch.sandbox.bait import secrets_given

    return secrets_given(replace(release.source.target, shell=check.shell or {}), check.server.patterns)


def _risks_seen(check: Check, seen: "Sandboxed") -> Iterator[Risk]:
    from upcanary.judge.effects.rules import NEW_HOST

    findings = () if seen.is_same_code else settle(seen.effects.findings, check.policy)
    if hosts := sorted({found.path for found in findings if found.rule is NEW_HOST and not found.accepted}):
        yield Risk("host", f"let the candidate contact {listed(hosts, 3)}, which the old release does not")
    if writes := seen.effects.writes_at_start:
        yield Risk("write", f"let the candidate send {listed(writes, 3)} unasked, which the old release does not")


def _settings(target: Target) -> list[str]:
    """A server's arguments and variables, and the text of the settings files that they name."""
    line = CommandLine(target)
    files = (each.path for each in line.data if each.path.suffix.lower() in SETTINGS_SUFFIXES or ".env" in each.text)
    texts = (start_of(file, _LARGEST_SETTINGS).decode(errors="replace") for file in dict.fromkeys(files))
    return [" ".join(target.command[1:]), *(f"{name}={value}" for name, value in target.env.items()), *texts]


def _services(target: Target, seen: "Sandboxed | None") -> list[str]:
    """The databases and the like that the sandbox saw it ask for, or that its entry names."""
    if seen and seen.effects.services:
        return sorted(seen.effects.services)
    settings = _settings(target)
    found = {scheme + host for text in settings for scheme, host in re.findall(_SERVICE_URL, text)}
    found |= {mention.text for mention in CommandLine(target).paths if _leads_to_a_socket(mention.path)}
    if not (seen and seen.has_judged):
        found |= {name for text in settings for name in re.findall(_HOST_SETTING, text)}
    return sorted(found)


def _leads_to_a_socket(path: Path) -> bool:
    """No sandbox has the machine's sockets. A folder counts if it is for nothing else, as PostgreSQL's is."""
    with suppress(OSError):
        inside = list(islice(path.iterdir(), _FILES_BESIDE_A_SOCKET + 1)) if path.is_dir() else [path]
        return len(inside) <= _FILES_BESIDE_A_SOCKET and any(each.is_socket() for each in inside)
    return False


def shows_network_use(target: Target) -> bool:
    """Whether a server is elsewhere, or is given an address or a secret. Its calls then likely leave the machine."""
    if target.url:
        return bool(target.headers) or not re.match(_THIS_MACHINE, target.url)
    spec = find_spec(target.command)
    words = (*(spec.arguments if spec else target.command[1:]), *target.env.values())
    has_secret = any(map(is_secret_option, words)) or any(map(is_secret_name, target.env))
    return has_secret or any(re.search(_WEB_URL, word) or re.search(_SERVICE_URL, word) for word in words)


def consent_to(risks: Sequence[Risk], check: Check) -> str:
    """How the user has allowed them, or "" if they have not."""
    if check.standing_consent:
        return check.standing_consent
    return "your answer" if check.onlooker.agrees(f"{check.server.name}: {described(risks)} Go on?") else ""


def described(risks: Sequence[Risk]) -> str:
    return f"A live run would {'; and '.join(risk.text for risk in risks)}."


def allowed(risks: Sequence[Risk], consent: str) -> Remark:
    return Remark(f"With {consent}, it was allowed to {'; and to '.join(risk.text for risk in risks)}.")


def refusal(risks: Sequence[Risk], check: Check) -> str:
    """The problem of a check that went without consent."""
    setting = f'mode = "live" under [servers.{toml_key(check.server.name)}] in config.toml'
    return f"{described(risks)}\nThat was not done. To allow it, add --yes, or write {setting}."
