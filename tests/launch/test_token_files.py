import json

import pytest

from upcanary.launch.token_files import with_renewed_tokens

LOGIN = {"user": "ann", "access_token": "a1", "refreshToken": "r1", "expires_at": 1, "sync_token": "s1", "version": 1}
RENEWED = {"access_token": "a2"}


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        (RENEWED, RENEWED),
        (both := {"access_token": "a2", "refreshToken": "r2", "expires_at": 2.5}, both),
        (more := {"access_token": "a2", "id_token": "i1", "expires_in": 60}, more),
        ({}, {}),
        ({"expires_at": 2}, {}),
        ({"access_token": ""}, {}),
        ({"access_token": None}, {}),
        ({"sync_token": "s2"}, {}),
        ({"use_token": True}, {}),
        ({"copy_of_token": "a1"}, {}),
        ({"sessions": {"first": {"token": "t1"}}}, {}),
        (RENEWED | {"version": 2}, RENEWED),
        (RENEWED | {"scope": "all"}, RENEWED),
        (RENEWED | {"expires_at": "tomorrow"}, RENEWED),
    ],
)
def test_only_tokens_and_their_expiry_are_kept(change, kept):
    before, after = (json.dumps({"accounts": [login]}).encode() for login in (LOGIN, LOGIN | change))
    assert json.loads(with_renewed_tokens(before, after)) == {"accounts": [LOGIN | kept]}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (
            '\ufeff{\n\t"token": "a",\n\t"é": 1.50\n}\n',
            '{"\\u00e9": 1.5, "token": "b", "expiry": 9, "scope": "all"}',
            '\ufeff{\n\t"token": "b",\n\t"expiry": 9,\n\t"é": 1.50\n}\n',
        ),
        ('{"refresh_token": "a"}', '{"v": 2, "auth": {"refreshToken": "b"}}', '{"refresh_token": "b"}'),
        ('{"token": "a", "refresh": null}', '{"token": "b", "refresh": "c"}', '{"token": "b", "refresh": "c"}'),
        (
            '[{"id": 1, "token": "a"}, {"id": 2, "token": "b"}]',
            '[{"id": 2, "token": "c"}, {"id": 1, "token": "a"}]',
            '[{"id": 1, "token": "a"}, {"id": 2, "token": "c"}]',
        ),
        ("HOST=a\nexport API_TOKEN=x\n", "HOST=b\nexport API_TOKEN='y'\n", "HOST=a\nexport API_TOKEN=y\n"),
        ("# mine\r\nTOKEN=x", "TOKEN=y\nEXPIRES=5\nSCOPE=all\n", "# mine\r\nTOKEN=y\r\nEXPIRES=5"),
        ("[a]\ntoken = w\n[b]\ntoken = x\n", "[b]\ntoken = y\n[a]\ntoken = w\n", "[a]\ntoken = w\n[b]\ntoken = y\n"),
        ('[auth]\ntoken = "a" # mine\n', '[auth]\nv = 2\ntoken = "b"\n', '[auth]\ntoken = "b" # mine\n'),
        (
            "auth:\n  token: a\ncache:\n  ttl: 1\n",
            "auth:\n  expiry: 2\n  scope: all\n  token: b\ncache:\n  ttl: 2\n",
            "auth:\n  token: b\n  expiry: 2\ncache:\n  ttl: 1\n",
        ),
        (
            "users:\n- name: ann\n  token: a\n- name: bob\n  token: b\n",
            "users:\n- name: bob\n  token: c\n",
            "users:\n- name: ann\n  token: a\n- name: bob\n  token: c\n",
        ),
        ('{"token": "a"}', '{"token": "b', '{"token": "a"}'),
        ('TOKEN="a"', 'TOKEN="b', 'TOKEN="a"'),
        ("[" * 5000, "[" * 5001, "[" * 5000),
    ],
    ids=range(13),
)
def test_a_file_keeps_its_format(before, after, expected):
    assert with_renewed_tokens(before.encode(), after.encode()).decode() == expected


def test_a_binary_file_is_left_alone():
    assert with_renewed_tokens(b"\xff", b"\xfe") == b"\xff"
