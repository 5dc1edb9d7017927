"""Checks on a cluster's nodes: that one of them fits a model, and that all of them see the same store.

This module must not import torch, so that the checks start quickly on each node.
"""

import contextlib
import logging
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raytab.support.errors import InputError, RunError, describe
from raytab.support.folders import Folder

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


@dataclass
class Capacity:
    """The cluster's room for models of one size.

    If no node fits a model, Ray waits for ever and says nothing. This gives a warning, and later an error.
    """

    cpus: int  # for one model
    gpus: float
    wait_seconds: float
    _waiting_since: float | None = None

    def slots(self) -> int:
        """Return how many models the nodes could train at once."""
        total = 0
        for node in alive_nodes():
            fitting = node["Resources"].get("CPU", 0) // self.cpus
            if self.gpus:
                fitting = min(fitting, node["Resources"].get("GPU", 0) / self.gpus)
            total += int(fitting)
        return total

    def check(self) -> None:
        """Warn when no node fits a model, and raise `RunError` after `wait_seconds`. Call it while waiting on Ray."""
        if self.slots():
            self._waiting_since = None
            return
        if self._waiting_since is None:
            self._waiting_since = time.monotonic()
            _log.warning("Waiting up to %g s for a node with %s.", self.wait_seconds, self)
        if time.monotonic() - self._waiting_since >= self.wait_seconds:
            raise RunError(
                f"no node with {self} came within {self.wait_seconds:g} s. Add such a node, or change "
                "resources.cpus_per_model, resources.gpus_per_model or resources.wait_seconds."
            )

    def __str__(self) -> str:
        return f"{self.cpus} CPUs and {self.gpus:g} GPUs"


@dataclass(frozen=True)
class StoreMarker:
    """An empty file that the driver has just put in the store. A node that cannot see it does not share the store."""

    folder: Folder
    name: str

    def check_this_node(self) -> None:
        """Raise `InputError` if this node cannot see the marker."""
        if not self.folder.has(self.name):
            raise InputError(
                f"the node {ray.util.get_node_ip_address()} does not see the store {self.folder}. "
                "Give --store a path that every node shares, or an s3:// URI."
            )

    def check_other_nodes(self) -> None:
        """Raise `InputError` if another node cannot see the marker, or cannot import raytab.

        Nodes that join later are checked when they take a model.
        """
        others = [node for node in alive_nodes() if node["NodeID"] != this_node()]
        task: Any = ray.remote(num_cpus=0, max_retries=0)(_marker_problem)
        answers = [task.options(scheduling_strategy=on_node(node["NodeID"])).remote(self) for node in others]
        for node, answer in zip(others, answers, strict=True):
            try:
                problem = ray.get(answer)
                if problem:
                    raise InputError(problem)
            except ray.exceptions.RayTaskError:
                raise InputError(
                    f"the node {node['NodeManagerAddress']} cannot import this version of raytab. "
                    "Install it on every node, or use `raytab submit`."
                ) from None
            except ray.exceptions.RayError:  # the node has left the cluster since it was listed
                pass


def _marker_problem(marker: StoreMarker) -> str | None:
    try:
        marker.check_this_node()
    except (InputError, OSError) as error:
        return describe(error)
    return None


@contextlib.contextmanager
def marking_store(folder: Folder) -> Iterator[StoreMarker]:
    """Put a marker in the store's folder for the length of the block."""
    marker = StoreMarker(folder, f"beacon-{secrets.token_hex(8)}")
    folder.write(marker.name, b"")
    try:
        yield marker
    finally:
        folder.discard(marker.name)
