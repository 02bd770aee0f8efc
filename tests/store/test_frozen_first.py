"""A server changes under one command and version, and is recorded again."""

import pytest
from harness import CALLS, ORDER, SHOP, text

WITHOUT_TOTAL = {"id": 1, "lines": [{"sku": "tea"}]}


def shop(answer):
    return SHOP | {"answers": {"get_order": text(answer)}}


def freeze_then_record(project, frozen, recorded):
    project.record(shop(frozen), CALLS[:1])
    project.succeed("freeze", "--yes")
    project.record(shop(recorded), CALLS[:1])


@pytest.mark.parametrize(
    ("frozen", "recorded", "live", "failing"),
    [
        (ORDER, WITHOUT_TOTAL, WITHOUT_TOTAL, {"response-field-lost"}),
        (ORDER, ORDER | {"total": "9.5"}, ORDER | {"total": "9.5"}, {"response-field-retyped"}),
        (ORDER, "Order 1 costs 9.50", "Order 1 costs 9.50", {"json-became-prose"}),
        (ORDER, ORDER | {"lines": []}, ORDER | {"lines": [{}]}, {"response-field-lost"}),
        (ORDER, ORDER | {"tax": 1}, ORDER, {"response-field-lost"}),
        ({"a": [{"x": 1}], "b": []}, {"a": [], "b": [{"y": 1}]}, {"a": [{"x": 1}], "b": [{}]}, {"response-field-lost"}),
        (ORDER, ORDER | {"total": 3}, ORDER | {"total": 4}, set()),
        (ORDER, ORDER | {"total": None, "lines": []}, ORDER | {"total": None, "lines": []}, set()),
        (ORDER, WITHOUT_TOTAL, ORDER, set()),
    ],
)
def test_a_newer_recording_adds_to_the_suite_and_takes_nothing_away(project, frozen, recorded, live, failing):
    freeze_then_record(project, frozen, recorded)
    assert {rule for rule, _ in project.replay(shop(live), label="old").failing} == failing


def test_freezing_again_takes_the_newer_recording(project):
    freeze_then_record(project, ORDER, WITHOUT_TOTAL)
    project.succeed("freeze", "--yes")
    assert project.replay(shop(WITHOUT_TOTAL), "--strict", label="old").findings == []


@pytest.mark.parametrize("emptier", ["No orders found.", ORDER | {"total": None, "lines": []}])
def test_data_that_has_gone_since_the_freeze_is_no_finding(project, emptier):
    freeze_then_record(project, ORDER, emptier)
    assert project.replay(shop(emptier), "--strict", label="old").findings == []
    assert project.replay(shop(WITHOUT_TOTAL), label="old").exit_code == 1
