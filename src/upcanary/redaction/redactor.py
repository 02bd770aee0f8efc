"""Takes secrets out of what is stored or shown, and puts them back into arguments for a replay.

Stored data keeps its types: a secret becomes "" or 0, and what was taken out is listed beside the data.
"""

import copy
import json
import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from upcanary.model.calls import KIND_KEYS
from upcanary.model.servers import Contract, Target
from upcanary.redaction.patterns import (
    VALUE_KEYS,
    Span,
    is_account_key,
    is_secret_name,
    is_secret_option,
    labelled_as_secret,
    secret_columns,
    secret_positions,
)
from upcanary.redaction.texts import secret_spans
from upcanary.redaction.timed_patterns import SlowPattern
from upcanary.redaction.values import is_common_word
from upcanary.support.json_text import JsonText, find_json
from upcanary.support.json_values import JsonObject, JsonPath

MASK = "***"
_SHORTEST_SECRET = 6  # shorter values would be found inside ordinary text
_LEARNED_SECRETS = 64
_REQUEST_KEYS = (("name",), ("arguments",), ("uri",))
_AS_PASSWORD = r"(?i:(?:pass(?:word|wd|phrase)?|pwd?|secret)\W{1,4}(?:(?:is|was|to) \W?)?|(?<!\w)-p ?|\w:(?=\w+@))"
_NAMING_VARIABLE = r"(?:USER(?:NAME)?|DATABASE|_DB|DB_?NAME|SCHEMA)$"
_USER_AND_DATABASE = r"://([\w-]+):[^\s/@]+@[^\s/]+(?:/([\w-]+))?"
_RANDOM_URL_SEGMENT = r"(?<=[/=])(?=[a-zA-Z_=-]{0,64}\d)[\w=-]{24,}"


def _is_distinctive(secret: str) -> bool:
    """A password such as "postgres" is also an ordinary word in keys and definitions."""
    return len(secret) >= 16 or (len(secret) >= 8 and not secret.isalpha())


def _cut(text: str, spans: list[Span]) -> list[str]:
    """Plain text and secrets in turn, starting and ending with plain text."""
    edges = [0]
    for start, end in sorted(spans):
        if start < edges[-1]:
            edges[-1] = max(end, edges[-1])
        else:
            edges += (start, end)
    return [text[start:end] for start, end in pairwise([*edges, len(text)])]


class Redactor:
    def __init__(self, target: Target, patterns: Sequence[re.Pattern[str]] = ()) -> None:
        self._target = target
        self._patterns = patterns
        self._variables: dict[str, str] = {}  # value: the name of the variable that holds it
        self._learned: dict[str, None] = {}  # secrets that were passed as arguments and may be echoed
        known = list(self._secrets_of_target())
        for name, value in {**os.environ, **target.env}.items():
            inner = [value[start:end] for start, end in secret_spans(value)]
            if inner or (value and is_secret_name(name) and not os.path.exists(value)):
                self._variables.setdefault(value, name)
                known += [value, *inner]
        known += [json.dumps(secret)[1:-1] for secret in known]
        self._known = sorted({secret for secret in known if len(secret) >= _SHORTEST_SECRET})
        self._distinctive = [secret for secret in self._known if _is_distinctive(secret)]
        # A password that is also the user's or the database's name is a word of this project.
        names = self._plain_names() if self._known else ()
        self._words = [secret for secret in self._known if is_common_word(secret) or secret in names]
        self.has_words = bool(self._words)
        self._unlike_words = [secret for secret in self._known if secret not in self._words]

    def _plain_names(self) -> set[str]:
        settings = {**os.environ, **self._target.env}
        names = {value for name, value in settings.items() if re.search(_NAMING_VARIABLE, name)}
        urls = (re.search(_USER_AND_DATABASE, part) for part in (*settings.values(), *self._target.command))
        names.update(name for url in urls if url for name in url.groups())
        return {name for name in names if name and len(name) < 20}

    def _secrets_of_target(self) -> Iterable[str]:
        command = self._target.command
        yield from (value for option, value in pairwise(command) if is_secret_option(option))
        for part in (*command, self._target.url):
            yield from (part[start:end] for start, end in secret_spans(part))
        for name, value in self._target.headers.items():
            if is_secret_name(name.upper()) or (len(value) >= 20 and " " not in value and "/" not in value):
                yield value.rpartition(" ")[2]

    def _own_spans(self, text: str, secrets: Iterable[str]) -> list[Span]:
        spans = [
            match.span(match.lastindex or 0) for each in self._patterns for match in each.finditer(text) if match[0]
        ]
        for secret in secrets:
            if secret in text:
                spans += [match.span() for match in re.finditer(re.escape(secret), text)]
        return spans

    def pieces(self, text: str, *, spare_words: bool = False) -> list[str]:
        """With `spare_words`, a password that is a common word is a secret only where it stands as a password."""
        known = self._unlike_words if spare_words else self._known
        spans = secret_spans(text) + self._own_spans(text, (*known, *self._learned))
        for word in self._words if spare_words else ():
            if word in text:
                spans += [match.span(1) for match in re.finditer(rf"{_AS_PASSWORD}({re.escape(word)})\b", text)]
        return _cut(text, spans) if spans else [text]

    def shown(self, text: str) -> str:
        """Text for a person. A slow pattern's message takes its place, since it may itself tell of a failure."""
        try:
            return self.masked(text)
        except SlowPattern as problem:
            return str(problem)

    def masked(self, text: str) -> str:
        return MASK.join(self.pieces(text)[::2])

    def shown_target(self) -> str:
        command = self._target.command or (self._target.url,)
        parts = [
            MASK if is_secret_option(before) and not part.startswith("-") else self.masked(part)
            for before, part in zip(("", *command), command, strict=False)
        ]
        # Hosted servers often carry their key as a part of the path.
        parts = [re.sub(_RANDOM_URL_SEGMENT, MASK, part) if part.startswith("http") else part for part in parts]
        return shlex.join(parts) if self._target.command else parts[0]

    def definitions(self, value: Any) -> Any:
        """A contract without the user's own secrets. Example tokens stay: they are part of what is approved."""
        if not self._distinctive and not self._patterns:
            return value
        if isinstance(value, list):
            return [self.definitions(item) for item in value]
        if isinstance(value, dict):
            return {key: item if key == "name" else self.definitions(item) for key, item in value.items()}
        return "".join(_cut(value, self._own_spans(value, self._distinctive))[::2]) if isinstance(value, str) else value

    def contract(self, live: Contract) -> Contract:
        return Contract(*map(self.definitions, (live.server, live.instructions, live.listings)))

    def data(self, value: Any, *, mask: str = "", spare_words: bool = False) -> tuple[Any, list[JsonObject]]:
        """A copy without secrets, and a mark for each: its `path`, and `parts` if the environment can refill it."""
        cleaning = _Cleaning(self, mask, spare_words)
        return cleaning.clean(value, (), False), cleaning.marks

    def variable_holding(self, secret: str) -> str | None:
        return self._variables.get(secret)

    def learn_from(self, params: JsonObject) -> None:
        """Notes the secrets of a call that is not stored, since a later answer may echo them."""
        plain = copy.copy(self)  # it shares what is learned
        plain._patterns = ()
        plain.data(params)

    def learn(self, secrets: list[str]) -> None:
        self._learned.update(
            (secret, None) for secret in secrets if _is_distinctive(secret) and secret not in self._words
        )
        while len(self._learned) > _LEARNED_SECRETS:
            del self._learned[next(iter(self._learned))]


class _Cleaning:
    """One walk through a JSON value."""

    def __init__(self, redactor: Redactor, mask: str, spare_words: bool) -> None:
        self._redactor, self._mask, self._spare_words = redactor, mask, spare_words
        self.marks: list[JsonObject] = []

    def clean(self, value: Any, path: JsonPath, is_secret: bool, columns: set[int] | None = None) -> Any:
        if isinstance(value, str):
            return self._text(value, path, is_secret) if len(value) > (0 if is_secret else 3) else value
        if isinstance(value, dict):
            return self._object(value, path, is_secret)
        if isinstance(value, list) and value[1:2] and type(value[0]) is list:
            below = secret_columns(value[0])  # the first row of a table may have its headings
            return [self.clean(row, (*path, at), is_secret, below if at else None) for at, row in enumerate(value)]
        if isinstance(value, list):
            hidden = secret_positions(value).union(columns or ())
            return [self.clean(item, (*path, at), is_secret or at in hidden) for at, item in enumerate(value)]
        if is_secret and value and value is not True:
            self.marks.append({"path": list(path)})
            return 0
        return value

    def _object(self, value: JsonObject, path: JsonPath, is_secret: bool) -> JsonObject:
        holds_secret_value = not VALUE_KEYS.isdisjoint(value) and labelled_as_secret(value)
        columns = "rows" in value and secret_columns(
            value.get("columns") or value.get("headers") or value.get("fields")
        )
        cleaned: JsonObject = {}
        for key, item in value.items():
            if columns and key == "rows" and isinstance(item, list):
                cleaned[key] = [self.clean(row, (*path, key, at), is_secret, columns) for at, row in enumerate(item)]
                continue
            hidden = is_secret_name(key) or is_account_key(key, item) or (is_secret and key not in KIND_KEYS)
            hidden = hidden or (holds_secret_value and key in VALUE_KEYS)
            hidden = hidden or (key in ("data", "stringData") and value.get("kind") == "Secret")
            if not key.isalpha() and len(key) >= 8 and any(map(_is_distinctive, self._pieces(key, path)[1::2])):
                self.marks.append({"path": list(path)})
                key = str(len(cleaned))  # a secret as a key is data, and so is a number
            cleaned[key] = self.clean(item, (*path, key), hidden)
        return cleaned

    def _spares_words(self, path: JsonPath) -> bool:
        """In what replay sends again, where a blank would cost the call. A key such as "pass" is label enough."""
        is_sent = self._spare_words or path[:1] in _REQUEST_KEYS or path[-1:] == ("uri",)
        return is_sent and not (path and str(path[-1]).lower().endswith(("pass", "pw")))

    def _pieces(self, text: str, path: JsonPath) -> list[str]:
        return self._redactor.pieces(text, spare_words=self._redactor.has_words and self._spares_words(path))

    def _json_text(self, text: str, found: JsonText, path: JsonPath) -> str:
        documents, marks = self._redactor.data(found.documents, mask=self._mask, spare_words=self._spares_words(path))
        heading = self._mask.join(self._pieces(found.before, path)[::2]) if found.before else ""
        if not marks and heading == found.before:
            return text
        self.marks.append({"path": list(path)})
        return replace(found, before=heading).rebuilt(documents)

    def _text(self, text: str, path: JsonPath, is_secret: bool) -> str:
        if not is_secret and (found := find_json(text)):
            return self._json_text(text, found, path)
        pieces = ["", text, ""] if is_secret else self._pieces(text, path)
        if len(pieces) == 1:
            return text
        mark: JsonObject = {"path": list(path)}
        if path[:1] in (("arguments",), ("uri",)):
            self._redactor.learn(pieces[1::2])
            variable_of = self._redactor.variable_holding
            if all(map(variable_of, pieces[1::2])):
                parts = [{"env": variable_of(piece)} if at % 2 else piece for at, piece in enumerate(pieces)]
                mark["parts"] = [part for part in parts if part]
        self.marks.append(mark)
        return self._mask.join(pieces[::2])


def refilled(params: JsonObject, marks: Sequence[JsonObject], environment: Mapping[str, str]) -> JsonObject:
    """`params` with their secrets back. Raises LookupError with the reason if one cannot be had."""
    params = copy.deepcopy(params)
    for mark in marks:
        *parents, last = mark["path"]
        if "parts" not in mark:
            raise LookupError(f"a secret was redacted from {last} and no environment variable held it")
        for part in mark["parts"]:
            if isinstance(part, dict) and not environment.get(part["env"]):
                raise LookupError(f"{last} came from the variable {part['env']}, which is not set")
        holder = params
        for step in parents:
            holder = holder[step]
        holder[last] = "".join(environment[part["env"]] if isinstance(part, dict) else part for part in mark["parts"])
    return params
