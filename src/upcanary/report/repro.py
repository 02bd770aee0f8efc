"""A bug report for a server's maintainer, in Markdown. Of the user's data it has only one call's arguments."""

import json
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from upcanary import __version__
from upcanary.install.naming import spec_in, words_of_target
from upcanary.judge.answers.messages import without_borrowed
from upcanary.model.evidence import Exhibit, ShownCall, Side, Start
from upcanary.model.reports import Finding, Report
from upcanary.redaction.personal import without_personal_data
from upcanary.redaction.redactor import MASK
from upcanary.report import wording
from upcanary.report.anonymous import Anonymiser
from upcanary.report.markdown import span
from upcanary.support import codec
from upcanary.support.display import clip, visible
from upcanary.support.json_values import strings
from upcanary.wire.protocol import MODERN_REVISION, is_modern

# Version 1 has no --tool-args-json, and guesses the type of each argument.
INSPECTOR = "@modelcontextprotocol/inspector@2.19.0"
_LONGEST_WRITTEN_TEXT = 200
_MOST_FINDINGS = 5
_QUOTE_WIDTH = 1500
_LISTINGS = {"prompt": "prompts/list", "resource": "resources/list", "resource template": "resources/templates/list"}
_NO_CALL = "No one call shows it. This starts the server and lists its definitions:"
_SENDS_THE_WRITE = (
    "> **Warning:** this command really sends the write. It does not run in a sandbox, so use a test account and a "
    "copy of any files."
)
_RUNS_THE_RELEASE = (
    "> **Warning:** this release looks suspicious, and the command runs it with your network and your files. Use a "
    "throwaway machine and made-up credentials."
)


def _fenced(text: str, language: str = "text") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{visible(text)}\n{fence}"


def _sparing(value: Any, call: ShownCall) -> Any:
    """Arguments without personal data, and without the documents that a write carries."""
    if isinstance(value, dict):
        return {key: _sparing(item, call) for key, item in value.items()}
    if isinstance(value, list):
        return [_sparing(item, call) for item in value]
    if not isinstance(value, str):
        return value
    if call.may_write and len(value) > _LONGEST_WRITTEN_TEXT:
        return f"<a text of {len(value):,} characters>"
    masked = without_personal_data(value)
    return "someone@example.com" if masked == MASK and "@" in value else masked


def _public(call: ShownCall, target: str) -> ShownCall:
    """What a probe took from an answer is replaced, unless the server's command has it too."""
    call = replace(call, borrowed=[each for each in call.borrowed if not _is_given(each[0], target)])
    name, arguments = (_sparing(without_borrowed(each, call), call) for each in (call.name, dict(call.arguments)))
    return replace(call, name=name if call.method == "resources/read" else call.name, arguments=arguments)


def _is_given(value: str, target: str) -> bool:
    return any(
        os.path.realpath(word) == os.path.realpath(value) for word in words_of_target(target) if "\0" not in value
    )


def _request(exhibit: Exhibit | None, call: ShownCall | None) -> Iterator[Sequence[str]]:
    if call is None:
        yield "--method", _LISTINGS.get(exhibit.title if exhibit else "", "tools/list")
        return
    if is_modern(call.revision):
        yield "--protocol-era", "modern"
    if call.method == "resources/read":
        yield "--method", call.method, "--uri", call.name
    elif call.method == "prompts/get":
        yield "--method", call.method, "--prompt-name", call.name
        yield from (("--prompt-args", f"{key}={value}") for key, value in call.arguments.items())
    else:
        yield "--method", call.method, "--tool-name", call.name
        # In ASCII, and with nothing that would have to be escaped for the eye.
        yield "--tool-args-json", json.dumps(call.arguments).replace("##", "#\\u0023")


def _server_words(report: Report, start: Start) -> list[str]:
    """A program outside the project goes by its name."""
    words = words_of_target(start.published or report.target) or [""]
    if os.path.isabs(words[0]) and not words[0].startswith(start.folder + os.sep):
        words[0] = os.path.basename(words[0])
    return words


def _command(request: Iterator[Sequence[str]], report: Report, start: Start, hide: Anonymiser) -> str:
    lines = [f"npx -y {INSPECTOR} --cli", *(" ".join(map(hide.word, words)) for words in request)]
    if re.match("https?://", report.target, re.IGNORECASE):
        lines += (f"--header {shlex.quote(f'{name}: {MASK}')}" for name in start.headers)
        transport = "sse" if start.transport == "sse" or report.target.endswith("/sse") else "http"
        lines.append(f"--transport {transport} --server-url {hide.word(report.target)}")
    else:
        lines += (f'-e {name}="${name}"' for name in start.variables if name.isidentifier() and name.isascii())
        lines.append("-- " + " ".join(map(hide.word, _server_words(report, start))))
    command = " \\\n  ".join(lines)
    folders = dict.fromkeys(re.findall(r'"\$(DIR\d*)"', command))
    return "".join(f'{name}="${{{name}:-$PWD}}"\n' for name in folders) + command


def _outcome(side: Side, call: ShownCall, hide: Anonymiser) -> str:
    if side.error:
        return "an error:\n\n" + _fenced(clip(hide.text(without_borrowed(side.error, call)), _QUOTE_WIDTH))
    # A short value could be found again from its hash.
    outline = re.sub(r"#[0-9a-f]{8}\b", "…", side.outline)
    return "an answer of this shape:\n\n" + _fenced(hide.text(outline)) if outline else "an answer."


def _quotes(findings: Sequence[Finding], hide: Anonymiser) -> Iterator[str]:
    for found in findings:
        for title, text in (("Before", found.was), ("Now", found.now)):
            if text:
                yield f"**{title}**, for {found.rule.id}:\n\n{_fenced(clip(hide.text(text), _QUOTE_WIDTH))}"


def repro(report: Report, subject: str, findings: Sequence[Finding], exhibit: Exhibit | None, start: Start) -> str:
    """`findings` are those of the subject, worst first, and `exhibit` shows the first."""
    call = _public(exhibit.call, report.target) if exhibit and exhibit.call else None
    findings = [found for found in findings if found.level == findings[0].level][:_MOST_FINDINGS]
    sides = (exhibit.old, exhibit.new) if exhibit else ()
    quoted = [text for found in findings for text in (found.message, found.path, found.was, found.now)]
    given = [call.name, *strings(call.arguments)] if call else []
    hide = Anonymiser(start.folder, [*_server_words(report, start), *given, *(s.error for s in sides), *quoted])
    old, new = (span(hide.text(each or "unknown")) for each in (report.reference, report.candidate))
    spec = spec_in(start.published or report.target)
    request = _request(exhibit, call)
    if call is None and f"revision {MODERN_REVISION}" in findings[0].message:
        request = iter([("--protocol-era", "modern"), *request])
    command = _command(request, report, start, hide)

    is_effect = bool(exhibit and exhibit.kind == "effects")
    parts = [
        f"## {span(hide.text(subject))}: {findings[0].rule.id} in {new}",
        f"{span(hide.text(spec.package)) if spec else 'The server'} changed between {old} and {new}:",
        "\n".join(f"- {span(hide.text(wording.located(each.message, each.path)))}" for each in findings),
    ]
    if broken := report.dependency:
        cause = span(f"{broken.name} {broken.was} → {broken.now}") if broken.name else "newer dependencies"
        remedy = f" It works with {span(shlex.join(broken.limit))}." if broken.limit else ""
        parts.append(f"**Cause:** {cause}. The same release works with the dependencies of an earlier day.{remedy}")
    if call:
        parts += ["**Call:**", _fenced(hide.text(f"{call.method} {call.name} {codec.readable(call.arguments)}"))]
    if call and exhibit and exhibit.kind == "answer":
        parts.append(f"**Expected**, as in {old}, {_outcome(exhibit.old, call, hide)}")
        is_alike = not exhibit.new.error and exhibit.new.outline == exhibit.old.outline
        got = "the same shape, with the change above." if is_alike else _outcome(exhibit.new, call, hide)
        parts.append(f"**Got**, in {new}, {got}")
    else:
        what = "requests, files and programs" if is_effect else "behaviour"
        parts += [f"**Expected** the {what} of {old}. **Got** the changes above.", *_quotes(findings, hide)]
    parts.append("### To reproduce")
    parts += [_SENDS_THE_WRITE] * bool(is_effect or (call and call.may_write)) + [
        _RUNS_THE_RELEASE
    ] * report.is_suspicious
    parts += [_NO_CALL] * (call is None) + [_fenced(command, "sh")]
    if (call and call.borrowed) or MASK in command or "<a text of" in command:
        parts.append(f"Put values of your own in place of each `{MASK}` and `<…>`.")
    if re.search(r"\$(?:PWD|DIR)| -e ", command):
        parts.append("Variables stand for the reporter's folders and settings. Any data of the same kind should do.")
    return "\n\n".join([*parts, f"Found with upcanary {__version__}."]) + "\n"
