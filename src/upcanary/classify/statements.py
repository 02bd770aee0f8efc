"""Signs of a write in the text of a query: SQL, Cypher, GraphQL, or a command of a key-value or document store."""

import re
from typing import Literal

from upcanary.classify import sql
from upcanary.classify import verbs as known
from upcanary.model.calls import Classification
from upcanary.support.lazy_patterns import compiled

# How sure it is that a text will be executed: it must be a read, it may be in any language, or it is likely prose.
Certainty = Literal["statement", "query", "text"]

_START = r"(?:\A|;)[\s(\ufeff]*+"
_COMMENT = r"(?sm)--[^\r\n]*+|/\*(?!M?!).*?(?:\*/|\Z)|^[ \t]*+(?:#|//)[^\n]*+"
_NAME = r"[^\s;]{1,200}+"
_OBJECT = (
    "table|database|schema|index|view|function|procedure|trigger|user|role|sequence|extension|type|constraint"
    "|materialized|temp|temporary|unique|virtual|policy|keyspace|measurement"
)
# Shapes that prose rarely has.
_STATEMENT = rf"""(?isx) {_START} (?:
    (?:insert|replace|merge|upsert)\s++(?:(?:or\s++)?\w++\s++)??into\b | delete\s++from\b
  | update\s[^;]{{1,200}}?\sset\b
  | (?:drop|alter|create|truncate)\s++(?:or\s++replace\s++)?(?:{_OBJECT})\s++{_NAME}
  | (?:grant|revoke)\s++(?:all|select|insert|update|delete|usage)\b | select\s[^;]*?\b(?:from|into)\b
  | select\s++[\w.]++\( | with\s[^;]{{1,200}}?\bas\s*+\( | pragma\s++[\w.]++\s*+[=(]
  | call\s++[\w.]++\( | explain\s++analy[sz]e\b | (?:match|create|merge)\s*+\( | flush(?:all|db)\b )"""
_KEYWORD = rf"""(?isx) {_START} (?: /\* | (?:
    select|with|insert|update|delete|merge|upsert|replace|drop|create|alter|truncate|grant|revoke|call|exec|execute|do
  | copy|set|reset|pragma|attach|detach|vacuum|reindex|analy[sz]e|explain|begin|start|commit|rollback|savepoint|lock
  | unlock|load|unload|install|import|export|rename|refresh|optimize|repair|flush|kill|shutdown|use|declare|prepare
  | comment|cluster|checkpoint|notify|discard|backup|restore|purge|clear|put|remove|unwind|match|optional|values
  | [sx]p_\w++|system|reassign|undrop|dbcc|config|eval|expire|unlink|publish
  | {"|".join(known.STORE_WRITES | known.STORE_DELETES)}
  )(?![\w.:=-]|\s*+[=~{{]) )"""
_MUTATION = r"\bmutation\b[\s,]*+\w*+[\s,]*+[({@#]"
_GRAPHQL_QUERY = r"\s*+query\b\s*+\w*+\s*+[({]"
_STORE_WRITE = (
    r"\$(?:out|merge)\b[\"'\\]*+\s*+:|\|\s*+(?:outputlookup|outputcsv|sendemail|collect|delete)\b"
    r"|\.(?:insert|update|delete|drop|remove|replace|create|rename|save|bulkWrite|find\w{0,4}And|add[VE])\w{0,20}+\("
    r"|\|>\s*+(?:\w++\.)?(?:to|wideTo|delete)\s*+\("
    r"|(?m:^)\s*+\.(?:set|append|drop|delete|purge|create|alter|ingest|clear)\b[ -]"
    r"|\b(?i:insert|delete)\s++(?i:data\s*+|where\s*+)?\{"
)
_CYPHER = r"(?i)\s*+(?:(?:optional\s++)?match\s*+(?:\w++\s*+=\s*+\w*+)?\(|unwind\s|return\s)"
# Searched in strings and comments too, which saves telling them from code.
_CYPHER_WRITE = r"(?i)(?<![a-z_])(?:create|merge|delete|insert|set|remove|drop|call|load|foreach|apoc)\b|;\s*+\S|\\u"
_DESTROYS = r"(?i)\b(?:drop|delete|truncate|remove|purge|flush|del\b|unlink)(?!e?d)"


def is_store_read(text: str) -> bool:
    command = re.fullmatch(r"(\w++)(?: [\w :.*/@-]*+)?", text)
    return command is not None and command[1].lower() in known.STORE_READS


def is_read_statement(text: str) -> bool:
    """Whether a text is one plain read in SQL, Cypher or GraphQL."""
    if re.match(_CYPHER, text):
        return not re.search(_CYPHER_WRITE, text)
    if re.match(_GRAPHQL_QUERY, text):
        return not re.search(r"mutation|subscription|;", text)
    return sql.is_plain_read(text)


def _looks_like_statement(text: str, certainty: Certainty) -> bool:
    if certainty == "statement":
        return True
    search = compiled(_KEYWORD if certainty == "query" else _STATEMENT).search
    # What looks like a comment may be inside a string, so the text is tried both with and without.
    has_comment = "-" in text or "/" in text or "#" in text
    return bool(search(text) or (has_comment and search(compiled(_COMMENT).sub(" ", text))))


def _problem(text: str, certainty: Certainty) -> str | None:
    if "mutation" in text and re.search(_MUTATION, text):
        return "holds a GraphQL mutation"
    if (":" in text or "(" in text or "{" in text or "|" in text or "." in text) and compiled(_STORE_WRITE).search(
        text
    ):
        return "holds a writing stage or command"
    if not _looks_like_statement(text, certainty):
        return None
    return None if is_read_statement(text) or is_store_read(text) else "is not one plain read"


def classify_statement(key: str, text: str, certainty: Certainty) -> Classification | None:
    if problem := _problem(text, certainty):
        return Classification("destructive" if re.search(_DESTROYS, text) else "write", f'"{key}" {problem}')
    return None
