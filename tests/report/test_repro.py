"""The bug report for a maintainer. Its command is run by a real shell, with an `npx` that prints its arguments."""

import json
import os
import random
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from systems import install_script, needs_sh

from upcanary.judge import rules
from upcanary.model.evidence import Exhibit, ShownCall, Side, Start
from upcanary.model.reports import Report
from upcanary.report.repro import INSPECTOR, repro

pytestmark = needs_sh
AWKWARD = ["'", '"', "$HOME", "`id`", "```", "\\", "\n", " ", "é", "\u200b", "##[x]", "::", "!", "*", "--", "\0", "a=b"]


def report_on(call, folder, target="npx -y shop@2.0.0", error="broken", **start):
    found = rules.CALL_NOW_FAILS.finding(call.name, "it fails")
    report = Report("replay", "shop", target, reference="1.0.0", candidate="2.0.0", findings=(found,))
    exhibit = Exhibit("answer", "answers", Side("old", ["my answer"]), Side("new", [], error=error), call)
    return repro(report, call.name, [found], exhibit, Start(str(folder), **start))


def tool_call(arguments):
    return ShownCall("tools/call", "get_order", arguments, "2025-06-18")


@pytest.fixture
def words_of(tmp_path):
    printer = shlex.join([sys.executable, "-S", "-c", "import json, sys; print(json.dumps(sys.argv[1:]))"])
    install_script(tmp_path / "bin/npx", [f'exec {printer} "$@"'], [])
    (elsewhere := tmp_path / "the maintainer's").mkdir()

    def run(markdown):
        command = markdown.partition("```sh\n")[2].partition("\n```")[0]
        env = {"PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}", "SHOP_KEY": "their key"}
        words = json.loads(subprocess.check_output(["sh", "-c", command], cwd=elsewhere, env=env))
        assert words[:3] == ["-y", INSPECTOR, "--cli"]
        return [word.replace(str(elsewhere.resolve()), "HERE") for word in words[3:]]

    return run


@pytest.mark.parametrize("seed", range(8))
def test_arguments_of_every_type_survive_the_shell(words_of, tmp_path, seed):
    pick = random.Random(seed)
    texts = ["".join(pick.choices(AWKWARD, k=6)) for _ in range(3)]
    arguments = {"a": texts[0], texts[1]: [None, True, -1.5, "007", {"b": texts[2]}], "c": {}, "d": ""}
    words = words_of(report_on(tool_call(arguments), tmp_path))
    assert json.loads(words[words.index("--tool-args-json") + 1]) == arguments


@pytest.mark.parametrize(
    ("call", "target", "start", "expected"),
    [
        (
            ShownCall("prompts/get", "greet", {"who": "a b=c"}, "2025-06-18"),
            "/opt/venv/bin/shop --key '***' -- x",
            {"variables": ["SHOP_KEY"]},
            "--method prompts/get --prompt-name greet --prompt-args 'who=a b=c' -e 'SHOP_KEY=their key' "
            "-- shop --key *** -- x",
        ),
        (
            ShownCall("resources/read", "shop://a?b=1&c", {}, "2026-07-28"),
            "https://shop.test/api",
            {"headers": ["X-Key"]},
            "--protocol-era modern --method resources/read --uri shop://a?b=1&c --header 'X-Key: ***' "
            "--transport http --server-url https://shop.test/api",
        ),
    ],
)
def test_the_command_fits_the_call_and_the_server(words_of, tmp_path, call, target, start, expected):
    assert words_of(report_on(call, tmp_path, target, **start)) == shlex.split(expected)


@pytest.mark.parametrize("name", ["data", "my données"])
def test_it_has_no_path_no_user_name_and_no_answer(words_of, tmp_path, monkeypatch, name):
    monkeypatch.setenv("LOGNAME", "wilhelmina")
    project, outside = tmp_path / "project", tmp_path / "private" / name
    for folder in (project, outside):
        folder.mkdir(parents=True)
    arguments = {"a": f"{outside}/a.txt", "b": f"{project}/b", "route": "/v1/orders", "to": "ann@corp.example.org"}
    error = f"Wilhelmina cannot open '{outside}/a.txt'\n  at file://{Path.home()}/.npm/x/index.js:3"
    markdown = report_on(tool_call(arguments), project, shlex.join(["shop", str(outside)]), error)
    private = (str(tmp_path.parent), "private", "ilhelmina", "ann@", "my answer")
    assert [each for each in private if each in markdown] == []
    *_, given, _, program, folder = words_of(markdown)
    assert json.loads(given) == {"a": "HERE/a.txt", "b": "HERE/b", "route": "/v1/orders", "to": "someone@example.com"}
    assert (program, folder) == ("shop", "HERE")


def test_a_write_is_warned_of_and_loses_its_document(tmp_path):
    call = ShownCall("tools/call", "save", {"text": "my diary " * 50}, "2025-06-18", may_write=True)
    markdown = report_on(call, tmp_path)
    assert ("really sends the write" in markdown, "diary" in markdown) == (True, False)
    assert "Warning" not in report_on(tool_call({}), tmp_path)
