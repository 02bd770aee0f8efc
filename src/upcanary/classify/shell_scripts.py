"""Reads a script as a POSIX shell would, in one pass. Nothing is run, and an open quote ends with the text."""

import re
from dataclasses import dataclass, field

from upcanary.support.errors import LimitExceeded

SUBSTITUTED = "\ufffc"  # stands in a word for what a command within it prints
DEFINES = "()"  # the word after a function's name

_DEEPEST = 40
_MOST_PIECES = 1_000_000
_ARITHMETIC = r"\$?\(\([^()]*+\)\)"
_PIECE = re.compile(
    rf"(?s)(?P<space>[ \t\r]++)|(?P<joint>\\\r?\n)|(?P<sum>{_ARITHMETIC})|(?P<defines>\([ \t]*+\))"
    r"|(?P<open>[$<>]?\(|`)|(?P<redirect>[\d&]?(?:<<[<-]?|>[>|&]?|<[&>]?))|(?P<operator>&&|\|[|&]?|[;&\n)])"
    r"""|'(?P<single>[^']*+)'?|\$'(?P<ansi>(?:\\.|[^'\\])*+)'?|(?P<double>")|\\(?P<escaped>.?)"""
    r"""|(?P<plain>(?:[^ \t\r\n;&|<>()'"`\\$]++|\$(?![('])(?:\{[\w:?-]*+\})?)++|.)"""
)
_QUOTED_PIECE = re.compile(
    rf'(?s)(?P<sum>{_ARITHMETIC})|(?P<open>\$\(|`)|\\(?P<escaped>[$`"\\\n])|(?P<plain>[^$`"\\]++|.)'
)
_LINE = re.compile(r"[^\n]*+\n?")
_INERT = str.maketrans("~*$", "___")
_INERT_IN_DOUBLE_QUOTES = str.maketrans("~*", "__")


@dataclass(slots=True)
class Word:
    text: str  # without its quotes
    active: str  # the same, with `_` for each `~`, `*` and `$` that quotes keep from being expanded
    inner: "list[Pipeline]"  # what runs within it: `$(…)`, `<(…)`, backticks or a subshell


@dataclass(slots=True)
class Command:
    words: list[Word] = field(default_factory=list)
    outputs: list[Word] = field(default_factory=list)  # the files that it is redirected to
    sources: list[Word] = field(default_factory=list)  # and from
    texts: list[Word] = field(default_factory=list)  # its here-documents and here-strings


Pipeline = list[Command]


@dataclass(slots=True)
class _Draft:
    """A word that is being read."""

    parts: list[tuple[str, str]] = field(default_factory=list)
    inner: list[Pipeline] = field(default_factory=list)
    is_quoted: bool = False

    def add(self, text: str, inert: dict[int, int] | None = None) -> None:
        self.parts.append((text, text.translate(inert) if inert else text))
        self.is_quoted |= inert is not None

    def word(self) -> Word:
        return Word("".join(text for text, _ in self.parts), "".join(active for _, active in self.parts), self.inner)


class ScriptReader:
    """One reader serves a script and the scripts within it, so that its limits hold for all of them together."""

    def __init__(self) -> None:
        self._text, self._at, self._pieces = "", 0, 0

    def read(self, script: str, depth: int = 0) -> list[Pipeline]:
        """Raises LimitExceeded."""
        self._text, self._at = script, 0
        return self._pipelines("", depth)

    def _next(self, pattern: re.Pattern[str]) -> tuple[str, str]:
        self._pieces += 1
        if self._pieces > _MOST_PIECES:
            raise LimitExceeded("it is too long to check")
        if not (piece := pattern.match(self._text, self._at)):
            return "end", ""
        self._at, kind = piece.end(), str(piece.lastgroup)
        return kind, piece[kind]

    def _pipelines(self, closer: str, depth: int) -> list[Pipeline]:
        if depth > _DEEPEST:
            raise LimitExceeded("it is nested too deeply to check")
        pipelines, draft, redirect = [[Command()]], _Draft(), ""
        documents: list[tuple[Command, str, bool]] = []
        while True:
            kind, text = self._next(_PIECE)
            command = pipelines[-1][-1]
            if kind in ("open", "operator") and text == closer:
                kind = "end"
            if kind == "plain" and text[0] == "#" and not draft.parts:
                end = self._text.find("\n", self._at)
                self._at = end if end >= 0 else len(self._text)
            elif kind not in ("space", "defines", "redirect", "operator", "end"):
                self._extend(draft, kind, text, depth)
            elif draft.parts:
                if redirect in ("<<", "<<-"):
                    documents.append((command, draft.word().text, draft.is_quoted))
                else:
                    places = {"": command.words, "<": command.sources, "<<<": command.texts}
                    places.get(redirect, command.outputs).append(draft.word())
                draft, redirect = _Draft(), ""
            if kind == "end":
                return pipelines
            if kind == "defines":
                command.words.append(Word(DEFINES, DEFINES, []))
            elif kind == "redirect":
                redirect = text.lstrip("0123456789&")
            elif kind == "operator":
                if text == "\n":
                    for owner, delimiter, is_quoted in documents:
                        owner.texts.append(self._document(delimiter, is_quoted, depth))
                    documents = []
                if text in ("|", "|&"):
                    pipelines[-1].append(Command())
                elif command.words or command.outputs:
                    pipelines.append([Command()])

    def _extend(self, draft: _Draft, kind: str, text: str, depth: int) -> None:
        if kind == "open":
            inner = self._pipelines("`" if text == "`" else ")", depth + 1)
            if text == "(" and draft.parts and draft.parts[-1][0].endswith("="):  # an array's words are no command
                inner = [each for line in inner for part in line for word in part.words for each in word.inner]
            draft.inner += inner
            draft.add(SUBSTITUTED)
        elif kind == "double":
            self._quoted(draft, '"', depth)
        elif kind != "joint":
            draft.add(text, None if kind in ("plain", "sum") else _INERT)

    def _quoted(self, draft: _Draft, closer: str, depth: int) -> None:
        draft.add("", _INERT)
        while (piece := self._next(_QUOTED_PIECE))[0] != "end" and piece != ("plain", closer):
            if piece[0] == "plain":
                draft.add(piece[1], _INERT_IN_DOUBLE_QUOTES)
            elif piece != ("escaped", "\n"):
                self._extend(draft, *piece, depth)

    def _document(self, delimiter: str, is_quoted: bool, depth: int) -> Word:
        """A shell runs the substitutions in a here-document, unless its delimiter is quoted."""
        script, draft = self._text, _Draft()
        last = next(line for line in _LINE.finditer(script, self._at) if not line[0] or line[0].strip() == delimiter)
        body = script[self._at : last.start()]
        if is_quoted:
            draft.add(body, _INERT)
        else:
            self._text, self._at = body, 0
            self._quoted(draft, "", depth)
        self._text, self._at = script, last.end()
        return draft.word()
