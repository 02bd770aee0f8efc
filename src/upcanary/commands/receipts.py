"""`receipts`: signs what was recorded, refused and judged, and lets anyone with the public key check it."""

import hmac
import os
import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from upcanary.report.receipts import RENDERERS
from upcanary.store import flock, layout
from upcanary.store.receipt_keys import as_pem, own_public_key_file, read_public_key, signing_key
from upcanary.store.receipt_ledger import Ledger, open_ledger
from upcanary.store.receipts import Broken, Chain, End, Torn, fingerprint, signed_line
from upcanary.support import files
from upcanary.support.console import Console
from upcanary.support.errors import UsageError, nearest
from upcanary.support.json_values import JsonObject
from upcanary.support.places import file_name
from upcanary.support.words import count

_ADVICE = (
    "Nothing was signed. Restore the file, or move it away to start a new chain. "
    "If it is a teammate's, keep your own with --file."
)


def _chain_id(chain: Chain) -> str:
    return sha256(next(chain.lines())).hexdigest()[:16]


@dataclass(frozen=True)
class Receipts:
    """One server's chain. `head` is one that was noted earlier, and that the chain must still reach."""

    store: Path
    name: str
    console: Console
    file: Path | None = None
    head: str | None = None

    @property
    def path(self) -> Path:
        return self.file or self.store / "receipts" / f"{file_name(self.name)}.jsonl"

    @property
    def _traces(self) -> Path:
        return layout.traces_folder(self.store, self.name)

    def _salt_file(self, chain: Chain) -> Path:
        return self._traces / f"receipts-{_chain_id(chain)}.salt"

    def _verified(self, chain: Chain) -> End:
        head = self.head and self.head.strip().lower()
        if head is not None and not re.fullmatch("[0-9a-f]{64}", head):
            raise UsageError("--head takes the 64 hexadecimal digits that `receipts sign` printed.")
        end = chain.verify()
        if head:
            chain.check_reaches(head, end)
        for start in chain.entries(End(min(end.entries, 1))):
            layout.check_format(start.get("format"), self.path)
        return end

    def _mended(self, chain: Chain) -> End:
        """Half a line has no signature. It is set aside, and its event is signed again if the store still has it."""
        try:
            return self._verified(chain)
        except Torn as torn:
            if self.head:  # the torn line may be the very one that was noted
                chain.check_reaches(self.head.strip().lower(), End(torn.entry - 1))
            aside = self._traces / f"receipts-{os.urandom(4).hex()}.torn"
            files.replace(aside, torn.fragment, 0o600)
            chain.file.truncate(chain.file.seek(0, os.SEEK_END) - len(torn.fragment))
            self.console.say(f"Entry {torn.entry} was cut short. What was left of it is now in {aside}.")
            return self._verified(chain)

    def sign(self) -> int:
        if not self._traces.is_dir() and not self.path.exists():
            hint = nearest(self.name, layout.stored_names(self.store))
            raise UsageError(f"{self.store} has no calls, refusals or verdicts of {self.name!r}. {hint}")
        if self.path.resolve().parent == self._traces.resolve():
            raise UsageError(f"{self.path} would be taken for a trace. Keep it in another folder.")
        key, added = signing_key(self.store), Counter[str]()
        layout.make_private(self._traces)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b") as file:
            flock.lock(file.fileno(), exclusive=True)
            chain = Chain(file, self.name, key.public_key())
            try:
                end = self._mended(chain)
            except Broken as broken:
                self.console.say(f"BROKEN: {self.path}: {broken}.", _ADVICE)
                return broken.exit_code

            def append(entry: JsonObject) -> End:
                file.write((line := signed_line(key, self.name, end, entry)) + b"\n")
                return end.after(line)

            if chain.last_bytes(1) not in (b"", b"\n"):
                file.write(b"\n")
            if not end.entries:
                start = {"kind": "start", "at": round(time.time(), 6), "digest": fingerprint(chain.key)}
                end = append({"format": layout.FORMAT} | start)
            # Derived, so that a lost copy changes no digest. The copy is for whoever is given the traces.
            salt = hmac.digest(key.private_bytes_raw(), b"salt " + _chain_id(chain).encode(), "sha256")
            self._salt_file(chain).unlink(missing_ok=True)  # a repository could have put a link there
            files.replace(self._salt_file(chain), salt.hex().encode() + b"\n", 0o600)
            with open_ledger(self.store, self.name, salt, chain.entries(end)) as ledger:
                try:
                    ledger.check_events()
                except Broken as broken:
                    self.console.say(
                        f"BROKEN: {self.path}: {broken}.", "Nothing was signed. Restore that line, or delete it."
                    )
                    return broken.exit_code
                for entry, _ in ledger.unsigned():
                    end = append(entry)
                    added[entry["kind"]] += 1
            file.flush()
            os.fsync(file.fileno())
        news = ", ".join(count(number, kind) for kind, number in sorted(added.items())) or "nothing new"
        self.console.say(f"Signed {news}. {self.path} ends at entry {end.entries}.")
        self.console.say(f"Head: {end.head}", f"Public key: {own_public_key_file()}")
        return 0

    @contextmanager
    def _opened(self, key_file: Path | None) -> Iterator[Chain]:
        if not self.path.is_file():
            raise UsageError(f"There are no receipts at {self.path}. `upcanary receipts sign` writes them.")
        if key_file is None and not own_public_key_file().exists():
            raise UsageError("You have signed nothing on this machine. Give the signer's public key with --key.")
        key = read_public_key(key_file or own_public_key_file())
        self.console.say(f"Trusting {key_file}." if key_file else f"Trusting your own key, {own_public_key_file()}.")
        with self.path.open("rb") as file:
            flock.lock(file.fileno())
            yield Chain(file, self.name, key)

    def _hold_against_the_store(self, chain: Chain, end: End, remarks: list[str], *, match: bool) -> None:
        """Adds what there is to say of the store, and raises Broken for an event that was edited."""
        try:
            salt = bytes.fromhex(files.read_text(self._salt_file(chain)).strip())
        except (UsageError, ValueError):
            if match:
                raise UsageError(f"--match needs the signer's traces, with {self._salt_file(chain)}.") from None
            remarks.append("The signer's traces are not here, so only the chain itself was checked.")
            return
        with open_ledger(self.store, self.name, salt, chain.entries(end)) as ledger:
            if match:
                remarks += self._counted(ledger, end)
            ledger.check_events(strict=match)

    def _counted(self, ledger: Ledger, end: End) -> list[str]:
        rest = ledger.unsigned()
        first = next(rest, None)
        unsigned = bool(first) + sum(1 for _ in rest)
        matched = ledger.events() - unsigned
        said = [f"{matched:,} of {count(end.entries - 1, 'receipt')} match what is in {self._traces}."]
        return said + (
            [f"No receipt covers {count(unsigned, 'event')} there. The first is {first[1]}."] if first else []
        )

    def verify(self, key_file: Path | None, *, match: bool = False, exports: Sequence[Path] = ()) -> int:
        """Only a chain that holds is exported."""
        for path in (path for path in exports if path.suffix.lower() not in RENDERERS):
            raise UsageError(f"{path} must end in {' or '.join(RENDERERS)}.")
        remarks: list[str] = []
        with self._opened(key_file) as chain:
            try:
                if not (end := self._verified(chain)).entries:
                    raise Broken(1, "was removed: the file is empty")
                self._hold_against_the_store(chain, end, remarks, match=match)
            except Broken as broken:
                self.console.say(f"BROKEN: {self.path}: {broken}.", *remarks)
                return broken.exit_code
            self.console.say(f"INTACT: {self.path}, up to entry {end.entries}.", f"Head: {end.head}")
            if self.head is None:
                self.console.say("Entries cut from the end would not show. To rule that out, give --head.")
            for remark in remarks:
                self.console.say(remark)
            for path in exports:
                facts = {"name": self.name, "head": end.head, "key_fingerprint": fingerprint(chain.key)}
                facts["public_key"] = as_pem(chain.key).decode()
                text = RENDERERS[path.suffix.lower()](facts, lambda: chain.entries(end))
                files.replace(path, (part.encode(errors="replace") for part in text))
                self.console.say(f"Wrote {path}.")
        return 0
