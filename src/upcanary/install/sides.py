"""The two sides of a comparison, as a person types them: a package and its version, a URL or a command."""

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from upcanary.install.command_line import CommandLine
from upcanary.install.date_limits import moment_of
from upcanary.install.dependencies import preinstalled
from upcanary.install.installed import date_limit, environment_of, runs_own_code
from upcanary.install.registries import find_tool, likeliest_programs
from upcanary.install.release_facts import SourceOnly, exact_version, facts_of
from upcanary.install.settings import limit_of
from upcanary.install.specs import NPM_NAME, find_spec
from upcanary.model.releases import Source
from upcanary.model.servers import Target
from upcanary.support.command_words import split_command
from upcanary.support.errors import UsageError
from upcanary.support.file_kinds import has_code_suffix, is_script
from upcanary.support.places import program_name

_FORMS = "npm:PACKAGE@VERSION, pypi:PACKAGE@VERSION, a URL or a quoted command"
_LAUNCHERS = {"npm": ("npx", "Node.js"), "pypi": ("uvx", "uv")}


def typed_side(text: str, arguments: Sequence[str], base: Target) -> Source:
    """Raises a Problem if `text` names nothing that could be started."""
    text = text.strip()
    prefix, _, rest = text.partition(":")
    if re.match(r"(?i)https?://", text):
        return Source(_at_url(text, arguments, base))
    base = replace(base, command=(), url="", headers={})
    if prefix.lower() in _LAUNCHERS and ":" in text:
        return Source(package_command(prefix.lower(), rest.strip(), arguments, base), is_published=True)
    target = replace(base, command=(*_command(text, base), *arguments))
    spec = find_spec(target.command)
    return Source(target, is_published=bool(spec and not spec.floating and not runs_own_code(spec.arguments, base.cwd)))


def takes_a_date(source: Source) -> bool:
    """Whether an old side is to get the dependencies of its day. A date within its command is the user's choice."""
    target, spec = source.target, find_spec(source.target.command)
    if not spec or spec.is_git or spec.ecosystem == "docker" or runs_own_code(spec.arguments, target.cwd):
        return False
    is_own_install = spec.launcher == "npx" and spec.floating and preinstalled(target, spec)
    return not (source.as_of or is_own_install or date_limit(target.command, {}))


def _at_url(url: str, arguments: Sequence[str], base: Target) -> Target:
    if arguments:
        raise UsageError("A URL takes no arguments. Leave out what follows --, or put it in the other side's command.")
    return base.at_url(url)


def _command(text: str, base: Target) -> list[str]:
    try:
        words = split_command(text)
    except ValueError as error:
        raise UsageError(f"One side is not a command that a shell could read: {error}.") from None
    if not any(words[:1]):
        raise UsageError(f"One side is empty. Give {_FORMS}.")
    word = words[0]
    if shutil.which(word, path=environment_of(base).get("PATH")) or shutil.which(Path(base.cwd or "", word)):
        return words
    if prefix := re.match(r"[A-Za-z][\w+.-]+:", word):  # one letter is a drive
        raise UsageError(f"{prefix[0]} is no prefix that upcanary knows. Give {_FORMS}.")
    if re.fullmatch(rf"{NPM_NAME}(?:\[[^]]*\])?(?:@|[=~<>]=)[^/\\]*|(?=@){NPM_NAME}", word):
        kinds = ["npm"] if word[0] == "@" else ["pypi"] if re.search(r"[\[=]", word) else _LAUNCHERS
        raise UsageError(f"{word} is no program. For a package, write {' or '.join(f'{k}:{word}' for k in kinds)}.")
    raise UsageError(f"There is no program {word!r}. Check its spelling and the PATH, or give {_FORMS}.")


def package_command(
    ecosystem: str, request: str, arguments: Sequence[str], base: Target, *, may_guess: bool = False
) -> Target:
    """The command for one exact release, so that no other install and no later release can stand in for it.

    With `may_guess`, the first of several programs that are as likely to be the server is taken.
    """
    tool, product = _LAUNCHERS[ecosystem]
    request = request.replace("==", "@", 1) if ecosystem == "npm" else re.sub(r"@(?=[<>=~!])", "", request)
    spec = find_spec((tool, request))
    if not spec or spec.is_git or re.search(r"\s(?:-\S|[A-Za-z./])", request):
        raise UsageError(
            f"{ecosystem}: takes a package and its version, as in {ecosystem}:server@1.2.3. "
            "Put the server's arguments after --, and give any other source as a quoted command."
        )
    if not (path := find_tool(tool, base)):
        raise UsageError(f"Starting {spec.package} needs {tool}, which is not on the PATH. Install {product}.")
    launcher = tool if shutil.which(tool, path=environment_of(base).get("PATH")) else path
    try:
        version = exact_version(spec, base)
        request = f"{spec.stem}=={version}"
        facts = facts_of(spec, version, base)
    except SourceOnly:  # only a build could tell its programs, so uvx is left to look for one of the package's name
        return replace(base, command=(launcher, request, *arguments))
    limit = limit_of(replace(base, command=spec.command), spec)
    if facts.published and (latest := moment_of(limit, spec)) and datetime.fromisoformat(facts.published) > latest:
        raise UsageError(f"{spec.package} {version} came out on {facts.published[:10]}, past your date limit, {limit}.")
    if ecosystem == "npm" and not facts.programs:  # a registry may leave them out, so the archive decides
        return replace(base, command=(launcher, "-y", f"{spec.package}@{version}", *arguments))
    program, *others = likeliest_programs(spec.package, facts.programs)
    if ecosystem == "pypi":
        words = ["--from", f"{spec.stem}=={version}", program]
    elif len(set(facts.programs.values())) == 1 or program == spec.package.split("/")[-1]:
        words = ["-y", f"{spec.package}@{version}"]
    else:
        words = ["-y", f"--package={spec.package}@{version}", program]
    if not may_guess and any(facts.programs[other] != facts.programs[program] for other in others):
        raise UsageError(
            f"{spec.package} {version} has several programs: {', '.join([program, *others])}. "
            f"Name one in a quoted command, such as '{tool} {' '.join(words)}'."
        )
    return replace(base, command=(launcher, *words, *arguments))


def default_name(target: Target) -> str:
    """A name for a server that was given none, which its other releases would get too."""
    if target.url:
        host = re.match(r"(?:[^/?#]*@)?(\[[^]]*\]|[^:/?#]*)", target.url.partition("://")[2])
        return (host and host[1].lower()) or "server"
    line, spec = CommandLine(target), find_spec(target.command)
    if line.package and not (spec and runs_own_code(spec.arguments, target.cwd)):
        return spec.package.rstrip("/").split("/")[-1].removesuffix(".git") if spec and spec.is_git else line.package
    name = program_name(line.program)
    stem = os.path.splitext(name)[0] if is_script(name) or has_code_suffix(name) else name
    return re.sub(r"(?:[-_.@]v?|(?<=[a-z])(?=\d+\.))\d+(?:[._]\d+)*$", "", stem)[:60] or "server"
