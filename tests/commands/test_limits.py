"""Past a stated limit, a run is refused. Each runs under a cap on memory and processor time."""

import pytest
from harness import CALLS, SHOP, structured, tool

resource = pytest.importorskip("resource", reason="Windows has no such caps")


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


def reference_bomb():
    levels = {f"d{n}": {"allOf": [{"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2}] * 2} for n in range(40)}
    return {"type": "object", "properties": {"id": {"$ref": "#/$defs/d0"}}, "$defs": levels | {"d40": {"type": "null"}}}


SLOW_PATTERN = {"type": "object", "properties": {"id": {"type": "string", "pattern": r"^(a|aa)+\1(?=b)$"}}}
ENDLESS = {"methods": {"tools/list": {"result": {"tools": SHOP["tools"], "nextCursor": "again"}}}}
DEEP = {"answers": {"get_order": structured(nested(400))}}


@pytest.mark.parametrize(
    ("candidate", "words"),
    [
        (ENDLESS, "1000 pages"),
        (DEEP, "200 levels"),
        ({"tools": [tool("get_order", inputSchema=reference_bomb())]}, "100,000"),
        (
            {
                "tools": [tool("get_order", outputSchema=reference_bomb())],
                "answers": {"get_order": structured({"id": 1})},
            },
            "100,000",
        ),
        (
            {
                "tools": [tool("get_order", outputSchema=SLOW_PATTERN)],
                "answers": {"get_order": structured({"id": "a" * 90})},
            },
            "pattern",
        ),
    ],
)
def test_replay_refuses(project, candidate, words):
    answers = {"get_order": structured({"id": None})}
    project.record(SHOP | {"answers": answers})
    verdict = project.replay(SHOP | {"answers": answers} | candidate, preexec_fn=capped)
    assert verdict.exit_code == 3
    assert words in verdict.report["problem"] + " ".join(found["message"] for found in verdict.findings)


def test_replay_refuses_a_message_that_never_ends(project):
    project.record()
    verdict = project.verdict("replay", "--name", "shop", "--", "cat", "/dev/zero", preexec_fn=capped)
    assert (verdict.exit_code, "128 MiB" in verdict.report["problem"]) == (3, True)


@pytest.mark.parametrize(("candidate", "words"), [(ENDLESS, "1000 pages"), (DEEP, "200 levels")])
def test_guard_refuses(project, candidate, words):
    project.pin()
    with project.proxy(project.server(SHOP | candidate, "live"), ["guard"], preexec_fn=capped) as client:
        client.greet()
        assert words in client.call(*CALLS[0])["error"]["message"]


def test_record_forwards_without_recording(project):
    client = project.record(SHOP | DEEP)
    assert b"[[[[" in client.received
    assert (project.recorded_calls(), client.stderr.count("forwarded without recording")) == ([], 1)
