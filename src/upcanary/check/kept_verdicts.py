"""All that the verdict on an upgrade depends on, and so where it is kept."""

from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from upcanary import __version__
from upcanary.check.definition import Check
from upcanary.check.left_behind import files_at_stake
from upcanary.install.digests import digest_of
from upcanary.install.kept_installs import cache_path
from upcanary.install.questions import asker_for
from upcanary.install.settings import limit_of, sources_of
from upcanary.install.specs import spec_of
from upcanary.model.evidence import Evidence
from upcanary.model.reports import Report, Summary
from upcanary.model.servers import Target
from upcanary.redaction.public_values import public_value, repeats_of_secrets
from upcanary.redaction.redactor import Redactor
from upcanary.report import render
from upcanary.report.verdict_log import logged
from upcanary.servers.selection import Server
from upcanary.store import layout
from upcanary.store.evidence import write_last_check


def _content(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


def _entry(server: Server, target: Target) -> object:
    """As it is started, without its secrets."""
    spec, patterns = spec_of(target.command), [*server.patterns, *repeats_of_secrets(dict(target.env))]
    variables = {name: public_value(name, value, patterns) for name, value in sorted(target.env.items())}
    sources = [public_value("", source, patterns) for source in sources_of(asker_for(target, spec), spec)]
    filters = server.entry.tool_filters if server.entry else {}
    return (
        Redactor(target, server.patterns).shown_target(),
        variables,
        target.cwd,
        sources,
        limit_of(target, spec),
        filters,
    )


def _store(server: Server) -> object:
    store, name = server.recordings_store, server.name
    committed = (layout.settings_file(store), layout.settings_file(server.lock_store), layout.suite_file(store, name))
    traces = ((path.name, path.stat()) for path in sorted(layout.traces_folder(store, name).glob("*.jsonl")))
    return list(map(_content, committed)), [(name, status.st_size, status.st_mtime_ns) for name, status in traces]


def verdict_file(check: Check, *others: object) -> Path:
    """`others` is what only the caller knows, such as the version that a floating entry starts."""
    server, candidate = check.server, check.candidate.target
    upgrade = (server.name, _entry(server, candidate), digest_of(candidate), files_at_stake(check))
    return cache_path("verdicts", __version__, upgrade, _store(server), check.policy.approval, check.options, others)


def leave_for_accept(store: Path, report: Report) -> None:
    """Makes a kept verdict the server's last check. If it is that still, its evidence stays."""
    rendered, last = render(Summary((report,)), "json").encode(), layout.last_report_file(store, report.name)
    with suppress(OSError):
        if not last.exists() or last.read_bytes() != rendered:
            write_last_check(store, report.name, rendered, Evidence(is_kept=True))
            logged(store, report, kept=rendered)
