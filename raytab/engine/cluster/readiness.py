"""The quick checks that a job makes of its cluster before it trains anything."""

import logging
from dataclasses import dataclass
from functools import partial

from raytab.engine.checks.check import Check
from raytab.engine.checks.software import check_versions, installed_versions
from raytab.engine.checks.store import StoreMarker
from raytab.engine.cluster.inspection import Inspection
from raytab.engine.cluster.nodes import alive_nodes, this_node
from raytab.support.errors import InputError

_log = logging.getLogger("raytab")


@dataclass(frozen=True)
class Readiness:
    """What the checks found that the job can live with."""

    warnings: list[str]
    broken_gpus: list[Check]  # the first of each node that has one
    has_gpus: bool  # as Ray declares them
    has_working_gpus: bool  # on a node whose GPUs torch can all use

    @property
    def avoided_nodes(self) -> tuple[str, ...]:
        """The IDs of the nodes to keep GPU work from. If no node is any better, none is avoided."""
        return tuple(check.node_id for check in self.broken_gpus) if self.has_working_gpus else ()


def check_cluster(marker: StoreMarker, gpus_per_model: float | None) -> Readiness:
    """Check each node's software and store and, unless `gpus_per_model` is 0, its GPUs. Log and return the warnings.

    Raises:
        InputError: A node cannot run raytab, or does not share the store.
    """
    nodes = alive_nodes()
    gpu_nodes = [node for node in nodes if gpus_per_model != 0 and node["Resources"].get("GPU")]
    inspection = Inspection(unanswered="warning")  # each trainer checks its own store and GPU again
    for node in nodes:
        if node["NodeID"] != this_node():
            inspection.check_node(node, partial(check_worker, marker, installed_versions()))
    for node in gpu_nodes:
        inspection.check_gpus(node, thorough=False)

    warnings = []
    broken: dict[str, Check] = {}
    for check in inspection.results():
        if check.status == "warning":
            warnings.append(check.sentence())
        elif check.status == "problem" and check.subject == "gpu":
            broken.setdefault(check.node_id, check)
        elif check.status == "problem":
            raise InputError(check.sentence())

    has_working_gpus = len(broken) < len(gpu_nodes)
    effect = " The job keeps its GPU work off that node." if has_working_gpus else " Work in torch runs on the CPU."
    if gpus_per_model:  # work in torch will be refused
        effect = ""
    warnings += [check.sentence() + effect for check in broken.values()]
    for warning in warnings:
        _log.warning("%s", warning)
    return Readiness(warnings, list(broken.values()), bool(gpu_nodes), has_working_gpus)


def check_worker(marker: StoreMarker, versions: dict[str, str]) -> list[Check]:
    """Check that this machine has the driver's `versions`, and can use the store that holds `marker`."""
    return [check_versions(versions), marker.check(writing=True)]
