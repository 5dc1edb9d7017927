"""What a job needs of a cluster's nodes: one that fits a model, and the same store on all. It imports no torch."""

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
    return [node for node in ray.nodes() if node["Alive"]]


def on_node(node_id: str) -> NodeAffinitySchedulingStrategy:
    return NodeAffinitySchedulingStrategy(node_id, soft=False)


def this_node() -> str:
    return ray.get_runtime_context().get_node_id()


@dataclass
class Supply:
    """Watches for room for a model. Ray itself would wait for ever, in silence."""

    cpus: int
    gpus: float
    patience: float
    _none_since: float | None = None

    def slots(self) -> int:
        """How many models the nodes could train at once."""
        sizes = [(node["Resources"].get("CPU", 0), node["Resources"].get("GPU", 0)) for node in alive_nodes()]
        return sum(int(min(cpus // self.cpus, gpus / self.gpus if self.gpus else cpus)) for cpus, gpus in sizes)

    def check(self) -> None:
        """Call this while waiting."""
        if self.slots():
            self._none_since = None
            return
        if self._none_since is None:
            self._none_since = time.monotonic()
            _log.warning("Waiting up to %g s for a node with %s.", self.patience, self)
        if time.monotonic() - self._none_since >= self.patience:
            raise RunError(
                f"no node with {self} came within {self.patience:g} s. Add such a node, or change "
                "resources.cpus_per_model, resources.gpus_per_model or resources.wait_seconds."
            )

    def __str__(self) -> str:
        return f"{self.cpus} CPUs and {self.gpus:g} GPUs"


@dataclass(frozen=True)
class Beacon:
    """A file that the driver has just put in the store, and so that only a shared store shows."""

    folder: Folder
    name: str

    def check(self) -> None:
        if not self.folder.has(self.name):
            raise InputError(
                f"the node {ray.util.get_node_ip_address()} does not see the store {self.folder}. "
                "Give --store a path that every node shares, or an s3:// URI."
            )

    def check_nodes(self) -> None:
        """Those that join later are checked when they take a model."""
        others = [node for node in alive_nodes() if node["NodeID"] != this_node()]
        task: Any = ray.remote(num_cpus=0, max_retries=0)(_look)
        looks = [task.options(scheduling_strategy=on_node(node["NodeID"])).remote(self) for node in others]
        for node, look in zip(others, looks, strict=True):
            try:
                if problem := ray.get(look):
                    raise InputError(problem)
            except ray.exceptions.RayTaskError:
                raise InputError(
                    f"the node {node['NodeManagerAddress']} cannot import this version of raytab. "
                    "Install it on every node, or use `raytab submit`."
                ) from None
            except ray.exceptions.RayError:  # it has left since, as nodes do
                pass


def _look(beacon: Beacon) -> str | None:
    try:
        beacon.check()
    except (InputError, OSError) as error:
        return describe(error)
    return None


@contextlib.contextmanager
def lit_beacon(folder: Folder) -> Iterator[Beacon]:
    beacon = Beacon(folder, f"beacon-{secrets.token_hex(8)}")
    folder.write(beacon.name, b"")
    try:
        yield beacon
    finally:
        folder.discard(beacon.name)
