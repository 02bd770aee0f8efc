"""Finds the places in JavaScript or Python source where a one-line slip can be made, and draws some by seed.

It matches patterns on single lines with their strings and comments blanked. A slip that does not parse is not drawn.
"""

import ast
import random
import re
import subprocess
from collections import defaultdict
from itertools import zip_longest
from typing import NamedTuple


class Slip(NamedTuple):
    file: str
    line: int
    column: int
    kind: str
    was: str
    now: str

    @property
    def name(self):
        return f"{self.file}:{self.line}:{self.column} {self.kind}"

    def applied(self, source):
        lines = source.split("\n")
        lines[self.line - 1] = self.now
        return "\n".join(lines)


STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`(?:\\.|[^`\\])*`"""
BRACKETS = r"\((?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))*\)"
ARGUMENT = r"(?!null|None|[Tt]rue|[Ff]alse)[A-Za-z_][\w.]*(?:\[[^\]]*\])?"
LITERAL = r"""\d+|[Tt]rue|[Ff]alse|"_*"|'_*'"""
PROPERTY = r"(?<![\w.])(\w+(?:\.\w+)*)\.(\w+)\b(?![(.]|\?\.\()"
# Comments, log lines and the declarations of tools are no part of what a handler does.
NOT_LOGIC = r"\s*(/?\*|console\.|logger\.|(title|description|annotations|\w+Schema):|\.describe\()|.*\bz\b"
OPPOSITES = {"===": "!==", "!==": "===", "==": "!=", "!=": "==", "&&": "||", "||": "&&", "and": "or", "or": "and"}
OPPOSITES |= {"<": "<=", "<=": "<", ">": ">=", ">=": ">", "[0]": "[1]"}
OPPOSITES |= {"true": "false", "false": "true", "True": "False", "False": "True"}


def opposite(text):
    return OPPOSITES[text]


def other_default(text):
    if text.isdigit():
        return str(int(text) // 2 if int(text) > 1 else int(text) + 1)
    return OPPOSITES.get(text) or ('"none"' if len(text) == 2 else '""')


def misspelt(key):
    return key[:-1] if key.endswith("s") else key + "s"


def removed(_):
    return ""


# A kind, a pattern whose group `it` is replaced, and what replaces it.
BOTH = [
    ("negated condition", r" (?P<it>[=!]==?) ", opposite),
    ("off by one", r" (?P<it>[<>]=?) ", opposite),
    ("off by one", r"[\w)\]](?P<it> ?[-+] ?1)\b", removed),
    ("off by one", r"[\w)](?P<it>\[0\])", opposite),
    ("dropped await", r"(?<!return )\b(?P<it>await )", removed),
    ("wrong key", r"""(?:\w\[|\.get\(|Params\.append\()["'](?P<it>_+)["']""", misspelt),
    ("wrong key", r"""^\s*["'](?P<it>_+)["']: """, misspelt),
    ("and for or", r" (?P<it>&&|\|\||and|or)(?: |$)", opposite),
]
JAVASCRIPT = [
    ("negated condition", rf"\bif (?P<it>{BRACKETS})", lambda condition: f"(!{condition})"),
    ("negated condition", r"(?:=>|&&|\|\|) (?P<it>!)", removed),
    (
        "dropped statement",
        r"^\s*(?P<it>(?:await )?\w[\w.\[\]]*(?:\(.*\)| [-+]?= .*|\+\+)|continue|break);\s*$",
        removed,
    ),
    ("dropped field", r"""^\s*(?P<it>[\w"']+: .*[^{\[(;\s]|\w+,)\s*$""", removed),
    ("changed default", rf"(?:[(,] ?\w+ =|\|\||\?\?) (?P<it>{LITERAL})[,);]", other_default),
    ("lost filter, sort or escape", rf"(?P<it>\.(?:filter|sort|replace|toLowerCase|trim\w*){BRACKETS})", removed),
    ("lost filter, sort or escape", r"(?<!function )\b(?P<it>encodeURI\w*|escape\w*|normalize\w+)\(", removed),
]
PYTHON = [
    ("negated condition", r"^\s*(?:el)?if (?P<it>.+):\s*$", lambda condition: f"not ({condition})"),
    (
        "dropped statement",
        r"^\s*(?P<it>(?:await )?[\w.]+\(.*\)|\w+(?:[.\[].*)? [-+]= .*|\w+[.\[][^=]* = .*|continue|break)\s*$",
        lambda _: "pass",
    ),
    ("dropped field", r"""^\s*(?P<it>["']_+["']: .*[^{\[(\s]|\w+=.*[^{\[(\s]|f"_+",?)\s*$""", removed),
    ("changed default", rf"""(?:\.get\(["']_+["'],|: \w+ =) (?P<it>{LITERAL})[,)]""", other_default),
    ("lost filter, sort or escape", rf"(?P<it>\.(?:sort|replace|lower|[lr]?strip|resolve){BRACKETS})", removed),
    ("lost filter, sort or escape", r"(?<![\w.])(?P<it>[\w.]*(?:quote|escape))\(", removed),
]


def code_lines(file, source):
    """The source's lines, each character of a string as `_` and without comments, so that columns stay."""
    is_python = file.endswith(".py")
    if is_python:
        source = re.sub(r'(?s)""".*?"""', lambda match: re.sub(".", " ", match[0]), source)
    for line in source.split("\n"):
        blanked = re.sub(STRING, lambda match: match[0][0] + "_" * (len(match[0]) - 2) + match[0][0], line)
        yield blanked.partition("#" if is_python else "//")[0]


def edits_of(line, code, patterns, properties):
    """Yields a kind, the span to replace, and its new text."""
    for kind, pattern, change in patterns:
        for match in re.finditer(pattern, code):
            start, end = match.span("it")
            yield kind, start, end, change(line[start:end])
    if not re.search(r"\b(def|function) |^\s*(async )?\w+\(.*\) \{$|\b(except|isinstance)\b", code):
        for match in re.finditer(rf"(?<=[\w])\((?:[^()\[\]{{}}]*?, )??({ARGUMENT}), ({ARGUMENT})(?=[,)])", code):
            first, second = (line[slice(*match.span(group))] for group in (1, 2))
            yield "swapped arguments", match.start(1), match.end(2), f"{second}, {first}"
    for match in re.finditer(PROPERTY, code):
        # The wrong key is the next one that the file reads from the same name.
        keys = sorted(properties[match[1]])
        yield "wrong key", *match.span(2), keys[(keys.index(match[2]) + 1) % len(keys)]


def slips_in(file, source, ranges):
    """Every slip that can be made in `ranges`, which are written as "10-20 31-40"."""
    lines, codes = source.split("\n"), list(code_lines(file, source))
    patterns = BOTH + (PYTHON if file.endswith(".py") else JAVASCRIPT)
    properties = defaultdict(set)
    for owner, key in re.findall(PROPERTY, "\n".join(codes)):
        properties[owner].add(key)
    for first, last in re.findall(r"(\d+)-(\d+)", ranges):
        for number in range(int(first), int(last) + 1):
            line, code = lines[number - 1], codes[number - 1]
            if re.match(NOT_LOGIC, code):
                continue
            for kind, start, end, text in edits_of(line, code, patterns, properties):
                if (changed := line[:start] + text + line[end:]) != line:
                    yield Slip(file, number, start + 1, kind, line, changed)


def parses(file, source):
    if not file.endswith(".py"):
        command = ["node", "--check", "--input-type=module"]
        return subprocess.run(command, input=source, text=True, capture_output=True).returncode == 0
    try:
        return bool(ast.parse(source))
    except SyntaxError:
        return False


def drawn(package, handlers, dropped, seed):
    """Yields slips on distinct lines. The kinds take turns, so that the commonest sites do not fill the sample."""
    sources = {file: (package / file).read_text() for file in handlers}
    slips = [slip for file, ranges in handlers.items() for slip in slips_in(file, sources[file], ranges)]
    if unknown := set(dropped) - {slip.name for slip in slips}:
        raise ValueError(f"dropped, but no such slip: {sorted(unknown)}")
    random.Random(seed).shuffle(slips)
    by_kind = defaultdict(list)
    for slip in slips:
        by_kind[slip.kind] += [] if slip.name in dropped else [slip]
    used = set()
    for turn in zip_longest(*by_kind.values()):
        for slip in filter(None, turn):
            if (slip.file, slip.line) not in used and parses(slip.file, slip.applied(sources[slip.file])):
                used.add((slip.file, slip.line))
                yield slip
