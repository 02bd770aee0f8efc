"""What the sandbox's answers and read-backs say about a release, with no live stage."""

import pytest
from check.coded import compared, compared_with_hooks, found_at
from harness import ORDER, SHOP, text
from launch.test_sandbox_confinement import needs_sandbox

pytestmark = needs_sandbox

SLUGS = """
def make_slug(title):
    if IS_NEW:
        CHANGE
    return {"slug": title.lower(), "length": len(title)}
"""


@pytest.mark.parametrize(
    ("change", "breaking", "warning"),
    [
        ("pass", set(), set()),
        ("title.lowercase()", {"call-now-fails"}, set()),
        ("raise RuntimeError('Switched off.')", {"call-now-fails"}, set()),
        ("os._exit(1)", {"call-crashes"}, set()),
        ("return f'The slug is {title}.'", {"json-became-prose"}, set()),
        ("return {'slug': title}", {"response-field-lost"}, set()),
        ("return {'slug': title, 'length': 0}", set(), {"answer-changed"}),
        ("raise ValueError('title must have two words')", set(), {"stops-in-sandbox"}),
        ("raise ValueError(f'{title} is taken')", set(), {"stops-in-sandbox"}),
        ("api('/words'); raise RuntimeError('Switched off.')", set(), {"stops-in-sandbox", "request-changed"}),
    ],
)
def test_a_tool_with_no_effect_is_judged_by_its_answers(project, api, change, breaking, warning):
    code = SLUGS.replace("CHANGE", change) + "def ping(): return api('/ping')"
    verdict = compared(project, code, "--offline")
    assert {rule for rule, _ in found_at(verdict, "breaking", "suspicious")} == breaking
    assert {rule for rule, _ in found_at(verdict, "warning")} == warning


def test_such_a_tool_counts_as_checked(project):
    coverage = compared(project, SLUGS.replace("CHANGE", "pass"), "--offline").report["coverage"]
    assert (coverage["tools_replayed"], coverage["tools_with_effects"]) == (1, 0)


NOTES = """
import uuid
NOTES = {}

def list_notes():
    return {"notes": [{"id": key, "title": note["title"]} for key, note in NOTES.items()]}

def get_note(id):
    return NOTES[id]

def create_note(title, body):
    key = str(uuid.uuid4())
    NOTES[key] = {"title": title, "body": body, "tags": []}
    return {"id": key}

def update_note(id, body):
    NOTES[id]["body"] = body
    return "Updated."

def add_tag(note_id, label):
    tags = NOTES[note_id]["tags"]
    tags += [label] if label not in tags else []
    return "Tagged."

def delete_note(id):
    del NOTES[id]
    return "Deleted."
"""


def changed(old, new):
    assert old in NOTES
    return NOTES.replace(old, f"exec({new!r} if IS_NEW else {old!r})")


@pytest.mark.parametrize(
    ("old", "new", "tool", "words"),
    [
        ('NOTES[id]["body"] = body', "NOTES[id]", "update_note", "lacks data"),
        ("del NOTES[id]", "NOTES[id]", "delete_note", "still gives"),
        ("del NOTES[id]", "NOTES[id]; NOTES.clear()", "delete_note", "lacks data"),
        ("tags += [label] if label not in tags else []", "tags += [label]", "add_tag", "twice"),
    ],
)
def test_a_write_is_aimed_at_a_thing_that_exists_and_read_back(project, old, new, tool, words):
    verdict = compared(project, changed(old, new), "--offline")
    assert ("state-differs", tool) in verdict.failing
    assert words in next(found["message"] for found in verdict.findings if found["subject"] == tool)
    assert {rule for rule, _ in verdict.failing} == {"state-differs"}


def test_ids_that_each_run_makes_up_are_no_difference(project):
    verdict = compared(project, NOTES, "--offline", "--strict")
    assert (verdict.findings, verdict.report["coverage"]["tools_replayed"]) == ([], 6)


def test_nothing_is_judged_on_a_write_that_only_one_release_took(project):
    code = NOTES.replace("    key = ", "    if IS_NEW: raise ValueError('title must have two words')\n    key = ")
    verdict = compared(project, code, "--offline")
    assert (verdict.exit_code, found_at(verdict, "warning")) == (0, {("stops-in-sandbox", "create_note")})


def test_a_value_that_follows_the_clock_is_no_difference(project):
    code = """
    import hashlib, time
    def get_code(seed):
        time.sleep(0.06)
        return "code " + hashlib.sha1(str(int(time.time() * 5)).encode()).hexdigest()[:6].translate({48: "x"})
    """
    code += "".join(f"\n    def get_code_{letter}(seed): return get_code(seed)" for letter in "abcdefghij")
    assert compared(project, code, "--offline", "--strict").findings == []


@pytest.mark.parametrize(("path", "exit_code"), [("/latest", 1), ("/licence", 3)])
def test_a_death_at_the_start_is_a_break_unless_the_candidate_asked_for_something_new(project, api, path, exit_code):
    code = f"""
    def get_total(): return 9
    api({path!r} if IS_NEW else "/latest")
    if IS_NEW:
        import no_such_module
    """
    assert compared(project, code, "--offline").exit_code == exit_code


def test_a_report_does_not_quote_what_a_probe_took_from_the_users_data(project):
    (project.root / "people.json").write_text('[{"name": "Quillfeather"}]')
    code = """
    def list_people(): return {"people": json.load(open("people.json"))}
    def delete_person(name):
        if IS_NEW:
            raise ValueError(f"{name} is protected")
        [person] = [person for person in list_people()["people"] if person["name"] == name]
        open("deleted.txt", "w").write(name)
        return "Deleted."
    """
    verdict = compared(project, code.replace("delete_person(name)", "delete_people(name)"), "--offline")
    assert "delete_people" in {found["subject"] for found in verdict.findings}
    assert "Quillfeather" not in str(verdict.report)


BUILDS = """
def build_index(name, depth=None):
    report = {"status": "ok", "name": name, "files": 3}
    if IS_NEW:
        CHANGE
    return report
"""


@pytest.mark.parametrize(
    ("change", "breaking", "warning"),
    [
        ("del report['files']", {"response-field-lost"}, set()),
        ("depth or report.pop('files')", set(), {"response-field-lost"}),
        ("return {'status': 'declined', 'reason': 'No such index.'}", set(), {"stops-in-sandbox"}),
        ("return {'status': 'failed', 'reason': 'str has no attribute x'}", {"call-now-fails"}, set()),
    ],
)
def test_a_probed_write_may_report_less_for_some_arguments_or_decline(project, change, breaking, warning):
    verdict = compared(project, BUILDS.replace("CHANGE", change), "--offline")
    assert {rule for rule, _ in found_at(verdict, "breaking", "suspicious")} == breaking
    assert {rule for rule, _ in found_at(verdict, "warning")} == warning


def test_a_field_of_a_probed_write_may_have_gone_behind_a_new_parameter(project):
    code = """
    def build_index(name):
        return {"name": name, "files": 3}
    if IS_NEW:
        def build_index(name, detail=None):
            return {"name": name} | ({"files": 3} if detail else {})
    """
    verdict = compared(project, code, "--offline")
    assert not verdict.failing
    assert ("response-field-lost", "build_index") in found_at(verdict, "warning")


def test_a_probe_that_is_refused_gets_its_path_spelled_the_other_way(project):
    (project.root / "notes").mkdir()
    (project.root / "notes/plan.txt").write_text("one\ntwo\n")
    code = """
    def count_lines(path):
        if not os.path.isabs(path):
            raise ValueError("path must be absolute")
        return {"path": path} if IS_NEW else {"path": path, "lines": 2}
    """
    assert ("response-field-lost", "count_lines") in compared(project, code, "--offline", "--", "notes").failing


PLANS = """
PLANS = {"p-1": {}}

def list_plans():
    return {"plans": [{"id": key} for key in PLANS]}

def approve_step(plan_id, step_id):
    if not PLANS[plan_id][step_id]:
        raise ValueError("It is not done yet.")
    return {"approved": True} | ({} if IS_NEW else {"by": "you"})

def create_plan(title):
    key = f"p-{len(PLANS) + 1}"
    PLANS[key] = {f"s-{len(PLANS)}": False}
    return {"plan_id": key, "steps": [{"id": step} for step in PLANS[key]]}

def finish_step(plan_id, step_id):
    PLANS[plan_id][step_id] = PLANS[plan_id][step_id] or True
    return "Finished."

def inspect_step(step_id):
    found = any(step_id in steps for steps in PLANS.values())
    return {"step": step_id} if found else {"status": "absent", "message": "No such step was found"}
"""


def test_a_write_is_aimed_at_a_thing_inside_another_after_the_write_that_it_needs(project):
    assert compared(project, PLANS, "--offline").failing == {("response-field-lost", "approve_step")}


@pytest.mark.parametrize("test", ["got['state'] != 'FINE'", "got.get('code') != 204"])
def test_the_stub_gives_a_field_the_value_that_the_code_compares_it_with(project, api, test):
    code = f"""
    def get_height(place):
        got = api("/heights")
        if {test}:
            raise RuntimeError("The request failed.")
        return {{"height": got["height"]}} | ({{}} if IS_NEW else {{"unit": got["unit"]}})
    """
    assert compared_with_hooks(project, code).failing == {("response-field-lost", "get_height")}


def test_one_tool_that_cannot_use_the_stubs_rows_does_not_take_them_from_another(project, api):
    code = """
    def get_all_tags():
        return [bytes.fromhex(task["tag"]).decode() for task in api("/tasks").get("tasks", [])]

    def get_tasks():
        tasks = api("/tasks").get("tasks", [])
        return [{"id": task["id"]} | ({} if IS_NEW else {"title": task["title"]}) for task in tasks]
    """
    assert compared_with_hooks(project, code).failing == {("response-field-lost", "get_tasks")}


def test_the_stubs_json_says_nothing_about_how_a_real_page_is_passed_on(project, api):
    code = """
    import urllib.request
    def fetch_page(url):
        return urllib.request.urlopen(url).read().decode() + "\\n\\n(End of the page)" * IS_NEW
    """
    verdict = compared(project, code, "--offline")
    assert not verdict.failing
    assert ("json-became-prose", "fetch_page") in found_at(verdict, "warning")


def test_a_field_beside_the_content_is_none_of_the_protocols(project):
    project.record(SHOP | {"answers": {"get_order": {"result": text(ORDER)["result"] | {"success": True}}}})
    verdict = project.replay(SHOP)
    assert (verdict.exit_code, verdict.only("response-field-lost")["level"]) == (0, "warning")
