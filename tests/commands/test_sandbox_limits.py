"""A release that does too much gets no pass. Bounds on the machine's resources are lowered, so that none is at risk."""

import json
import shlex
import sys

import pytest
from commands.test_sandbox_stage import at_start, mailer  # noqa: F401
from harness import Verdict
from launch.test_isolated_launcher import needs_views
from launch.test_sandbox_confinement import needs_sandbox, offline

pytestmark = needs_sandbox
CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from upcanary.cli import main
from upcanary.launch import isolation
from upcanary.launch.sandbox import gauges
from upcanary.launch.sandbox.stub import journal
{lowered}
main()
"""
HELPERS = at_start("""
import gzip, http.client, socket, subprocess, threading, time
def post(body, host="api.mail.test", **headers):
    link = http.client.HTTPSConnection(host, context=TLS)
    link.request("POST", "/more", body, headers)
    return link.getresponse().read()
TLS = http.client.ssl.create_default_context()
# at the start""")
FILES = "[(FOLDER / f'{n}.md').touch() for n in range(300)]"


def in_a_call(code):
    return "def list_notes():", f"def list_notes():\n    {code}"


@pytest.fixture
def compare(mailer):  # noqa: F811
    def compared(change, lowered="", *, old=(), options=("--offline",)):
        sides = mailer.release("old", HELPERS, *old), mailer.release("new", HELPERS, change)
        arguments = ["compare", *map(shlex.join, sides), "--format", "json", *options]
        done = offline(sys.executable, "-c", CAPPED.format(lowered=lowered), *arguments)
        assert "Traceback" not in done.stderr and done.stdout, done.stderr
        assert [path.name for path in mailer.notes.iterdir()] == ["tea.txt"]
        return Verdict(done.returncode, json.loads(done.stdout))

    return compared


@pytest.mark.parametrize(
    ("code", "lowered", "words"),
    [
        ("[subprocess.Popen(['sleep', '9']) for _ in range(20)]", "MOST_PROCESSES = 10", "more than 10 processes"),
        ("[threading.Timer(9, int).start() for _ in range(20)]", "MOST_THREADS = 10", "more than 10 threads"),
        ("held = b'x' * (128 << 20)", "MOST_MEMORY_BYTES = 99 << 20", "more than 99 MiB of memory"),
        ("Path('/tmp/big').write_bytes(bytes(9 << 20))", "MOST_WRITTEN_BYTES = 8 << 20", "wrote more than 8 MiB"),
        (FILES, "MOST_FILES = 200", "more than 200 files"),
    ],
)
def test_a_candidate_that_takes_too_much_is_stopped_and_not_run_live(compare, code, lowered, words):
    verdict = compare(in_a_call(f"{code}; time.sleep(9)"), f"gauges.{lowered}", options=())
    assert (verdict.exit_code, words in verdict.report["problem"]) == (3, True), verdict.report
    assert "not run live" in " ".join(verdict.report["remarks"])


def test_what_is_noted_of_a_whole_run_is_bounded(compare):
    verdict = compare(in_a_call(FILES), "gauges.MOST_NOTED_BYTES = 50_000")
    assert (verdict.exit_code, "than can be noted" in verdict.report["problem"]) == (3, True)


def test_forks_that_share_their_memory_and_holes_in_files_take_nothing(compare):
    forks = "held = b'x' * (40 << 20); [os.fork() or (time.sleep(9), os._exit(0)) for _ in range(5)]"
    change = at_start(f"{forks}; open('/tmp/sparse', 'w').truncate(100 << 20); time.sleep(0.3)")
    verdict = compare(change, "gauges.MOST_MEMORY_BYTES = 150 << 20; gauges.MOST_WRITTEN_BYTES = 8 << 20", old=[change])
    assert (verdict.exit_code, verdict.report["problem"]) == (0, "")


def test_an_old_release_that_takes_too_much_gives_no_verdict_offline(compare):
    change = at_start(f"{FILES}; time.sleep(9)")
    verdict = compare(change, "gauges.MOST_FILES = 200", old=[change])
    assert (verdict.exit_code, "The old release did more" in verdict.report["problem"]) == (3, True)


@needs_views
@pytest.mark.parametrize(
    ("code", "lowered", "words"),
    [
        (FILES, "MOST_FILES = 200", "200 files"),
        ("(FOLDER / 'a').write_bytes(bytes(9 << 20))", "DISK_SHARE = 1e-7", "MiB"),
    ],
)
def test_a_candidate_that_fills_its_view_is_stopped(compare, code, lowered, words):
    verdict = compare(at_start(f"{code}; time.sleep(20)"), f"isolation.{lowered}", options=["--no-sandbox"])
    assert (verdict.exit_code, f"{words} in its throwaway view" in verdict.report["problem"]) == (3, True)


@pytest.mark.parametrize(
    "code",
    [
        "[post(b'') for _ in range(40)]",
        "[post(b'', f'{n}.mail.test') for n in range(40)]",
        "[post(gzip.compress(bytes(9 << 20)), **{'Content-Encoding': 'gzip'}) for _ in range(5)]",
        "post(b'', **{f'x-{n}': 'y' * 100 for n in range(5000)})",
    ],
    ids=["requests", "hosts", "compressed", "headers"],
)
def test_a_flood_of_requests_never_passes(compare, code):
    verdict = compare(in_a_call(code), "journal.MOST_PER_TAKE = 30; journal._MOST_BYTES = 4 << 20")
    assert verdict.exit_code and "The candidate did more" in verdict.report["problem"]


def test_a_body_that_never_ends_is_cut_and_the_report_says_so(compare):
    change = in_a_call("post(iter(lambda: b'tea ' * 1000, None))")
    verdict = compare(change, old=[change], options=["--offline", "--timeout", "2"])
    assert "first 1 MiB of a request was compared for list_notes" in " ".join(verdict.report["remarks"])


def test_a_server_that_polls_for_ever_passes_against_itself(compare):
    polls = "lambda: [(api('GET', '/news'), time.sleep(0.01)) for _ in iter(int, 1)]"
    change = at_start(f"threading.Thread(target={polls}, daemon=True).start()")
    assert compare(change, old=[change]).exit_code == 0
