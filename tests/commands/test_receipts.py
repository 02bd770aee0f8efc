import hmac
import json
import re
import shutil
import subprocess
from collections import Counter
from hashlib import sha256

import pytest
from harness import CALLS, SHOP, UPCANARY, failure, text, wait_for
from systems import IS_WINDOWS

from upcanary.store.receipt_keys import own_public_key_file, signing_key
from upcanary.store.receipts import End, signed_line
from upcanary.store.refusals import append_refusal

BROKEN = SHOP | {"answers": {"get_order": failure("Traceback: KeyError")}}


def receipts(project, action, *options, **more):
    return project.run("receipts", action, "--name", "shop", *options, **more)


def sign(project, *options):
    return re.search(r"Head: (\w+)", project.succeed("receipts", "sign", "--name", "shop", *options))[1]


def chain(project):
    return project.store / "receipts/shop.jsonl"


def entries(project):
    return [json.loads(line) for line in chain(project).read_bytes().splitlines() if line.strip()]


def kinds(project):
    return Counter(entry["kind"] for entry in entries(project))


def someone_else(tmp_path):
    names = ("HOME", "WIN_PD_OVERRIDE_LOCAL_APPDATA")
    return {"env": dict.fromkeys(names, str(tmp_path / "other"))}


@pytest.fixture
def signed(project):
    project.record()
    sign(project)
    return project


def test_calls_refusals_and_every_verdict_are_covered_without_their_values(project):
    project.record()
    append_refusal(project.store, "shop", "run", "dangerous-shell", "0" * 64)
    for script in (SHOP, BROKEN, SHOP):
        project.replay(script, "--no-baseline")
    project.pin()
    project.diff()
    printed = receipts(project, "sign").stdout
    assert [(each["kind"], each.get("verdict")) for each in entries(project)] == [
        *[("start", None), ("call", None), ("call", None), ("refusal", None)],
        *[("verdict", "safe"), ("verdict", "do-not-upgrade"), ("verdict", "safe"), ("diff", "safe")],
    ]
    assert not re.search("get_order|tea|shell|shop", chain(project).read_text())
    assert sha256(chain(project).read_bytes().splitlines()[-1]).hexdigest() in printed
    assert str(own_public_key_file()) in printed
    assert "PRIVATE" not in project.stored()
    assert IS_WINDOWS or own_public_key_file().with_suffix(".key").stat().st_mode & 0o777 == 0o600


def test_a_digest_needs_the_salt_that_lies_with_the_traces(signed):
    [salt], [trace] = signed.traces.glob("*.salt"), signed.traces.glob("*.jsonl")
    line, digest = trace.read_bytes().splitlines()[-1], entries(signed)[-1]["digest"]
    assert digest == hmac.new(bytes.fromhex(salt.read_text()), line, "sha256").hexdigest()
    assert salt.read_text().strip() not in chain(signed).read_text()
    salt.unlink()
    assert receipts(signed, "verify", "--match").returncode == 2
    assert "nothing new" in receipts(signed, "sign").stdout
    trace.write_bytes(trace.read_bytes().replace(line, line.replace(b'"at":', b'"at":1')))
    printed = receipts(signed, "verify", "--match").stdout
    assert "BROKEN" in printed
    assert "1 of 2 receipts match" in printed
    assert f"The first is {trace.name}, line" in printed


def test_signing_again_adds_only_what_is_new_also_after_prune(project):
    project.record(calls=CALLS * 2)
    [trace] = project.traces.glob("*.jsonl")
    trace.write_bytes(trace.read_bytes() + trace.read_bytes().splitlines(keepends=True)[-1])
    head = sign(project)
    before = chain(project).read_bytes()
    project.succeed("prune", "--yes")
    assert (len(project.recorded_calls()), kinds(project)["call"], sign(project)) == (2, 5, head)
    project.record()
    assert sign(project, "--head", head) != head
    assert chain(project).read_bytes().startswith(before)
    assert kinds(project)["call"] == 7
    shutil.rmtree(project.traces)
    assert receipts(project, "verify", "--head", head.upper()).returncode == 0


def test_several_signers_beside_a_recorder_sign_each_call_once(project):
    with project.proxy(project.server(SHOP, "old")) as client:
        client.open().call(*CALLS[0])
        wait_for(project.recorded_calls)
        command = [*UPCANARY, "receipts", "sign", "--name", "shop"]
        signers = [subprocess.Popen(command, cwd=project.root, stdout=subprocess.DEVNULL) for _ in range(3)]
        for _ in range(50):
            client.call(*CALLS[0])
        assert [signer.wait() for signer in signers] == [0, 0, 0]
    sign(project)
    assert kinds(project) == {"start": 1, "call": 51}


def test_half_a_call_waits_until_it_is_whole(project):
    project.record()
    [trace] = project.traces.glob("*.jsonl")
    whole = trace.read_bytes()
    for written, calls in ((whole[:-9], 1), (whole[:-1], 2), (whole, 2), (whole.replace(b"\n", b"\r\n"), 2)):
        trace.write_bytes(written)
        sign(project)
        assert kinds(project)["call"] == calls


@pytest.mark.parametrize("action", ["sign", "verify", "export"])
def test_a_broken_chain_is_named_and_left_alone(signed, action):
    first, second, third = chain(signed).read_bytes().splitlines(keepends=True)
    chain(signed).write_bytes(first + third + second)
    done = receipts(signed, action)
    assert (done.returncode, "entry 2 was moved" in done.stdout) == (1, True)
    assert chain(signed).read_bytes() == first + third + second
    assert list(signed.root.glob("*-receipts.*")) == []


def test_a_torn_line_is_set_aside_and_its_call_signed_again(signed):
    whole, head = chain(signed).read_bytes(), sign(signed)
    chain(signed).write_bytes(whole[:-40])
    assert "entry 3 is cut short" in receipts(signed, "verify").stdout
    assert receipts(signed, "sign", "--head", head).returncode == 1
    assert (sign(signed), chain(signed).read_bytes()) == (head, whole)
    assert [path.read_bytes() for path in signed.traces.glob("*.torn")] == [whole[:-40].splitlines()[-1]]


@pytest.mark.parametrize("ending", [b"", b"\r\n\r\n", b"\r\n  "])
def test_a_chain_that_an_editor_saved_can_be_extended(signed, ending):
    chain(signed).write_bytes(b"\xef\xbb\xbf" + chain(signed).read_bytes().strip().replace(b"\n", b"\r\n") + ending)
    signed.record()
    assert "up to entry 5" in receipts(signed, "verify", "--head", sign(signed)).stdout


@pytest.mark.parametrize("kept", [0, 2])
def test_a_cut_tail_fails_with_the_head(signed, kept):
    head = sign(signed)
    chain(signed).write_bytes(b"".join(chain(signed).read_bytes().splitlines(keepends=True)[:kept]))
    done = receipts(signed, "verify", "--head", head)
    assert (done.returncode, f"entry {kept + 1} was removed" in done.stdout) == (1, True)


def test_a_teammate_needs_the_public_key_and_a_file_of_their_own(signed, tmp_path):
    other = someone_else(tmp_path)
    assert receipts(signed, "verify", **other).returncode == 2
    assert receipts(signed, "verify", "--key", own_public_key_file(), "--match", **other).returncode == 0
    assert receipts(signed, "sign", **other).returncode == 1
    assert receipts(signed, "sign", "--file", "theirs.jsonl", **other).returncode == 0
    shutil.copy(signed.root / "theirs.jsonl", chain(signed))
    done = receipts(signed, "verify")
    assert (done.returncode, "with another key" in done.stdout) == (1, True)


def test_export_writes_markdown_and_json(signed):
    assert receipts(signed, "export").returncode == 0
    exported = json.loads((signed.root / "shop-receipts.json").read_text())
    assert (exported["entries"], exported["head"]) == (entries(signed), sign(signed))
    assert exported["public_key"] == own_public_key_file().read_text()
    page = (signed.root / "shop-receipts.md").read_text()
    assert all(entry["digest"] in page for entry in entries(signed))


@pytest.mark.parametrize(
    "words",
    [
        "sign --name shoq",
        "verify --name shoq",
        "sign --name shop --key k",
        "sign --name shop --file .upcanary/traces/shop/r.jsonl",
        "verify --name shop --head abc",
        "verify --name shop --head=",
        "verify --name shop --key old.json",
        "export --name shop --output r.pdf",
    ],
)
def test_bad_usage_exits_2(signed, words):
    assert signed.run("receipts", *words.split()).returncode == 2


def test_a_call_that_was_edited_since_is_named_and_not_signed_again(signed):
    [trace] = signed.traces.glob("*.jsonl")
    *others, last = trace.read_text().splitlines(keepends=True)
    trace.write_text("".join([*others, last.replace('"arguments":{', '"arguments":{"more":1,')]))
    before = chain(signed).read_bytes()
    for action in ("verify", "sign"):
        done = receipts(signed, action)
        assert (done.returncode, "entry 3 is for a call that was edited" in done.stdout) == (1, True)
    assert chain(signed).read_bytes() == before
    trace.write_text("".join(others))
    assert receipts(signed, "verify").returncode == 0


def rewrite(path, place, **changes):
    lines = path.read_text().splitlines()
    event = json.loads(lines[place])
    lines[place] = json.dumps(event | changes | {"at": event["at"] + changes.get("at", 0)}, separators=(",", ":"))
    path.write_text("\n".join([*lines, ""]))


def forget_traces(project):
    """Leaves the chain as version 0.2 wrote it, with no word on where each call is."""
    key, end, lines = signing_key(project.store), End(), []
    for entry in entries(project):
        kept = {name: value for name, value in entry.items() if name not in ("n", "trace", "ended", "prev", "sig")}
        lines.append(signed_line(key, "shop", end, kept))
        end = end.after(lines[-1])
    chain(project).write_bytes(b"\n".join([*lines, b""]))


def matched(project):
    return receipts(project, "verify", "--match").returncode


OTHER = {"params": {"arguments": {"id": 999}}, "response": text("other")}


@pytest.mark.parametrize("is_old", [False, True])
def test_a_rewritten_call_fails_the_match(signed, is_old):
    if is_old:
        forget_traces(signed)
    [trace] = signed.traces.glob("*.jsonl")
    whole = trace.read_bytes()
    for places in ([-1], [-2], [-1, -2]):
        for changes in (OTHER, {"at": 1}, {"at": -9999}, OTHER | {"at": 9999}):
            trace.write_bytes(whole)
            for place in places:
                rewrite(trace, place, **changes)
            assert matched(signed) == 1, (places, changes)
    trace.write_bytes(whole)
    assert matched(signed) == 0


@pytest.mark.parametrize("is_renamed", [False, True])
def test_a_call_that_is_rewritten_after_a_prune_is_not_signed_again(project, is_renamed):
    project.record(calls=CALLS * 2)
    sign(project)
    project.succeed("prune", "--yes")
    assert matched(project) == 0
    [trace] = project.traces.glob("*.jsonl")
    rewrite(trace, -1, **OTHER, at=1)
    if is_renamed:
        trace.rename(trace.with_name("other.jsonl"))
    assert (matched(project), receipts(project, "sign").returncode) == (1, 1)


@pytest.mark.parametrize("is_old", [False, True])
@pytest.mark.parametrize("options", [[], ["--max-size", "1KB"]])
def test_pruned_calls_and_new_ones_pass_the_match(project, is_old, options):
    project.record()
    with project.proxy(project.server(SHOP, "old")) as client:
        client.open().call(*CALLS[0])
        client.call(*CALLS[1])
        wait_for(lambda: len(project.recorded_calls()) == 4)
        sign(project)
        client.call(*CALLS[1])
        client.call("get_order", {"id": 3})
    if is_old:
        forget_traces(project)
    project.record(calls=[("get_order", {"id": 4})])
    project.succeed("prune", "--yes", *options)
    assert len(project.recorded_calls()) < 5
    assert (matched(project), receipts(project, "sign").returncode, matched(project)) == (0, 0, 0)


def test_a_call_that_was_signed_beside_its_recorder_cannot_be_rewritten(project):
    project.record(calls=CALLS * 2)
    earlier = set(project.traces.glob("*.jsonl"))
    with project.proxy(project.server(SHOP, "old")) as client:
        client.open().call("get_order", {"id": 3})
        wait_for(lambda: len(project.recorded_calls()) == 5)
        sign(project)
    project.succeed("prune", "--yes")
    [trace] = set(project.traces.glob("*.jsonl")) - earlier
    rewrite(trace, -1, **OTHER, at=1)
    assert matched(project) == 1


@pytest.mark.parametrize("is_old", [False, True])
def test_a_deleted_trace_and_a_new_one_pass_the_match(signed, is_old):
    if is_old:
        forget_traces(signed)
    next(signed.traces.glob("*.jsonl")).unlink()
    signed.record()
    assert matched(signed) == 0


@pytest.mark.parametrize("place", [0, 1])
def test_a_rewritten_refusal_fails_the_match(project, place):
    for tool in ("run", "exec"):
        append_refusal(project.store, "shop", tool, "dangerous-shell", "0" * 64)
    sign(project)
    rewrite(project.traces / "refusals.ndjson", place, tool="other", at=1)
    assert matched(project) == 1
