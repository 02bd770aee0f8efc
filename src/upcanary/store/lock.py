"""`lock.json`: approved definitions in full, beside their hashes. Sorted, so that its diff is the review."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from upcanary.model.servers import APPROVED_KINDS, NAME_KEYS, Approval, Contract, PackageDigest
from upcanary.schemas.hashes import hashes
from upcanary.store import layout
from upcanary.store.portable import Anchors
from upcanary.store.traces import parse_opening
from upcanary.support import codec, files
from upcanary.support.errors import LimitExceeded, UsageError
from upcanary.support.json_values import JsonObject, digest
from upcanary.support.places import user_store

_EXTENSIONS = frozenset(("skills", "apps"))  # sections that only a server with such things has
_RESTORE = "Restore it from git, or delete it and run upcanary pin."


def _sealed(entry: JsonObject) -> JsonObject:
    """The entry with the hashes of its content, in place of any that it had."""
    sealed = dict(entry)
    for kind in APPROVED_KINDS:
        sealed[kind] = {
            name: {"definition": item["definition"], "hashes": hashes(kind, item["definition"])}
            for name, item in entry[kind].items()
            if str(item["definition"].get(NAME_KEYS[kind])) == name
        }
    for section in ("promptTexts", "promptSignals"):
        sealed[section] = {name: _with_hash(item["text"]) for name, item in entry[section].items()}
    for section in _EXTENSIONS & entry.keys():
        sealed[section] = {name: _with_hash(item["text"]) for name, item in entry[section].items()}
    if entry.get("plain"):
        sealed["plain"] = _sealed(entry["plain"])
    return sealed | {"instructions": _with_hash(entry["instructions"]["text"])}


def _with_hash(text: object) -> JsonObject:
    return {"text": text, "hash": digest(text)}


def _content(approval: Approval) -> JsonObject:
    contract = approval.contract
    extensions: JsonObject = {"skills": approval.skills, "apps": approval.apps}
    return {
        **{key: {name: {"text": each} for name, each in own.items()} for key, own in extensions.items() if own},
        "instructions": {"text": contract.instructions or ""},
        "promptTexts": {name: {"text": text} for name, text in approval.prompt_texts.items()},
        "promptSignals": {name: {"text": text} for name, text in approval.prompt_signals.items()},
    } | {kind: {name: {"definition": item} for name, item in contract.named(kind).items()} for kind in APPROVED_KINDS}


def _entry(approval: Approval) -> JsonObject:
    """An empty `plain` says that a client without extensions is shown the same."""
    entry = {"target": approval.target, "opening": vars(approval.opening), "server": approval.contract.server}
    if approval.setup is not None:
        entry["setup"] = approval.setup
    if approval.package:
        entry["package"] = vars(approval.package)
    if plain := approval.plain:
        entry["plain"] = {} if plain.content == approval.content else _content(plain)
    return entry | _content(approval)


def _view(entry: JsonObject) -> Approval:
    listings = {kind: [item["definition"] for item in entry[kind].values()] for kind in APPROVED_KINDS}
    return Approval(
        str(entry["target"]),
        parse_opening(entry["opening"]),
        Contract({**entry["server"]}, str(entry["instructions"]["text"]), listings),
        {name: {**item["text"]} for name, item in entry["promptTexts"].items()},
        {name: list(item["text"]) for name, item in entry["promptSignals"].items()},
        skills={name: {**item["text"]} for name, item in entry.get("skills", {}).items()},
        apps={name: list(item["text"]) for name, item in entry.get("apps", {}).items()},
    )


def _approval(entry: JsonObject) -> Approval:
    approval = _view(entry)
    if "setup" in entry:
        approval = replace(approval, setup={key: str(value) for key, value in entry["setup"].items()})
    if "package" in entry:
        hashed = {name: tuple(map(str, each)) for name, each in entry["package"]["files"].items()}
        approval = replace(approval, package=PackageDigest(str(entry["package"]["release"]), hashed))
    if "plain" in entry:
        own = entry["plain"] and {section: {} for section in _EXTENSIONS} | entry["plain"]
        plain = replace(_view(entry | own), opening=approval.opening.without_extensions())
        approval = replace(approval, plain=plain)
    return approval


def _stored_entries(path: Path) -> JsonObject:
    try:
        document = codec.loads(files.read_text(path).encode(), nesting_checked=False)
        layout.check_format(document.get("format"), path)
        return {**document["servers"]}
    except ValueError as error:
        raise UsageError(f"{path} is not valid JSON: {error}. {_RESTORE}") from None
    except (KeyError, TypeError, AttributeError, LimitExceeded):
        raise UsageError(f"{path} is not a lock that upcanary wrote. {_RESTORE}") from None


def _verified(path: Path, name: str, entry: JsonObject, anchors: Anchors) -> Approval:
    try:
        sealed = _sealed(entry)
        for section in (section for section in sealed if sealed[section] != entry[section]):
            edited = [item for item in entry[section] if entry[section][item] != sealed[section].get(item)]
            what = section if section == "instructions" else f"{section} entry {edited[0]!r}"
            raise UsageError(f"{path}: the {what} of {name!r} disagrees with its hash, as after an edit. {_RESTORE}")
        return _approval(codec.loads(anchors.expanded(codec.dumps(entry)), nesting_checked=False))
    except (KeyError, TypeError, AttributeError, ValueError):
        raise UsageError(f"{path}: the entry of {name!r} is damaged. {_RESTORE}") from None


def read_lock(store: Path, only: str | None = None) -> dict[str, Approval] | None:
    """None if there is no lock. A private approval wins over a committed one, as its entry does in the client."""
    paths = [path for path in (layout.lock_file(store), layout.private_lock_file(store)) if path.exists()]
    if not paths:
        return None
    anchors = Anchors(store)
    stored = ((path, name, entry) for path in paths for name, entry in _stored_entries(path).items())
    return {name: _verified(path, name, entry, anchors) for path, name, entry in stored if only in (None, name)}


def approved_names(path: Path) -> set[str]:
    return set(_stored_entries(path)) if path.exists() else set()


def approval_of(store: Path, name: str) -> Approval:
    lock = read_lock(store, name)
    if not lock:
        path = layout.lock_file(store)
        cause = f"There is no lock at {path}" if lock is None else f"{path} has no entry for {name!r}"
        raise UsageError(f"{cause}. Approve the server with: upcanary pin --name {name}")
    return lock[name]


def _write(path: Path, entries: JsonObject) -> None:
    text = codec.dumps({"format": layout.FORMAT, "servers": entries}, sort=True, indent=True).decode()
    files.replace(path, codec.reviewable(text).encode() + b"\n")


def write_lock(store: Path, approvals: Mapping[str, Approval], *, is_private: bool = False) -> Path:
    """Adds or replaces these entries, and keeps the others as they are."""
    private = layout.private_lock_file(store)
    path = private if is_private else layout.lock_file(store)
    # The user's own lock is read from every folder, so none of them is its project.
    anchors = Anchors(store, has_project=store != user_store())
    entries = _stored_entries(path) if path.exists() else {}
    for name, approval in approvals.items():
        portable = anchors.contracted(codec.dumps(_entry(approval)))
        entries[name] = _sealed(codec.loads(portable, nesting_checked=False))
    if is_private:
        layout.make_private(private.parent)
    _write(path, entries)
    if not is_private and approved_names(private) & approvals.keys():
        _write(private, {name: entry for name, entry in _stored_entries(private).items() if name not in approvals})
    return path
