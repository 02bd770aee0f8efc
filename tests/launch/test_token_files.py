import json

import pytest

from upcanary.launch.token_files import is_rotation

LOGIN = {"user": "ann", "access_token": "a1", "refreshToken": "r1", "expires_at": 1, "sync_token": "s1", "version": 1}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"access_token": "a2"}, True),
        ({"access_token": "a2", "refreshToken": "r2", "expires_at": 2.5}, True),
        ({}, False),
        ({"expires_at": 2}, False),
        ({"access_token": ""}, False),
        ({"access_token": None}, False),
        ({"sync_token": "s2"}, False),
        ({"access_token": "a2", "version": 2}, False),
        ({"access_token": "a2", "version": True}, False),
        ({"access_token": "a2", "scope": "all"}, False),
        ({"access_token": "a2", "expires_at": "tomorrow"}, False),
    ],
)
def test_json(change, expected):
    before, after = (json.dumps({"accounts": [login]}).encode() for login in (LOGIN, LOGIN | change))
    assert is_rotation(before, after) == expected


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (b"HOST=a\nexport API_TOKEN=1\n", b"HOST=a\nexport API_TOKEN='2'\n", True),
        (b"[a]\ntoken = 1\n[b]\ntoken = 2\n", b"[a]\ntoken = 1\n[b]\ntoken = 3\n", True),
        (b"auth:\n  token: a\n  expiry: 1\n", b"auth:\n  token: b\n  expiry: 2\n", True),
        (b"HOST=a\nTOKEN=1\n", b"HOST=b\nTOKEN=2\n", False),
        (b"a note\ntoken: a\n", b"another note\ntoken: b\n", False),
        (b'{"token": "a"}', b'{"token": "b', False),
        (b"\xff", b"\xfe", False),
        (b"[" * 5000, b"[" * 5001, False),
    ],
    ids=range(8),
)
def test_other_formats(before, after, expected):
    assert is_rotation(before, after) == expected
