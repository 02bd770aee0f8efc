"""Shows a person all that the new lines of a suite give away. It works on the lines, so that nothing can bypass it."""

from collections.abc import Iterator, Sequence
from typing import Any

from upcanary.model.servers import NOUNS, OTHER_RESOURCES
from upcanary.redaction.personal import without_personal_data
from upcanary.store.call_lines import parse_line, words_in
from upcanary.support import codec
from upcanary.support.grouping import grouped
from upcanary.support.json_values import JsonObject


def _json(value: Any) -> str:
    return codec.dumps(value, sort=True).decode()


def _subject(call: JsonObject) -> str:
    return str(call.get("name", "resource"))


def _described(line: JsonObject) -> str:
    match line["type"]:
        case "suite":
            keys = ("server", "origin", "volatile", "excluded", "included")
            facts = {key: line[key] for key in keys if line.get(key)}
            return f"release {line['target']} {_json(facts)}"
        case "opening":
            facts = {key: line[key] for key in ("revision", "capabilities", "roots") if line[key]}
            return f"client {_json(line['client'])} {_json(facts)}"
        case "instructions" if line.get("text"):
            return f"instructions {_json(line['text'])}"
        case "instructions" if "hashes" in line:
            return "instructions  (a hash only)"
        case "definition" if line["definition"] != {"uri": OTHER_RESOURCES}:
            return f"{NOUNS[line['kind']]} {_json(line['definition'])}"
        case "call":
            params = line["params"]
            shown = _json(params["arguments"] if params.keys() == {"arguments"} else params)
            if "outline" in line:
                return f"{_subject(line)} {shown}  (names and types only)"
            return f"{_subject(line)} {shown}" + "  (PERSONAL DATA?)" * (without_personal_data(shown) != shown)
    return ""


def _summed_up(lines: Sequence[str]) -> tuple[dict[str, None], dict[str, set[str]]]:
    """A description of each line, and by subject the other words of the calls."""
    parsed = [line for text in lines if (line := parse_line(text.encode()))]
    calls = grouped((line for line in parsed if line["type"] == "call"), _subject)
    words = {subject: words_in(own) for subject, own in calls.items()}
    return dict.fromkeys(filter(None, map(_described, parsed))), words


def preview(lines: Sequence[str], committed: Sequence[str]) -> Iterator[str]:
    (described, words), (known, known_words) = _summed_up(lines), _summed_up(committed)
    yield from (f"+ {text}" for text in described if text not in known)
    for subject, own in sorted(words.items()):
        if new := own - known_words.get(subject, set()):
            yield f"+ names of fields, variables and related writes, for {subject}: {', '.join(sorted(new))}"
        if lost := known_words.get(subject, set()) - own:
            yield f"- names that are no longer checked, for {subject}: {', '.join(sorted(lost))}"
