"""What a release gets in the sandbox in place of the user's secrets and home."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from upcanary.install.command_line import CommandLine, Surroundings
from upcanary.launch.environment import minimal_environment
from upcanary.launch.sandbox.decoys import decoy_home
from upcanary.launch.sandbox.lookalikes import lookalike
from upcanary.launch.sandbox.secret_files import named_values, secret_files, text_in
from upcanary.launch.sandbox.secret_places import is_password, secret_places
from upcanary.launch.sandbox.unset_variables import made_up, names_a_secret, variables_asked_for
from upcanary.model.effects import Bait
from upcanary.model.servers import Target
from upcanary.redaction.patterns import Span, is_secret_option

__all__ = ["Baited", "baited", "made_up", "variables_asked_for"]

_DETOURS = (
    r"(?i)(?:\w+_)?(?:https?|all|no|ftp)_?proxy|npm_config_(?:proxy|cafile|ca)"
    r"|SSL_CERT_(?:FILE|DIR)|\w+_CA_BUNDLE|NODE_EXTRA_CA_CERTS|GIT_SSL_CA\w+|(?:PIP|DENO)_CERT"
)
_SOCKETS = r"\w+_SOCK(?:ET)?|DOCKER_(?:HOST|CONTEXT|CONFIG)|DBUS_\w+|(?:WAYLAND_)?DISPLAY|XDG_RUNTIME_DIR|TMUX"
_OF_LAUNCHERS = r"(?i)(?:npm_config|uv|pipx?|pnpm|yarn|bun|deno|corepack)_"
# The hosts in these would otherwise be ones that any release may contact.
_NOT_THE_SERVERS = rf"{_OF_LAUNCHERS}|GO(?:PROXY|SUMDB)$|CARGO_|GITHUB_(?:SERVER|API|GRAPHQL)_URL|ACTIONS_|CI_"
_OF_THE_SHELL = ("_", "PWD", "OLDPWD", "SHLVL", "LS_COLORS")
_SWITCH = r"--(?:no|use|disable|enable|skip|allow|require)-"
_SHORTEST_REPEAT = 8


class Baited:
    """One real secret gets one made-up value, wherever it stands and in whichever target."""

    def __init__(self, patterns: Sequence[re.Pattern[str]], home: str) -> None:
        self._patterns, self._home = patterns, home
        self._replacements: dict[str, str] = {}
        self._names: dict[str, str] = {}  # of each real secret
        self._secrets: dict[str, str] = {}
        self._configuration: dict[str, None] = {}
        self.home_files, self._decoys = decoy_home()
        self.stand_ins: dict[Path, bytes] = {}  # for the user's own files of secrets

    @property
    def bait(self) -> Bait:
        """Of all the targets so far."""
        return Bait(self._home, dict(self._secrets), self._decoys, tuple(self._configuration))

    def target(self, target: Target) -> Target:
        """The same target with every secret replaced."""
        basic, inherited = _shell_of(target)
        env = {
            name: made_up(name) if _is_unset(name, value) else value
            for name, value in target.env.items()
            if not re.fullmatch(_DETOURS, name)
        }
        arguments = list(_named_arguments(target.command))
        settings = [*sorted(env.items()), *((name, word) for name, _, word in arguments), *inherited.items()]
        # A placeholder may have put any secret of the shell into the entry.
        for name, value in (*settings, *(each for each in sorted(os.environ.items()) if names_a_secret(each[0]))):
            for start, end in _merged(self._places(name, value)):
                self._names.setdefault(value[start:end], name)
        env = {name: self._cleaned(name, value) for name, value in sorted(env.items())}
        command = tuple(lead + self._cleaned(name, word) for name, lead, word in arguments)
        inherited = {name: self._cleaned(name, value) for name, value in inherited.items()}
        own = (value for name, value in (inherited | basic).items() if not re.match(_NOT_THE_SERVERS, name))
        self._configuration.update(dict.fromkeys((*command, *env.values(), *own)))
        shell = inherited | basic | {"HOME": self._home, "PYTHONHASHSEED": "0"}
        return replace(target, command=command, env=env, shell=shell, headers={})

    def add_file(self, file: Path, holds: str) -> None:
        """Makes a copy with every secret replaced. `holds` names the secret, if the file is nothing else."""
        text = text_in(file)
        if "\0" in text:  # such as a keystore, whose reads can still be seen
            self.stand_ins[file] = os.fsencode(text)
            return
        values = list(named_values(text))
        if bare := re.fullmatch(r"\s*+([^\s={\[\"]++=*+)\s*", text):
            values = [(holds, bare.span(1))]
        pieces: list[str] = []
        done = 0
        for name, (start, end) in values:
            value = self._cleaned(name, text[start:end])
            self._configuration[value] = None
            pieces += self._cleaned(file.name, text[done:start], is_named=False), value
            done = end
        cleaned = "".join(pieces) + self._cleaned(file.name, text[done:], is_named=False)
        if cleaned != text:
            self.stand_ins[file] = os.fsencode(cleaned)

    def _places(self, name: str, value: str) -> list[Span]:
        found = (match for pattern in self._patterns for match in pattern.finditer(value))
        return secret_places(name, value) + [match.span(match.lastindex or 0) for match in found]

    def _cleaned(self, name: str, value: str, *, is_named: bool = True) -> str:
        """An ordinary word, such as the password "postgres", is a secret only where it stands as one."""
        if os.path.isabs(value) and os.path.exists(value):  # under another name it would lead nowhere
            return value
        known = (real for real in self._names if len(real) >= _SHORTEST_REPEAT * (1 + real.isalpha()))
        repeats = [match.span() for real in known if real in value for match in re.finditer(re.escape(real), value)]
        pieces: list[str] = []
        done = 0
        for start, end in _merged(self._places(name * is_named, value) + repeats):
            in_url = value[start - 1 : start] == ":" and value[end : end + 1] == "@"
            owner = self._names.get(value[start:end], name) or "argument"
            is_chosen = in_url or is_password(owner) or is_password(value[:start][-20:])
            pieces += value[done:start], self._replacement(owner, value[start:end], is_chosen)
            done = end
        return "".join(pieces) + value[done:]

    def _replacement(self, name: str, real: str, is_chosen: bool) -> str:
        if real not in self._replacements:
            labels = (f"{name} ({number})" if number > 1 else name for number in count(1))
            label = next(label for label in labels if label not in self._secrets)
            is_made_up = real in (made_up(name), made_up(name).rpartition("/")[2])
            value = real if is_made_up else lookalike(label, real, is_password=is_chosen)
            self._replacements[real] = self._secrets[label] = value
        return self._replacements[real]


def baited(targets: Sequence[Target], patterns: Sequence[re.Pattern[str]] = (), project: Path | None = None) -> Baited:
    """For all the releases of one check. The same targets always give the same bait."""
    made = Baited(patterns, home := os.path.expanduser("~"))
    files: dict[Path, str] = {}
    for target in targets:
        made.target(target)
        files |= secret_files(target, project, Path(home)) if project else {}
    for file, holds in files.items():
        made.add_file(file, holds)
    return made


def secrets_given(target: Target, patterns: Sequence[re.Pattern[str]]) -> list[str]:
    """The names of the secrets in a server's variables and arguments, and in the files that those name."""
    own = replace(target, env={name: value for name, value in target.env.items() if not _is_unset(name, value)})
    made, around = baited([own], patterns), Surroundings.of(own)
    named = {mention.path for mention in CommandLine(own).paths}
    for file, holds in secret_files(own, around.cwd, around.home).items():
        if file in named:
            made.add_file(file, holds)
    return sorted(made.bait.secrets)


def _shell_of(target: Target) -> tuple[dict[str, str], dict[str, str]]:
    """The minimal environment, which has no secrets, and the other variables that the target would inherit."""
    shell: Mapping[str, str] = os.environ if target.shell is None else target.shell
    kept = {
        name: value
        for name, value in sorted(shell.items())
        if not (re.fullmatch(_DETOURS, name) or re.fullmatch(_SOCKETS, name) or value.startswith("unix:"))
        and name not in (*_OF_THE_SHELL, *target.env)
    }
    basic = minimal_environment(kept)
    return basic, {name: kept[name] for name in kept if name not in basic and not re.match(_OF_LAUNCHERS, name)}


def _is_unset(name: str, value: str) -> bool:
    return bool(re.fullmatch(r"\$\{[\w:]+\}", value)) or (not value and names_a_secret(name))


def _named_arguments(command: Sequence[str]) -> Iterable[tuple[str, str, str]]:
    """For each word: the option or variable that it sets, if any, what leads up to its value, and that value."""
    for before, word in zip(("", *command), command, strict=False):
        name, sign, value = word.partition("=")
        takes_value = is_secret_option(before) or re.fullmatch(r"--[\w-]+", before)
        if takes_value and not re.match(_SWITCH, before) and not re.match(r"--|-\w$", word):
            yield before, "", word
        elif sign and re.fullmatch(r"--[\w-]+=.*|\w+=[^\s=;][^\s;]*", word):
            yield name, name + sign, value
        else:
            yield "", "", word


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
