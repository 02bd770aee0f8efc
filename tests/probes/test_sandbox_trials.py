"""The probes that the sandbox sends."""

from upcanary.classify.calls import Classes
from upcanary.model.effects import SAMPLE_FILE
from upcanary.model.runs import Offer
from upcanary.model.servers import Contract, Opening
from upcanary.probes.files import Files
from upcanary.probes.trials import Trials


def probes(name, required, optional=(), roots=()):
    schema = {"properties": {key: {"type": "string"} for key in (*required, *optional)}, "required": required}
    offer = Offer(Opening("2025-06-18", {}, {}), Contract(listings={"tools": [{"name": name, "inputSchema": schema}]}))
    trials = Trials(offer, Files(list(roots), are_named=True), {}, Classes(offer.contract.named("tools"), {}))
    return [each.call.arguments for each in trials.probes(())]


def test_an_upload_gets_a_file_that_is_there(tmp_path):
    assert probes("upload_attachment", ["file_path"])[0] == {"file_path": SAMPLE_FILE}
    (file := tmp_path / "notes.txt").write_text("Notes")
    assert probes("upload_attachment", ["file_path"], roots=[tmp_path])[0] == {"file_path": str(file)}


def test_a_download_does_not():
    assert probes("download_attachment", ["file_path"])[0] != {"file_path": SAMPLE_FILE}


def test_one_probe_has_all_but_the_optional_places():
    sent = probes("get_issue", [], ["team", "issue_id", "issue_url", "output_path"])
    assert {"team", "issue_id"} in map(set, sent)
