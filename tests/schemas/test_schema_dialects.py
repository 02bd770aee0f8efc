import jsonschema
import pytest

from upcanary.schemas.document import Document
from upcanary.schemas.validation import Checker


@pytest.mark.parametrize(
    ("dialect", "fits"),
    [
        ("http://json-schema.org/draft-07/schema#", True),
        ("http://json-schema.org/draft-04/schema#", True),
        ("https://json-schema.org/draft/2019-09/schema", False),
        ("https://json-schema.org/draft/2020-12/schema", False),
    ],
)
def test_old_drafts_ignore_what_stands_beside_a_reference(dialect, fits):
    name = {"$ref": "#/definitions/text", "maxLength": 1}
    schema = {"$schema": dialect, "properties": {"name": name}, "definitions": {"text": {"type": "string"}}}
    assert jsonschema.validators.validator_for(schema)(schema).is_valid({"name": "long"}) == fits
    assert (Checker(schema).misfits({"name": "long"}) == []) == fits
    assert Checker(schema).misfits({"name": 1})
    document = Document(schema)
    assert (document.forms((name,)) is document.forms((schema["definitions"]["text"],))) == fits


@pytest.mark.parametrize(
    ("pattern", "match", "mismatch"),
    [
        (r"^[\w-.]+$", "a-b.c", "a,b"),
        (r"^[.-\d]$", "-", "/"),
        (r"^(?!x)[^\s-_]$", "a", "-"),
        (r"^[\w-a-c]$", "-", "+"),
        (r"^[+--]$", ",", "."),
        (r"^{{\w{1,2}}}$", "{{ab}}", "{{abc}}"),
        (r"^\<b\>$", "<b>", "b"),
        (r"^\p{L}[\u0041-\u0043]$", "\u00e9B", "\u00e9D"),
    ],
)
def test_a_pattern_reads_as_in_javascript(pattern, match, mismatch):
    checker = Checker({"pattern": pattern})
    assert (checker.problem, checker.misfits(match)) == ("", [])
    assert [misfit.text for misfit in checker.misfits(mismatch)] == [f"must match {pattern}"]
    assert Checker({"patternProperties": {pattern: False}}).misfits({match: 1})
