"""Whether a text is one plain SQL read.

The dialect is unknown, so only text that every dialect splits into the same strings, comments and code can pass.
"""

import re

from upcanary.support.words import word_set

_TOKEN = r"""(?xs)
    (?P<blank> \s+ | --(?:[ \t][^\r\n]*+)?(?=\r?\n|\Z) | /\*(?!M?!)(?:(?!/\*|\*/).)*+\*/ )
  | (?P<quoted> (?!'{3}|"{3}) (?: '(?:[^'\\]|\\[^'])*+' | "(?:[^"\\]|\\[^"])*+" | `(?:[\w .]|-(?!-))*+` ) )
  | (?P<code> [^\W\d]\w*+(?!(?<=[qQ])'|\$) | (?>\d+\.?\d*(?:[eE][+-]?\d+)?)(?!\w) | ::
      | [$@:](?!=|[\w:]{0,200}+[\w$(])
      | \[(?=(?:[\w\s,.:*+]|-(?!-)|'[\w ]*+')*+\](?!\]))
      | -(?!-) | /(?![*/]) | [\](),.;*+=<>!|&%^~?] )
  | (?P<unclear> . )
"""
_OPENERS = word_set("select with values table from show describe desc explain")
# Anywhere, since one dialect needs no semicolon between statements.
_WRITES = word_set("""
    insert update delete merge upsert into drop create alter truncate grant revoke deny exec execute call set copy
    attach detach vacuum reindex lock updlock xlock tablockx holdlock nextval shutdown kill backup restore dbcc
    waitfor reconfigure checkpoint commit rollback begin declare use writetext updatetext disable enable receive
    procedure refresh remove optimize setuser revert pragma pragma_optimize
""")
_WRITING_PAIRS = {("for", "share"), ("key", "share"), ("next", "value"), ("plan", "for")}
_BEFORE_PARENTHESIS = word_set("""
    select from where and or not in exists as on join using by having over filter group within values when then else
    case union intersect except all any some distinct between like ilike is limit offset top lateral materialized
    with explain partition row array rollup cube sets interval apply pivot unpivot qualify analyze
""")
# Any other function may be the database's own, and write.
_FUNCTIONS = word_set("""
    count sum avg min max total median mode stddev variance corr every coalesce nullif ifnull isnull nvl if iif iff
    greatest least cast convert try_cast safe_cast extract typeof decode encode abs round floor ceil ceiling trunc
    sign mod pow power sqrt exp ln log log2 log10 sin cos tan pi random rand lower upper lcase ucase length len
    char_length octet_length substr substring trim ltrim rtrim btrim replace concat concat_ws left right lpad rpad
    instr position strpos locate charindex split split_part reverse repeat initcap format printf quote hex chr ascii
    md5 translate starts_with ends_with contains group_concat listagg bool_and bool_or count_if countif sumif uniq
    any_value now date time datetime timestamp timestamptz strftime julianday unixepoch year month day hour minute
    second week quarter dayofweek age getdate curdate dateadd datediff datepart datename timestampdiff from_unixtime
    unix_timestamp make_date row_number rank dense_rank percent_rank cume_dist ntile lag lead first_value last_value
    nth_value grouping unnest generate_series cardinality json row_to_json char varchar nvarchar character varying
    numeric decimal float version database schema user current_database current_schema current_setting current_user
    current_date current_timestamp sqlite_version pg_size_pretty pg_database_size pg_relation_size pg_table_size
    pg_total_relation_size pg_indexes_size pg_typeof format_type obj_description col_description plainto_tsquery
    pragma_table_info pragma_index_list pragma_foreign_key_list
""")
_FUNCTION_FAMILIES = (
    *("json_", "jsonb_", "array_", "string_", "regexp_", "date_", "to_", "ts_", "st_"),
    *("percentile_", "stddev_", "var_", "approx_", "pg_get_"),
)
_PRAGMAS_ON_A_NAME = word_set("table_info table_xinfo index_list index_info index_xinfo foreign_key_list table_list")
_PRAGMAS_ALONE = _PRAGMAS_ON_A_NAME | word_set("""
    database_list user_version schema_version page_count page_size journal_mode foreign_keys encoding compile_options
    integrity_check quick_check foreign_key_check freelist_count
""")


def _code(text: str) -> list[str] | None:
    """The tokens, with `'` for anything quoted. None if dialects could disagree on them."""
    tokens = []
    for token in re.finditer(_TOKEN, text):
        if token.lastgroup == "unclear":
            return None
        if token.lastgroup != "blank":
            tokens.append("'" if token.lastgroup == "quoted" else token[0].lower())
    while tokens[-1:] == [";"]:
        tokens.pop()
    return tokens


def _is_reading_pragma(tokens: list[str]) -> bool:
    match tokens[2:] if tokens[1:2] == ["."] else tokens:
        case [name]:
            return name in _PRAGMAS_ALONE
        case [name, "(", _, ")"]:
            return name in _PRAGMAS_ON_A_NAME
    return False


def _may_precede_parenthesis(before: str, token: str) -> bool:
    if before == ".":  # a function in some schema, whatever it is called
        return False
    if before in ("as", "with", "recursive"):  # names the columns of a table
        return True
    if token in _BEFORE_PARENTHESIS or token in _FUNCTIONS or token.startswith(_FUNCTION_FAMILIES):
        return True
    return token[0] in "()[,:*+-/=<>!|&%^~0123456789"


def is_plain_read(text: str) -> bool:
    tokens = _code(text)
    if not tokens or ";" in tokens:
        return False
    if tokens[0] == "pragma":
        return _is_reading_pragma(tokens[1:])
    if tokens[:2] == ["show", "create"]:
        del tokens[1]
    if next((token for token in tokens if token != "("), "") not in _OPENERS:
        return False
    return _WRITES.isdisjoint(tokens) and not any(
        (token, after) in _WRITING_PAIRS or (after == "(" and not _may_precede_parenthesis(before, token))
        for before, token, after in zip(["", *tokens], tokens, tokens[1:], strict=False)
    )
