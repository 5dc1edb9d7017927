"""A cluster's nodes, and the room that they have for work.

This module must not import torch, so that the coordinator and the checks on each node start quickly.
"""

import logging
import time
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raytab.support.errors import RunError

# Ray shares worker processes only within one runtime environment. This one keeps GPU work out of the processes that
# have done CPU work, in which torch has already concluded that there is no GPU.
GPU_WORKER_ENVIRONMENT = {"RAYTAB_GPU_WORKER": "1"}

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
        if self.gpus:
            options["runtime_env"] = {"env_vars": GPU_WORKER_ENVIRONMENT}
        if self.gpus and self.avoided_nodes:
            options["label_selector"] = {"ray.io/node-id": f"!in({','.join(self.avoided_nodes)})"}
        return options

    def _nodes(self) -> list[dict[str, float]]:
        return [node["Resources"] for node in alive_nodes() if node["NodeID"] not in self.avoided_nodes]

    def cluster_gpus(self) -> int:
        """Return the number of GPUs that the cluster has for this work."""
        return int(sum(resources.get("GPU", 0) for resources in self._nodes()))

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
