"""What runs in a trainer or a task, around the work itself."""

import functools
import logging
from collections.abc import Callable
from typing import Any, TypeVar

import ray
import torch

from raytab.engine import building
from raytab.engine.checks.store import StoreMarker
from raytab.engine.cluster.relay import relaying_warnings
from raytab.engine.cluster.trainers import GpuMemoryError, Report
from raytab.engine.resources import Resources
from raytab.engine.store import Store
from raytab.generators.specs import Spec
from raytab.support.devices import GpuMemoryMeter, gpu_problem
from raytab.support.errors import RunError, describe

T = TypeVar("T")
_log = logging.getLogger("raytab")


def _call(call: Callable[[], T], coordinator: Any) -> T:
    with relaying_warnings(coordinator):
        return call()


call_on_cpu: Any = ray.remote(_call)
# torch stays bound to the first GPU that it sees, so a process serves one task and never a second.
call_on_gpu: Any = ray.remote(max_calls=1)(_call)


def build_on_trainer(spec: Spec, store: Store, resources: Resources, marker: StoreMarker, report: Report) -> str | None:
    """Build one spec. Return the reason if it fails, and otherwise None.

    A node may have joined since the job checked the cluster, so its store and its GPU are checked here too.

    Raises:
        GpuMemoryError: The GPU's memory ran out.
    """
    torch.set_num_threads(resources.cpus_per_model)  # sums split over other threads round differently
    try:
        check = marker.check(writing=False)
        if check.status == "problem":
            return f"on the node {ray.util.get_node_ip_address()}, {check.message}"
        if spec.gpu_use == "torch":
            check_reserved_gpu(resources)
        meter = GpuMemoryMeter()
        building.build(spec, store, resources.checkpoint_seconds, lambda done: report(done, meter.share()))
        report(1, meter.share())
    except torch.OutOfMemoryError:
        remedy = "Raise resources.gpus_per_model, or make the model or its batches smaller."
        raise GpuMemoryError(f"its GPU ran out of memory. {remedy}") from None
    except Exception as error:
        return describe(error)
    return None


def check_reserved_gpu(resources: Resources) -> None:
    """If this process was given a GPU that torch cannot use, warn, or raise `RunError` if the job asked for GPUs."""
    problem = _gpu_problem() if ray.get_gpu_ids() else None
    if problem and resources.gpus_per_model:
        raise RunError(f"on the node {ray.util.get_node_ip_address()}, torch cannot use the GPU: {problem}")
    if problem:
        _log.warning("torch cannot use the GPU, so this node works on the CPU: %s", problem)


_gpu_problem = functools.cache(gpu_problem)
