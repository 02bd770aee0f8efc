"""What a suite has in place of a command, instructions and resources, and how local traces make up for it."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from upcanary.answers.prompts import label_of
from upcanary.classify import poison
from upcanary.install.naming import spec_in, words_of_target
from upcanary.model.servers import Contract, Opening, Withheld, bare_resource
from upcanary.schemas.likeness import undated
from upcanary.store.later_patterns import SHORTENED, LaterPatterns
from upcanary.store.portable import Anchors, unspelled
from upcanary.store.settings import read_patterns
from upcanary.support import codec
from upcanary.support.json_values import digest, strings
from upcanary.support.places import program_name

_SUBCOMMANDS = {"pipx": "run", "docker": "run", "podman": "run", "pnpm": "dlx", "yarn": "dlx", "bun": "x"}


class WorkingCopy:
    """This copy of a project: where it is, and what its settings redact. Its hashes are those of any other copy."""

    def __init__(self, store: Path) -> None:
        self.anchors, self.patterns = Anchors(store), LaterPatterns(read_patterns(store))

    def _neutral(self, value: Any) -> str:
        return unspelled(self.anchors.contracted(codec.dumps(value, sort=True)).decode())

    def hash(self, value: Any) -> str:
        return digest(self._neutral(value))[:16]

    def nothing_withheld(self) -> Withheld:
        return Withheld(self._hash_text, lambda target: self.hash(words_of_target(target)), patterns=self.patterns.id)

    def _hash_text(self, text: str) -> str:
        return digest(undated(self._neutral(text)))[:16]

    def client_id(self, opening: Opening) -> str:
        """Equal for an opening and for what is committed of it."""
        roots = [root.get("uri") for root in opening.roots if isinstance(root, dict)]
        parts = [opening.revision, opening.client.get("name"), opening.capabilities, roots]
        return self.hash(self.patterns.definition(parts))[:8]


def short_command(target: str) -> str:
    """Only the program or the host, and the package and version that a baseline is fetched by."""
    if target.endswith(SHORTENED):
        return target
    if url := re.match(r"(https?://)(?:[^/?#]*@)?([^/?#]*)", target):
        return url[1] + url[2] + SHORTENED
    if not (spec := spec_in(target)):
        return shlex.join(map(program_name, words_of_target(target)[:1])) + SHORTENED
    package = re.sub(r"^-[\w-]+=", "", spec.command[spec.position])
    return shlex.join(filter(None, (spec.launcher, _SUBCOMMANDS.get(spec.launcher), package))) + SHORTENED


def signal_labels(values: Iterable[Any]) -> frozenset[str]:
    return frozenset(label_of(signal) for value in values for signal in poison.signals("\n".join(strings(value))))


def filled_in(known: Contract, traced: Contract) -> Contract:
    """A contract, with what only the traces of its release have."""
    listings = traced.listings | known.listings
    if not (withheld := known.withheld):
        return replace(known, listings=listings)
    for kind in traced.listings:
        had, seen = known.named(kind), traced.named(kind)
        if kind == "resources":
            listings[kind] = [*({name: bare_resource(item) for name, item in seen.items()} | had).values()]
        elif withheld.names and kind in known.listings:
            left_out = (name for name in seen if name not in had and withheld.hash_name(name) in withheld.names)
            listings[kind] = [*listings[kind], *map(seen.__getitem__, left_out)]
    text = known.instructions
    if text is None and traced.instructions is not None:
        is_frozen_one = withheld.hash_text(traced.instructions) in withheld.instructions
        text = traced.instructions if is_frozen_one or withheld.is_outdated or not withheld.instructions else None
    signals = withheld.listing_signals | signal_labels(traced.listings.get("resources", ()))
    return Contract(known.server or traced.server, text, listings, replace(withheld, listing_signals=signals))
