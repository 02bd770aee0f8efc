import pytest

from upcanary.redaction.personal import without_personal_data


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("no user pat.doe+x@mail.corp.test.", "no user ***."),
        ("GET /users?q=pat%40corp.test failed", "GET /users?q=*** failed"),
        ("Key (mail)=(jörg@büro.test) exists", "Key (mail)=(***) exists"),
        ("card 4111111111111111 declined", "card *** declined"),
        ("card 5500 0000 0000 0004, 3782-822463-10005", "card ***, ***"),
        ('{"n": 378282246310005}', '{"n": ***}'),
        ("to DE89370400440532013000 or GB82 WEST 1234 5698 7654 32.", "to *** or ***."),
        (r"pat\u0040corp.test, pat.o'doe@corp.test, 'pat@corp.test'", "***, ***, '***'"),
        ("+1 202 555 0143 (202) 555-0143", "*** ***"),
        ("SSN 078-05-1120", "SSN ***"),
        ("call +44 20 7946 0958, (202) 555-0143 or 202-555-0143", "call ***, *** or ***"),
        ("{'last_name': 'Doe', 'phone': 2025550143, 'id': 7}", "{'last_name': '***', 'phone': ***, 'id': 7}"),
        (
            "[input_value={'owner': 'pat.doe@corp.t...d': '4111111111111111'}, input_type=dict]",
            "[input_value=***, input_type=dict]",
        ),
        (r"sent:\n4111111111111111", r"sent:\n***"),
    ],
)
def test_personal_data_is_masked(text, shown):
    assert without_personal_data(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "npm error @scope/shop@1.2.3 and shop@latest and shop@2.0.0-beta.rc",
        "git@github.com:a/b.git, logo@2x.png, root@10.0.1.5",
        "at 2026-05-01T10:00:00+02:00, 1714557600000, 1714557600000000",
        "order 4111111111111112 took 0.4111111111111111 s",
        "request 550e8400-e29b-41d4-a716-446655440000 to 192.168.100.200:8080",
        "KeyError: 'email'; unknown column 'first_name'; input_value=None, input_type=NoneType",
        "version 2025.11.25, code AB12CDEFGHIJKLMNOP",
    ],
)
def test_what_explains_an_error_stays(text):
    assert without_personal_data(text) == text
