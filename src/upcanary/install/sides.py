"""The two sides of a comparison, as a person types them: a package and its version, a URL or a command."""

import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from upcanary.install.date_limits import DATED_LAUNCHERS, cache_path, limited, moment_of, past_installs
from upcanary.install.dated import through_launcher
from upcanary.install.dependencies import npx_install, preinstalled
from upcanary.install.installed import date_limit, environment_of, installed_package, runs_own_code
from upcanary.install.questions import asker_for
from upcanary.install.registries import NoUploadTimes, cutoff_after, find_tool, likeliest_programs
from upcanary.install.release_facts import SourceOnly, exact_version, facts_of
from upcanary.install.settings import limit_of, npm_project
from upcanary.install.shells import program_start, server_commands
from upcanary.install.specs import NPM_NAME, SOURCE_FILE, PackageSpec, find_spec, normal_name, spec_of
from upcanary.model.servers import Target
from upcanary.support.command_words import split_command
from upcanary.support.errors import Problem, UsageError
from upcanary.support.places import program_name

_FORMS = "npm:PACKAGE@VERSION, pypi:PACKAGE@VERSION, a URL or a quoted command"
_FILE = rf"{SOURCE_FILE}|\.(?:sh|rb|jar)$"
_RUNNERS = r"python[\d.]*|py|node(?:js)?|bunx?|deno|tsx|npx|uvx?|poetry|java|ruby|(?:ba|z)?sh"
_LAUNCHERS = {"npm": ("npx", "Node.js"), "pypi": ("uvx", "uv")}


def sides_of(text: str, arguments: Sequence[str], base: Target, *, is_old: bool) -> Iterator[Target | str]:
    """The targets to try for one side, best first. A text says why a better one cannot be had. The last is a target.

    Raises a Problem at once if `text` names nothing that could be started.
    """
    text = text.strip()
    prefix, _, rest = text.partition(":")
    if re.match(r"(?i)https?://", text):
        return iter([_at_url(text, arguments, base)])
    base = replace(base, command=(), url="", headers={})
    if prefix.lower() in _LAUNCHERS and ":" in text:
        plain = _package(prefix.lower(), rest.strip(), arguments, base)
    else:
        plain = replace(base, command=(*_command(text, base), *arguments))
    spec = find_spec(plain.command)
    if not spec or spec.is_git or spec.ecosystem == "docker" or runs_own_code(spec.arguments, base.cwd):
        return iter([plain])
    # A date within the command is the user's choice of a day.
    is_dated = is_old and not date_limit(plain.command, {})
    is_own_install = spec.launcher == "npx" and spec.floating and preinstalled(plain, spec)
    return iter([plain] if is_own_install else [*(_of_its_day(plain) if is_dated else ()), _of_today(plain, spec)])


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


def _package(ecosystem: str, request: str, arguments: Sequence[str], base: Target) -> Target:
    """The command for one exact release, so that no other install and no later release can stand in for it."""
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
        facts = facts_of(spec, version, base)
    except SourceOnly:  # only a build could tell its programs, so uvx is left to look for one of the package's name
        return replace(base, command=(launcher, request, *arguments))
    limit = limit_of(replace(base, command=spec.command), spec)
    if facts.published and (latest := moment_of(limit, spec)) and datetime.fromisoformat(facts.published) > latest:
        raise UsageError(f"{spec.package} {version} came out on {facts.published[:10]}, past your date limit, {limit}.")
    program, *others = likeliest_programs(spec.package, facts.programs)
    if ecosystem == "pypi":
        words = ["--from", f"{spec.stem}=={version}", program]
    elif len(set(facts.programs.values())) == 1 or program == spec.package.split("/")[-1]:
        words = ["-y", f"{spec.package}@{version}"]
    else:
        words = ["-y", f"--package={spec.package}@{version}", program]
    if any(facts.programs[other] != facts.programs[program] for other in others):
        raise UsageError(
            f"{spec.package} {version} has several programs: {', '.join([program, *others])}. "
            f"Name one in a quoted command, such as '{tool} {' '.join(words)}'."
        )
    return replace(base, command=(launcher, *words, *arguments))


def _of_its_day(plain: Target) -> Iterator[Target | str]:
    try:
        old = through_launcher(plain)
        if (spec := spec_of(old.command)).launcher not in DATED_LAUNCHERS:
            yield f"{spec.launcher} cannot fetch {spec.package} with the dependencies of an earlier day."
            return
        asker = asker_for(old, spec)
        version = exact_version(spec, asker)
        if not (published := facts_of(spec, version, asker).published):
            raise NoUploadTimes(spec.package)
        # Not capped at the present, so that a release of today keeps its install from one run to the next.
        latest = moment_of(limit_of(old, spec), spec) or datetime.max.replace(tzinfo=UTC)
        old = replace(old, command=spec.with_version(version))
        dated = limited(old, spec_of(old.command), cutoff_after(datetime.fromisoformat(published), latest))
        yield _without_questions(dated)
    except UsageError:
        raise
    except Problem as problem:
        yield str(problem)


def _of_today(plain: Target, spec: PackageSpec) -> Target:
    if spec.launcher != "npx":
        return plain
    if re.search(r"\d{4}", limit := limit_of(plain, spec)):  # npx would start an install of any other date
        return _without_questions(limited(plain, spec, limit))
    if spec.floating:
        return plain
    return _without_questions(past_installs(plain, spec, cache_path("npm", npm_project(plain, spec)), {}, {}))


def _without_questions(target: Target) -> Target:
    """npx asks the registry at each start, even about an exact version that it has installed."""
    spec = spec_of(target.command)
    if spec.launcher != "npx" or spec.floating or not npx_install(target, spec).is_dir():
        return target
    return replace(target, env={**target.env, "npm_config_prefer_offline": "true"})


def default_name(target: Target) -> str:
    """A name for a server that was given none, which its other releases would get too."""
    if target.url:
        host = re.match(r"(?:[^/?#]*@)?(\[[^]]*\]|[^:/?#]*)", target.url.partition("://")[2])
        return (host and host[1].lower()) or "server"
    spec = find_spec(target.command)
    if spec and not runs_own_code(spec.arguments, target.cwd):
        name = spec.package.rstrip("/").split("/")[-1].removesuffix(".git") if spec.is_git else spec.package
        return normal_name(spec.ecosystem, name)
    if package := installed_package(target):
        return package.name
    words = next((script.words for script in server_commands(target.command)), target.command)
    program, *rest = words[program_start(words) :] or ("",)
    if re.fullmatch(_RUNNERS, program_name(program)):
        files = (word for before, word in pairwise(words) if before == "-m" or re.search(_FILE, word))
        operands = [word for before, word in pairwise((program, *rest)) if "-" not in (word[:1], before[:1])]
        program = next(files, next((word for word in operands if word != "run"), program))
    stem = re.sub(_FILE, "", program_name(program))
    return re.sub(r"(?:[-_.@]v?|(?<=[a-z])(?=\d+\.))\d+(?:[._]\d+)*$", "", stem)[:60] or "server"
