"""A cluster's nodes, and the room that they have for work.

This module must not import torch, so that the coordinator and the checks on each node start quickly.
"""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raytab.support.errors import RunError

# Ray shares worker processes only within one runtime environment. This one keeps GPU work out of the processes that
# have done CPU work, in which torch has already concluded that there is no GPU.
GPU_WORKER_ENVIRONMENT = {"RAYTAB_GPU_WORKER": "1"}
# Work that asked for no GPU must see none, also on a Ray that the caller started.
_CPU_WORKER_ENVIRONMENT = {"RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "1"}

_log = logging.getLogger("raytab")


def alive_nodes() -> list[dict[str, Any]]:
    """Return Ray's record of each node that is up."""
    return [node for node in ray.nodes() if node["Alive"]]


def on_node(node_id: str) -> NodeAffinitySchedulingStrategy:
    """Return a scheduling strategy that allows only this node."""
    return NodeAffinitySchedulingStrategy(node_id, soft=False)


def this_node() -> str:
    """Return the ID of the node on which this process runs."""
    return ray.get_runtime_context().get_node_id()


@dataclass(frozen=True)
class Reservation:
    """What one trainer or task holds while it works."""

    cpus: int
    gpus: float = 0
    avoided_nodes: tuple[str, ...] = ()  # the IDs of those whose GPUs do not work

    def options(self) -> dict[str, Any]:
        """Return the reservation as Ray's options. "DEFAULT" keeps it out of the placement group of a Tune trial."""
        options: dict[str, Any] = {"num_cpus": self.cpus, "num_gpus": self.gpus, "scheduling_strategy": "DEFAULT"}
        options["runtime_env"] = {"env_vars": GPU_WORKER_ENVIRONMENT if self.gpus else _CPU_WORKER_ENVIRONMENT}
        if self.gpus and self.avoided_nodes:
            options["label_selector"] = {"ray.io/node-id": f"!in({','.join(self.avoided_nodes)})"}
        return options

    def _nodes(self) -> list[dict[str, float]]:
        return [node["Resources"] for node in alive_nodes() if node["NodeID"] not in self.avoided_nodes]

    def cluster_gpus(self) -> int:
        """Return the number of GPUs that the cluster has for this work."""
        return int(sum(resources.get("GPU", 0) for resources in self._nodes()))

    def most_beside_gpus(self) -> float:
        """Return how many such reservations the CPUs of the nodes with GPUs could hold."""
        if not self.cpus:
            return math.inf
        return sum(resources.get("CPU", 0) // self.cpus for resources in self._nodes() if resources.get("GPU"))

    def slots(self) -> int:
        """Return how many such reservations the cluster could hold at once."""
        total = 0
        for resources in self._nodes():
            fitting = resources.get("CPU", 0) // self.cpus
            if self.gpus:
                fitting = min(fitting, resources.get("GPU", 0) * int(1 / self.gpus))
            total += int(fitting)
        return total

    def __str__(self) -> str:
        return f"{self.cpus} CPUs and {self.gpus:g} GPUs"


class NodeWait:
    """A wait for a node that is large enough. Ray would wait for ever and say nothing."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._waiting_since: dict[Reservation, float] = {}

    def check(self, needed: Reservation) -> None:
        """Warn when no node can hold `needed`, and later raise `RunError`. Call it while waiting on Ray."""
        if needed.slots():
            self._waiting_since.pop(needed, None)
            return
        if needed not in self._waiting_since:
            _log.warning("Waiting up to %g s for a node with %s.", self._seconds, needed)
        since = self._waiting_since.setdefault(needed, time.monotonic())
        if time.monotonic() - since >= self._seconds:
            raise RunError(
                f"no node with {needed} came within {self._seconds:g} s. Add such a node, or change "
                "resources.cpus_per_model, resources.gpus_per_model or resources.wait_seconds."
            )


@contextlib.contextmanager
def warning_while_no_node(needed: Reservation) -> Iterator[None]:
    """Warn if the last node that can hold `needed` is lost during the block. It is for waits that cannot be ended."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(1):
            if not needed.slots():
                _log.warning("No node with %s is left. The job waits until one joins, or until it is stopped.", needed)
                return

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
        watcher.join()
