"""Showing the driver's user the warnings that raytab logs in other processes, such as that the store is down.

Ray's own forwarding of logs is off, because other libraries' output can hold cell values.
"""

import contextlib
import logging
import threading
from collections.abc import Iterator
from typing import Any

import ray

_log = logging.getLogger("raytab")
_FLUSH_SECONDS = 5


class _ToCoordinator(logging.Handler):
    def __init__(self, coordinator: Any) -> None:
        super().__init__(logging.WARNING)
        self._coordinator = coordinator

    def emit(self, record: logging.LogRecord) -> None:
        self._coordinator.put_warning.remote(f"Node {ray.util.get_node_ip_address()}: {record.getMessage()}")


@contextlib.contextmanager
def relaying_warnings(coordinator: Any) -> Iterator[None]:
    """In a worker process, send raytab's warnings to the coordinator for the length of the block."""
    handler = _ToCoordinator(coordinator)
    _log.addHandler(handler)
    try:
        yield
    finally:
        _log.removeHandler(handler)


@contextlib.contextmanager
def logging_relayed_warnings(coordinator: Any) -> Iterator[None]:
    """In the driver, log the warnings that reach the coordinator for the length of the block."""

    def follow() -> None:
        with contextlib.suppress(ray.exceptions.RayError):  # the job itself reports a coordinator that has died
            for warning in iter(lambda: ray.get(coordinator.next_warning.remote()), None):
                _log.warning("%s", warning)

    follower = threading.Thread(target=follow, daemon=True)
    follower.start()
    try:
        yield
    finally:
        coordinator.end_warnings.remote()
        follower.join(_FLUSH_SECONDS)
