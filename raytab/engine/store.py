"""The content-addressed store: keys to finished models and samples, checkpoints and studies' cells.

An entry is one file: a SHA-256 digest, then safetensors whose `facts` tensor is JSON. So publishing is
atomic on a disk (a rename) and on object storage (one PUT), and a damaged entry reads as absent.
"""

import hashlib
import json
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import safetensors.numpy

from raytab.generators import State
from raytab.support.errors import InputError
from raytab.support.folders import Folder, Location

FORMAT = 1
Shelf = Literal["models", "samples", "checkpoints", "cells"]
_FACTS = "__facts__"
_DIGEST_BYTES = 32
_OURS = re.compile(r"[0-9a-f]{32}|tmp\w{8}\.partial")  # nothing else is touched, should the folder be the wrong one
_LONGEST_WRITE_DAYS = 1 / 24


@dataclass(frozen=True)
class Store:
    folder: Folder

    @classmethod
    def at(cls, location: Location) -> "Store":
        return cls(Folder.at(location))

    def put(self, shelf: Shelf, key: str, state: State) -> None:
        facts = json.dumps({"format": FORMAT, "facts": state.facts}).encode()
        arrays = {name: np.asarray(array, order="C") for name, array in state.arrays.items()}
        body = safetensors.numpy.save({**arrays, _FACTS: np.frombuffer(facts, dtype=np.uint8)})
        self.folder.write(f"{shelf}/{key}", hashlib.sha256(body).digest() + body)

    def get(self, shelf: Shelf, key: str) -> State | None:
        try:
            content = self.folder.read(f"{shelf}/{key}")
        except FileNotFoundError:
            return None
        digest, body = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
        if hashlib.sha256(body).digest() != digest:
            return None
        arrays = safetensors.numpy.load(body)
        header = json.loads(arrays.pop(_FACTS).tobytes())
        if header["format"] > FORMAT:
            raise InputError(f"the store {self.folder} has format {header['format']}. Upgrade raytab to use it.")
        return State(arrays, header["facts"])

    def discard(self, shelf: Shelf, key: str) -> None:
        self.folder.discard(f"{shelf}/{key}")


@dataclass(frozen=True)
class Entry:
    shelf: Shelf
    key: str
    size: int
    age_days: float
    content: str | None  # None if it is damaged, or still being written


def entries(store: Store) -> Iterator[Entry]:
    for shelf in get_args(Shelf):
        for file in store.folder.files(shelf):
            if _OURS.fullmatch(file.base_name):
                age = max(time.time() - file.mtime_ns / 1e9, 0) / 86_400
                yield Entry(shelf, file.base_name, file.size, age, _content(store, shelf, file.base_name))


def _content(store: Store, shelf: Shelf, key: str) -> str | None:
    if not (state := store.get(shelf, key)):
        return None
    if shelf == "models":
        return state.facts["recipe"]["name"]
    return f"{len(state.arrays['values']):,} rows" if shelf == "samples" else ""


def prunable(entry: Entry, older_than_days: float | None) -> bool:
    if older_than_days is not None and entry.age_days >= older_than_days:
        return True
    if entry.key.endswith(".partial"):
        return entry.age_days > _LONGEST_WRITE_DAYS
    return entry.content is None
