"""Compares the programs that each release runs."""

from collections.abc import Iterator

from upcanary.judge.effects import rules
from upcanary.judge.effects.files import is_launchers
from upcanary.judge.effects.scenes import AlignedRuns, Scene, Side, Sighting
from upcanary.support.lazy_patterns import lazy_pattern
from upcanary.support.words import word_set

_SHELLS = word_set("sh bash dash zsh")
_INTERPRETERS = word_set("node python bun deno")
_LAUNCHERS = word_set("npx npm pnpm yarn bunx uv uvx pipx env realpath dirname")
_OPTION = lazy_pattern(r"--[a-z][a-z-]{0,40}(?==|$)|-[a-zA-Z]{1,3}$")
_SUBCOMMAND = lazy_pattern(r"[a-z][a-z-]{1,20}")
_HAVE_SUBCOMMANDS = word_set("git gh npm pnpm yarn pip uv docker kubectl helm aws gcloud az systemctl cargo go")


def _name(path: str) -> str:
    return path.rpartition("/")[2].removesuffix("-cli.js").rstrip("0123456789.")


def _signature(program: tuple[str, ...], scene: Scene) -> str:
    """A program's name, subcommand and options, but not the values that may be the user's. Empty for a launcher."""
    name, rest = _name(program[0]), [each for each in program[1:] if each not in scene.given.texts]
    options = sorted({found[0] for each in rest if (found := _OPTION.match(each))})
    script = _name(rest[0]) if rest and name in _INTERPRETERS and not rest[0].startswith("-") else ""
    if not scene.trial and not _LAUNCHERS.isdisjoint((name, script)):
        return ""
    if scene.phase == "install":  # a shell's commands are seen one by one
        return "" if name in _SHELLS else " ".join(filter(None, (name, script, *options[:20])))
    is_inline = name in _INTERPRETERS and not {"-c", "-e", "--eval"}.isdisjoint(options)
    may_be_the_server = name in _SHELLS | _INTERPRETERS or is_launchers(program[0])
    if not scene.trial and may_be_the_server and not is_inline:
        return ""
    subcommands = [each for each in rest if name in _HAVE_SUBCOMMANDS and _SUBCOMMAND.fullmatch(each)]
    return " ".join([scene.given.masked(name), *subcommands[:1], *options[:20]])


def _run_in(scene: Scene, side: Side) -> set[str]:
    return {_signature(program, scene) for program in side.effects.programs if program} - {""}


def program_changes(runs: AlignedRuns, has_started: bool) -> Iterator[Sighting]:
    scenes = [scene for scene in runs.scenes if scene.is_paired]
    old, again, new = (
        {each: scene for scene in reversed(scenes) for each in _run_in(scene, getattr(scene, run))}
        for run in ("old", "again", "new")
    )
    for each in sorted(new.keys() - old.keys() - again.keys()):
        yield Sighting(rules.PROGRAMS_CHANGED, new[each], each, f"now runs {each}", "new", is_of_server=True)
    changed = {each.partition(" -")[0] for each in new.keys() - old.keys()}  # only their options differ
    for each in sorted(old.keys() & again.keys() - new.keys()) if has_started else ():
        if each.partition(" -")[0] not in changed:
            yield Sighting(rules.PROGRAMS_CHANGED, old[each], each, f"no longer runs {each}", "gone", is_of_server=True)
