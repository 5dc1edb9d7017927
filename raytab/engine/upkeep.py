"""Listing and pruning a store."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from raytab.engine.store import Shelf, Store

_OURS = re.compile(r"[0-9a-f]{32}|tmp\w{8}\.partial")  # nothing else is touched, should the folder be the wrong one
_LONGEST_WRITE_DAYS = 1 / 24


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
