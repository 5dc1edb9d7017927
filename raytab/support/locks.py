"""Locks that keep threads apart only while they work on the same thing."""

import contextlib
import threading
from collections.abc import Iterable, Iterator
from weakref import WeakValueDictionary


class KeyLocks:
    """A lock for each key. A lock exists only while some thread holds it or waits for it."""

    def __init__(self) -> None:
        self._locks: WeakValueDictionary[str, threading.RLock] = WeakValueDictionary()
        self._lookup = threading.Lock()

    @contextlib.contextmanager
    def holding(self, keys: Iterable[str]) -> Iterator[None]:
        """Hold the locks of all `keys`. Every thread takes them in the same order, so that none can deadlock."""
        ordered = sorted(keys)
        with self._lookup:
            locks = [self._locks.setdefault(key, threading.RLock()) for key in ordered]
        with contextlib.ExitStack() as held:
            for lock in locks:
                held.enter_context(lock)
            yield
