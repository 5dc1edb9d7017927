"""The store, which keeps models, samples, checkpoints and the results of studies' cells.

An entry's key is a digest of all that went into it, so work that has been done once is never repeated.

An entry is one file: a SHA-256 digest, then safetensors with a tensor of JSON facts. Being one file, it is published
atomically, by a rename on a disk or by one PUT on object storage. The digest makes a damaged entry read as absent.

A model or sample also has a receipt: a small file that says how it was made, and which file held it then. While that
file keeps its size and time, the receipt answers for it, so a job does not fetch every model to learn what is missing.
"""

import hashlib
import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
import safetensors.numpy

from raytab.generators import State
from raytab.support.errors import InputError
from raytab.support.folders import Folder, Location

FORMAT = 1
EntryKind = Literal["models", "samples", "checkpoints", "cells"]  # each is a folder of the store
UNKNOWN_DEVICE = "unknown"
_RECEIPTS = "receipts"
_FACTS = "__facts__"
_DIGEST_BYTES = 32
# Other files are never listed or pruned, in case the user has named the wrong folder.
_ENTRY_NAME = re.compile(r"[0-9a-f]{32}|tmp\w{8}\.partial")
_LONGEST_WRITE_DAYS = 1 / 24  # a younger `.partial` file may still be being written
_SECONDS_PER_DAY = 86_400


class BuildRecord(NamedTuple):
    """How a model or a sample was made."""

    warnings: list[str]
    device: str


@dataclass(frozen=True)
class Store:
    """A folder of entries, on a disk or in a bucket. Several processes may use it at once."""

    folder: Folder

    @classmethod
    def at(cls, location: Location) -> "Store":
        """Return the store at a path or a URI. Nothing is created until the first write."""
        return cls(Folder.at(location))

    def put(self, kind: EntryKind, key: str, state: State) -> None:
        """Write an entry, replacing any that has the same key."""
        self.folder.write(f"{kind}/{key}", _encode(state))

    def try_put(self, kind: EntryKind, key: str, state: State) -> bool:
        """Make one attempt to write an entry that the job can do without, and return whether it worked.

        A failure is logged as a warning, and leaves any older entry as it was.
        """
        return self.folder.try_write(f"{kind}/{key}", _encode(state))

    def get(self, kind: EntryKind, key: str) -> State | None:
        """Read an entry. Return None if it is missing or damaged, and raise `InputError` if its format is newer."""
        return self._read(f"{kind}/{key}")

    def _read(self, name: str) -> State | None:
        try:
            content = self.folder.read(name)
        except FileNotFoundError:
            return None
        digest = content[:_DIGEST_BYTES]
        body = content[_DIGEST_BYTES:]
        if hashlib.sha256(body).digest() != digest:
            return None
        arrays = safetensors.numpy.load(body)
        header = json.loads(arrays.pop(_FACTS).tobytes())
        if header["format"] > FORMAT:
            raise InputError(f"the store {self.folder} has format {header['format']}. Upgrade raytab to use it.")
        return State(arrays, header["facts"])

    def put_with_receipt(self, kind: EntryKind, key: str, state: State, record: BuildRecord) -> None:
        """Write a model or a sample together with the record of how it was made."""
        self.put(kind, key, State(state.arrays, state.facts | record._asdict()))
        receipt = State(facts={"file": self._stamp(kind, key), **record._asdict()})
        self.folder.try_write(f"{_RECEIPTS}/{key}", _encode(receipt))

    def build_record(self, kind: EntryKind, key: str) -> BuildRecord | None:
        """Return how a model or a sample was made, or None if it is missing. It is read only if its receipt fails."""
        stamp = self._stamp(kind, key)
        if stamp is None:
            return None
        receipt = self._read(f"{_RECEIPTS}/{key}")
        state = receipt if receipt and receipt.facts["file"] == stamp else self.get(kind, key)
        if not state:
            return None
        return BuildRecord(state.facts["warnings"], state.facts.get("device", UNKNOWN_DEVICE))  # older ones have none

    def _stamp(self, kind: EntryKind, key: str) -> list[int] | None:
        file = self.folder.info(f"{kind}/{key}")
        return None if file is None else [file.size, file.mtime_ns]

    def discard_receipt(self, key: str) -> None:
        """Remove an entry's receipt, so that the entry itself is checked from now on."""
        self.folder.discard(f"{_RECEIPTS}/{key}")

    def discard(self, kind: EntryKind, key: str) -> None:
        """Remove an entry, if it exists."""
        if kind in ("models", "samples"):
            self.discard_receipt(key)
        self.folder.discard(f"{kind}/{key}")


def _encode(state: State) -> bytes:
    facts = json.dumps({"format": FORMAT, "facts": state.facts}).encode()
    arrays = {name: np.asarray(array, order="C") for name, array in state.arrays.items()}
    body = safetensors.numpy.save({**arrays, _FACTS: np.frombuffer(facts, dtype=np.uint8)})
    return hashlib.sha256(body).digest() + body


@dataclass(frozen=True)
class Entry:
    """One file of a store, as `raytab store list` shows it."""

    shelf: EntryKind
    key: str
    size: int  # in bytes
    age_days: float
    content: str | None  # a few words on what it holds; None if it is damaged, or still being written


def entries(store: Store) -> Iterator[Entry]:
    """Yield every entry of the store. Each is read in full, to find those that are damaged."""
    for kind in get_args(EntryKind):
        for file in store.folder.files(kind):
            if _ENTRY_NAME.fullmatch(file.base_name):
                age = max(time.time() - file.mtime_ns / 1e9, 0) / _SECONDS_PER_DAY
                yield Entry(kind, file.base_name, file.size, age, _describe_content(store, kind, file.base_name))


def _describe_content(store: Store, kind: EntryKind, key: str) -> str | None:
    state = store.get(kind, key)
    if not state:
        return None
    if "content" in state.facts:
        return state.facts["content"]
    if kind == "models":
        return state.facts["recipe"]["name"]
    if kind == "samples":
        return f"{len(state.arrays['values']):,} rows"
    return ""


def prunable(entry: Entry, older_than_days: float | None) -> bool:
    """Return whether `raytab store prune` removes the entry: it is old, damaged, or an abandoned write."""
    if older_than_days is not None and entry.age_days >= older_than_days:
        return True
    if entry.key.endswith(".partial"):
        return entry.age_days > _LONGEST_WRITE_DAYS
    return entry.content is None
