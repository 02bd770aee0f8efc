import pytest
from harness import ORDER, SHOP, failure, text

from upcanary.store.settings import TEMPLATE, read_settings
from upcanary.support.errors import UsageError


def answering(order):
    return SHOP | {"answers": {"get_order": text(order)}}


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ("[rulez]", "Did you mean 'rules'?"),
        ('[rules]\ntool-remved = "note"', "Did you mean 'tool-removed'?"),
        ('[rules]\ntool-removed = "warn"', "Did you mean 'warning'?"),
        ('[servers.shop.clases]\na = "read"', "Did you mean 'classes'?"),
        ('[servers.shop.classes]\na = "reed"', "Did you mean 'read'?"),
        ('[servers.Shop.classes]\na = "write"', "letter case matters"),
        ('[servers.shop]\ntext_is_value = "a"', "must be a list"),
        ("[redact]\npatterns = ['(']", "not a regular expression"),
        ('[[accept]]\nrule = "tool-added"', "the reason is missing"),
        ('[accept]\nrule = "tool-added"', "[[accept]]"),
        ("\n\nformat = ", "line 3"),
        ("format = 2", "Upgrade upcanary"),
    ],
)
def test_a_mistake_names_its_cause(project, toml, words):
    project.settings(toml + "\n")
    with pytest.raises(UsageError, match=r"config\.toml") as caught:
        read_settings(project.store, "shop")
    assert words in str(caught.value)


def test_settings_as_people_type_and_save_them(project):
    (project.store / "config.toml").write_bytes(b'\xef\xbb\xbf# ours\r\n\r\n[Rules]\r\nTool_Added = "NOTE"\r\n')
    assert read_settings(project.store, "shop").levels == {"tool-added": "note"}


def test_the_template_is_valid_with_its_examples_switched_on(project):
    project.settings(TEMPLATE.replace("\n# ", "\n"))
    assert read_settings(project.store, "NAME").classes == {"run_report": "read"}


def test_accepting_one_change_does_not_accept_a_later_one(project):
    own = b'\xef\xbb\xbf# keep me\r\n[rules]\r\ntool-added = "note"  # and me'
    (project.store / "config.toml").write_bytes(own)
    project.record()
    retyped = answering(ORDER | {"total": "9.50"})
    assert project.replay(retyped).exit_code == 1
    assert project.run("accept", "--name", "shop", "--yes").returncode == 2
    project.succeed("accept", "--name", "shop", "--reason", 'We parse "it" now.', "--yes")
    assert (project.store / "config.toml").read_bytes().startswith(own)

    verdict = project.replay(retyped, "--strict")
    assert (verdict.exit_code, verdict.only("response-field-retyped")["accepted"]) == (0, 'We parse "it" now.')
    assert project.replay(answering(ORDER | {"total": {"cents": 950}})).exit_code == 1


def test_an_error_accepted_from_a_ci_report_covers_any_call_and_no_other_error(project):
    project.record()
    one = SHOP | {"answers": SHOP["answers"] | {'get_order {"id": 1}': failure("no")}}
    project.run("replay", "--name", "shop", "--output", "ci.json", "--", *project.server(one, "new"))
    project.replay()
    project.succeed(
        "accept", "--name", "shop", "--from", "ci.json", "--rule", "call-now-fails", "--reason", "ok", "--yes"
    )
    assert project.replay(one).exit_code == 0
    assert project.replay(SHOP | {"answers": {"get_order": failure("no")}}).exit_code == 0
    assert project.replay(SHOP | {"answers": {"get_order": failure("the archive is off")}}).exit_code == 1


def test_an_entry_written_by_hand_matches_with_wildcards(project):
    project.record()
    project.settings(
        '[[accept]]\nserver = "Shop"\nrule = "response-field-lost"\n'
        'subject = "get_*"\npath = "content[0].*.total"\nreason = "x"'
    )
    verdict = project.replay(answering({"lines": ORDER["lines"]}))
    assert [(found["path"], found["level"]) for found in verdict.findings] == [
        ("content[0].text.id", "breaking"),
        ("content[0].text.total", "note"),
    ]
