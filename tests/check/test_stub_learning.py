"""The stub's learning, with real servers in real sandboxes."""

import json
import re
import shlex
import shutil
import sys

import pytest
from harness import SERVERS
from launch.test_sandbox_confinement import needs_sandbox

import upcanary
from upcanary.check import sandbox_stage
from upcanary.launch.sandbox.stub.shapes import WORD
from upcanary.wire.protocol import texts

pytestmark = needs_sandbox
needs_node = pytest.mark.skipif(not shutil.which("node"), reason="needs Node")


@pytest.fixture
def compare(project, monkeypatch):
    """Returns what the sandbox stage saw of two releases of a server."""
    monkeypatch.chdir(project.root)
    seen, run_sandboxed = [], sandbox_stage.run_sandboxed
    monkeypatch.setattr(sandbox_stage, "run_sandboxed", lambda *given: seen.append(run_sandboxed(*given)) or seen[-1])

    def run(file, old, new):
        program = "node" if file.endswith("js") else sys.executable
        script = shutil.copy(SERVERS / file, project.root)
        upcanary.compare(*(shlex.join([program, script, release]) for release in (old, new)), name="shop", offline=True)
        return seen[-1]

    return run


def answers_of(run):
    answered = (outcome for outcome in run.outcomes if not outcome.answer.failed)
    return {outcome.trial.call.name: json.loads(next(texts(outcome.answer.result))) for outcome in answered}


def are_distinct_words(*values):
    return len(set(values)) == len(values) and all(re.fullmatch(WORD, value) for value in values)


@needs_node
def test_a_node_server_gets_what_it_reads_and_nothing_that_makes_it_fail_or_page(compare):
    seen = compare("learned_api.cjs", "old", "mails")
    old, again, new = map(answers_of, seen.runs)
    assert old == again == new
    order = old["get_order"]
    assert are_distinct_words(order["carrier"], order["first"], *(line.split()[0] for line in order["lines"]))
    assert are_distinct_words(*old["list_orders"], *old["list_shops"], *old["get_raw"].values())
    assert [len(old[name]) for name in ("list_orders", "list_shops", "get_raw")] == [2, 2, 2]
    assert are_distinct_words(old["get_invoice"]["text"])
    assert {found.rule.id for found in seen.effects.findings} == {"request-changed"}


def test_a_python_server_gets_what_either_release_reads_or_validates(compare):
    seen = compare("learned_api.py", "old", "reads-more")
    old, _, new = map(answers_of, seen.runs)
    assert are_distinct_words(*old["get_order"]["lines"], old["get_order"]["carrier"], new["get_order"].pop("colour"))
    assert old == new
    customer = old["get_customer"]
    assert (customer["kind"], len({address["floor"] for address in customer["addresses"]})) == ("firm", 2)
    assert are_distinct_words(customer["nickname"])
    # Both give data now. The write that only the empty answer led to still counts.
    assert {"get_inbox", "get_basket"} <= old.keys()
    assert ("get_inbox" in seen.effects.cut_short, seen.effects.writers) == (False, {"get_basket"})


def test_a_server_that_logs_in_starts_and_the_users_route_wins(compare, project):
    route = '[[servers.shop.stub]]\nurl = "*/inbox"\nbody = { mails = [{ state = "read", subject = "Tea" }] }\n'
    (project.store / "config.toml").write_text(route)
    seen = compare("learned_api.py", "logs-in", "logs-in")
    assert [answers_of(run)["get_inbox"] for run in seen.runs] == [["Tea"]] * 3


def test_a_candidate_cannot_teach_the_old_release_a_host(compare):
    seen = compare("learned_api.py", "old", "hostile")
    assert {request.host for outcome in seen.runs[0].outcomes for request in outcome.effects.requests} == {
        "api.shop.test"
    }
    assert are_distinct_words(answers_of(seen.runs[0])["get_logo"]["alt"])


def test_one_alternative_is_made_up_at_a_time_and_named(compare):
    seen = compare("learned_api.py", "needs-a-key", "needs-a-key")
    assert seen.has_judged
    assert [remark for remark in seen.remarks("shop") if remark.endswith("made up: SHOP_KEY.")]
