"""`init`: creates a project's store, and lists the servers that the user's clients have."""

from pathlib import Path

from upcanary.clients.entries import discover
from upcanary.commands.status import package_words, wrapping_words
from upcanary.install.specs import find_spec
from upcanary.store import layout
from upcanary.store.settings import TEMPLATE
from upcanary.support import files
from upcanary.support.console import Console, table
from upcanary.support.places import remember_store


def init(store: Path, config: Path | None, console: Console) -> None:
    found = discover(config)
    is_new = not layout.settings_file(store).exists()
    if is_new:
        files.replace(layout.settings_file(store), TEMPLATE.encode())
    remember_store(store)
    console.say(f"{'Created' if is_new else 'Using'} the store {store}. Commit it: its traces ignore themselves.", "")
    rows = [
        (each.name, each.client, wrapping_words(each, store), package_words(each), str(each.file))
        for each in found.entries
    ]
    console.say(*(table(rows) if rows else ["No client config with a server was found."]), *found.broken, "")
    if any((spec := find_spec(each.declared.command)) and spec.floating for each in found.entries):
        console.say("A floating version can change on any day. Give it an exact one in the config.")
    console.say("Next: upcanary wrap" if rows else "Next: upcanary record --name NAME -- COMMAND")
