from upcanary.store import layout
from upcanary.store.refusals import append_refusal, read_refusals


def test_refusals_come_back_in_order_past_a_cut_line_and_are_no_trace(tmp_path):
    assert list(read_refusals(tmp_path, "shop")) == []
    append_refusal(tmp_path, "shop", "run", "dangerous-shell", "a" * 64)
    [log] = layout.traces_folder(tmp_path, "shop").iterdir()
    log.write_bytes(log.read_bytes() + b'\r\n{"at":1}\n{"format":1,"at":17')
    append_refusal(tmp_path, "shop", "send", "credentials", "b" * 64)
    assert [(each["tool"], each["rule"], each["call"]) for each in read_refusals(tmp_path, "shop")] == [
        ("run", "dangerous-shell", "a" * 64),
        ("send", "credentials", "b" * 64),
    ]
    assert layout.stored_names(tmp_path) == []
