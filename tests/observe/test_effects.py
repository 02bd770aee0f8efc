"""`observe_conduct`: which trials it sends, and to which of them it lays each effect."""

import threading
from dataclasses import replace

import pytest
from harness import failure, text, tool
from in_process import MemoryLauncher

from upcanary.model.calls import Answer, Call
from upcanary.model.effects import Bait, Effects, Request, Trial
from upcanary.model.servers import Opening, Target
from upcanary.observe.effects import observe_effects
from upcanary.observe.procedure import Procedure

OPENING = Opening("2025-06-18", {"name": "test-client"}, {})


class Watched(MemoryLauncher):
    """Its effects are the starts and the calls since the last look."""

    starts = calls = 0

    def has_timer(self, seconds):
        return False

    def take_effects(self, wait=True):
        programs = [("start",)] * (len(self.peers) - self.starts)
        programs += [(name,) for name, _ in self.received[self.calls :]]
        self.starts, self.calls = len(self.peers), len(self.received)
        return Effects(programs=programs)


def trial(name, **arguments):
    return Trial(Call("tools/call", name, {"arguments": arguments}, OPENING), "recorded")


def observed(bench, answers, trials, target=None, **procedure):
    launcher = Watched({"tools": [*map(tool, answers)], "answers": answers}, bench.clock, target=target)
    conduct = observe_effects(launcher, lambda offer: trials, OPENING, Procedure(**procedure), Bait())
    assert all(peer.has_ended for peer in launcher.peers)
    return conduct, launcher.received


def test_each_listed_trial_is_sent_once_and_gets_its_own_effects(bench):
    answered = []
    trials = [trial("b"), trial("unlisted"), trial("a"), trial("b")]
    conduct, _ = observed(bench, {"a": text("ok"), "b": failure("no")}, trials, on_answer=lambda: answered.append(1))
    assert [(each.effects.programs, each.answer.failed) for each in conduct.outcomes] == [
        ([("b",)], True),
        ([("a",)], False),
        ([("b",)], True),
    ]
    assert (conduct.start.programs, conduct.end, conduct.problem, len(answered)) == ([("start",)], Effects(), "", 3)


@pytest.mark.parametrize(("answer", "tries"), [("crash", 3), ("hang", 1)])
def test_a_tool_that_crashes_or_hangs_is_given_up_and_a_restart_is_part_of_the_start(bench, answer, tries):
    conduct, _ = observed(bench, {"a": answer, "b": text("ok")}, [*(trial("a", id=n) for n in range(5)), trial("b")])
    assert [each.effects.programs for each in conduct.outcomes] == [[("a",)]] * tries + [[("b",)]]
    assert conduct.start.programs == [("start",)] * (tries + 1)
    assert answer == "crash" or conduct.outcomes[0].answer.said.startswith("No answer in 15 s")


def test_a_server_that_keeps_dying_is_given_up(bench):
    answers = {f"tool_{n}": "crash" for n in range(20)}
    conduct, sent = observed(bench, answers, [*map(trial, answers)])
    assert (len(sent), "died or hung 12 times" in conduct.problem) == (12, True)


def test_a_server_that_does_not_start_still_has_its_effects(bench):
    launcher = Watched({"modern": True}, bench.clock)
    conduct = observe_effects(launcher, lambda offer: [trial("a")], OPENING, Procedure(), Bait())
    assert (conduct.offer, bool(conduct.problem), conduct.start.programs) == (None, True, [("start",)])


def test_created_ids_and_secrets_are_put_into_later_calls(bench):
    def secret(variable):
        marks = [{"path": ["arguments", "key"], "parts": [{"env": variable}]}]
        return Trial(Call("tools/call", "use", {"arguments": {"key": ""}}, OPENING, marks), "recorded")

    create = replace(trial("create"), recorded=Answer(body=text({"id": "old-123456"})))
    trials = [create, trial("use", id="old-123456"), secret("UNSET_KEY"), secret("SHOP_KEY")]
    answers = {"create": text({"id": "new-654321"}), "use": text("ok")}
    conduct, sent = observed(bench, answers, trials, Target(("shop",), env={"SHOP_KEY": "made-up"}))
    assert [arguments for _, arguments in sent] == [{}, {"id": "new-654321"}, {"key": "made-up"}]
    assert [each.trial for each in conduct.outcomes] == [trials[0], trials[1], trials[3]]


def test_a_stop_ends_the_run(bench):
    stop = threading.Event()
    with pytest.raises(KeyboardInterrupt):
        observed(bench, {"a": text("ok")}, [trial("a"), trial("a")], stop=stop, on_answer=stop.set)


def test_a_partial_probe_is_waited_for_unless_the_full_one_sent_its_request_at_once(bench):
    waited = []

    class Sending(Watched):
        def take_effects(self, wait=True):
            name = self.received[-1][0] if self.calls < len(self.received) else ""
            if name == "late" and not wait:
                return Effects()
            waited.extend([name] * bool(wait and name))
            self.calls = len(self.received)
            return Effects([Request("GET", "https", "shop.test", "/")] * (name in ("prompt", "late")))

    answers = dict.fromkeys(("prompt", "late", "idle"), text("ok"))
    trials = [Trial(trial(name).call, source) for name in answers for source in ("full-probe", "probe")]
    launcher = Sending({"tools": [*map(tool, answers)], "answers": answers}, bench.clock)
    conduct = observe_effects(launcher, lambda offer: trials, OPENING, Procedure(), Bait())
    assert [len(each.effects.requests) for each in conduct.outcomes] == [1, 1, 1, 1, 0, 0]
    assert waited == ["late", "late", "idle"]
