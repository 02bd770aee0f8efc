"""SELECT statements for a tool that takes SQL."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from upcanary.probes.candidates import LIKELY, PLAUSIBLE, Candidate
from upcanary.probes.caution import is_under_settings
from upcanary.probes.slots import Slot
from upcanary.probes.subjects import Subject
from upcanary.schemas.forms import Form

TABLE = Slot(("table_name",), Form("string"))
_SYSTEM_SCHEMAS = "'information_schema', 'pg_catalog', 'mysql', 'performance_schema', 'sys', 'system'"
# Their answers name the tables for the next try.
_CATALOGUES = (
    "SELECT name AS table_name FROM sqlite_master WHERE type = 'table' ORDER BY name LIMIT 3",
    f"SELECT table_name FROM information_schema.tables WHERE table_schema NOT IN ({_SYSTEM_SCHEMAS}) "
    "ORDER BY table_name LIMIT 3",
    "SELECT 1 AS one",
)


def wants_sql(slot: Slot, subject: Subject) -> bool:
    is_named_so = slot.words[-1:] in (("query",), ("statement",), ("q",))
    runs_one = subject.words & {"query", "sql", "execute", "exec", "run", "select", "explain"}
    told = f"{slot.description.lower()} {subject.told if runs_one else ''}"
    is_told = re.search(r"sql\b|sqlite|duckdb|postgres|\bselect\b", told)
    return slot.form.type == "string" and ("sql" in slot.words or bool(is_named_so and is_told))


def statements(tables: Sequence[Candidate]) -> Iterator[Candidate]:
    """A table's name comes from an answer, so only a plain one goes into a statement."""
    for table in tables:
        name = str(table.value)
        if re.fullmatch(r"[A-Za-z_]\w{0,62}", name, re.ASCII) and not is_under_settings(name):
            yield replace(table, value=f"SELECT * FROM {name} LIMIT 3", is_lookup=False)
    for place, statement in enumerate(_CATALOGUES):
        yield Candidate(statement, (LIKELY + 1.5, PLAUSIBLE)[place // 2])
