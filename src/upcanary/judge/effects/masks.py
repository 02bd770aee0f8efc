"""Takes out of a text what changes from run to run, and what a report must not quote."""

import re
from collections.abc import Callable, Iterable

from upcanary.judge.effects.given import WORD, Given, is_token
from upcanary.model.effects import Bait
from upcanary.support import codec
from upcanary.support.lazy_patterns import lazy_pattern

ANY = "*"
_PASSING = lazy_pattern(
    r"(?<![A-Za-z0-9])(?:"
    r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[0-9a-fA-F]{16,128}"
    r"|\d{4}-?\d\d-?\d\d[T _-]\d\d[:-]?\d\d(?:[:-]?\d\d(?:[.,-]\d{1,9})?)?Z?|\d\d:\d\d:\d\d(?:\.\d{1,9})?"
    r"|[12]\d{9}(?:\d{3}){0,3}(?:\.\d{1,9})?"  # seconds since 1970, or finer
    r"|(?<!\d\.)v?\d{1,4}\.\d{1,4}\.\d{1,4}(?!\.\d)"  # a version
    r")(?![A-Za-z0-9])"
)
_ID = lazy_pattern(r"(?<![\w{*])(?:\d{3,}|(?=[\w+=-]{0,200}\d)[\w+=-]{12,}|[\w+=-]{33,})(?![\w}])")
_IN_A_PACKAGE = lazy_pattern(r"/\S{0,400}/(?=(?:node_modules|site-packages)/)")
_LONGEST_SHOWN = 200


class Masks:
    def __init__(
        self, bait: Bait, calls: Iterable[Given], recorded: Iterable[Given], portable: Callable[[bytes], bytes]
    ) -> None:
        self._home, self._portable = bait.home, portable
        self._meant = {found for given in calls for each in given.arguments for found in _PASSING.findall(each.text)}
        arguments = [each for given in recorded for each in given.arguments]
        # A server may remember a value, and use it in a later call.
        self._remembered = {word for each in arguments for word in each.words if is_token(word)}
        self._remembered |= {each.words[0] for each in arguments if len(each.words) == 1 and len(each.text) > 3}
        values = (each.rpartition("=")[2] for each in bait.configuration if not each.startswith("-") or "=" in each)
        settings = {value for value in values if len(value) > 3 and "/" not in value}
        self._settings = {value.lower() for value in settings}
        made_up = {*bait.secrets.values(), *(each for strings in bait.decoys.values() for each in strings)}
        self._made_up = sorted((each for each in made_up if len(each) >= 8), key=lambda each: (-len(each), each))

    def steady(self, text: str) -> str:
        """Without times, random ids and versions, unless an argument has them."""
        return _PASSING.sub(lambda found: found[0] if found[0] in self._meant else ANY, text)

    def portable(self, text: str) -> str:
        """The same on every machine, with paths that start from the project or from `~`."""
        for value in self._made_up:
            text = text.replace(value, "{secret}")
        if "/" not in text:
            return text
        if installed := _IN_A_PACKAGE.match(text):  # each release is installed in a folder of its own
            return text[installed.end() :]
        text = str(codec.loads(self._portable(codec.dumps(text))))
        text = text.replace("${project}/", "").replace("${home}", "~")
        return text.replace(f"{self._home}/", "~/") if self._home else text

    def shown(self, text: str, given: Given) -> str:
        """A path or a name as a report may quote it."""

        def without_settings(found: re.Match[str]) -> str:
            return "{setting}" if found[0].lower() in self._settings else found[0]

        def without_remembered(found: re.Match[str]) -> str:
            is_placeholder = found.string[found.start() - 1 : found.start()] == "{"
            return "{argument}" if found[0].lower() in self._remembered and not is_placeholder else found[0]

        text = re.sub(r"[^\s/]+", without_settings, given.masked(self.portable(text[:4096])))
        return _ID.sub(ANY, self.steady(WORD.sub(without_remembered, text)))[:_LONGEST_SHOWN]

    def state(self, text: str, given: Given) -> str:
        """What the release itself made of a text, for a fingerprint."""
        plain = WORD.sub(lambda found: "\0" if found[0].lower() in given.words else found[0], self.portable(text))
        return re.sub(r"\0(?:\W{0,3}\0)+", "\0", self.steady(plain))
