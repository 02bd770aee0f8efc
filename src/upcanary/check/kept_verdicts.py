"""All that the verdict on an upgrade depends on, and so where it is kept."""

from dataclasses import fields
from hashlib import sha256
from pathlib import Path

from upcanary import __version__
from upcanary.check.options import ReplayOptions
from upcanary.install.date_limits import cache_path
from upcanary.install.digests import digest_of
from upcanary.install.questions import asker_for
from upcanary.install.settings import limit_of, sources_of
from upcanary.install.specs import spec_of
from upcanary.model.servers import Approval, Target
from upcanary.redaction.public_values import public_value, repeats_of_secrets
from upcanary.redaction.redactor import Redactor
from upcanary.servers.selection import Server
from upcanary.store import layout

_WITHOUT_BEARING = ("stop", "progress", "watch", "confirm")


def _content(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


def _entry(server: Server, target: Target) -> object:
    """As it is started, without its secrets."""
    spec, patterns = spec_of(target.command), [*server.patterns, *repeats_of_secrets(dict(target.env))]
    variables = {name: public_value(name, value, patterns) for name, value in sorted(target.env.items())}
    sources = [public_value("", each, patterns) for each in sources_of(asker_for(target, spec), spec)]
    return Redactor(target, server.patterns).shown_target(), variables, target.cwd, sources, limit_of(target, spec)


def _store(server: Server) -> object:
    store, name = server.recordings_store, server.name
    committed = (layout.settings_file(store), layout.settings_file(server.lock_store), layout.suite_file(store, name))
    traces = ((path.name, path.stat()) for path in sorted(layout.traces_folder(store, name).glob("*.jsonl")))
    return list(map(_content, committed)), [(name, status.st_size, status.st_mtime_ns) for name, status in traces]


def verdict_file(
    server: Server, candidate: Target, approval: Approval | None, options: ReplayOptions, *others: object
) -> Path:
    """`others` is what only the caller knows, such as the version that a floating entry starts."""
    asked = [getattr(options, each.name) for each in fields(options) if each.name not in _WITHOUT_BEARING]
    upgrade = (server.name, _entry(server, candidate), digest_of(candidate))
    return cache_path("verdicts", __version__, upgrade, _store(server), approval, asked, others)
