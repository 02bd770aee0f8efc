"""A verified chain of receipts, for an auditor. Both formats are streamed, since a chain may be long."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType

from upcanary.report.json import VERSION
from upcanary.support.json_values import JsonObject

_Entries = Callable[[], Iterator[JsonObject]]


def _json(facts: Mapping[str, str], entries: _Entries) -> Iterator[str]:
    counts = Counter(entry["kind"] for entry in entries())
    yield json.dumps({"format": VERSION, **facts, "counts": counts}).removesuffix("}") + ', "entries": ['
    for place, entry in enumerate(entries()):
        yield f"{',' * bool(place)}\n{json.dumps(entry, separators=(',', ':'))}"
    yield "\n]}\n"


def _markdown(facts: Mapping[str, str], entries: _Entries) -> Iterator[str]:
    counts = Counter(entry["kind"] for entry in entries())
    yield (
        "# Receipts\n\n"
        "The chain was intact when this was written. This page is not signed: to check for yourself, run\n"
        "`upcanary receipts verify` on the chain, with a public key and a head that you had from the signer.\n\n"
        f"    server       {json.dumps(facts['name'])}\n"
        f"    head         {facts['head']}\n"
        f"    key SHA-256  {facts['key_fingerprint']}\n"
        f"    entries      {', '.join(f'{kind}: {number:,}' for kind, number in counts.items())}\n\n"
        f"```\n{facts['public_key']}```\n\n"
        "| Entry | Time (UTC) | Kind | Verdict | Digest |\n|---|---|---|---|---|\n"
    )
    for entry in entries():
        at = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(entry["at"]))
        yield f"| {entry['n']} | {at} | {entry['kind']} | {entry.get('verdict', '')} | `{entry['digest']}` |\n"


RENDERERS = MappingProxyType({".md": _markdown, ".json": _json})
