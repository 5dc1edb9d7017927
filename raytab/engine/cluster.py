"""The lab that spreads its work over Ray."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import ray
import torch

from raytab.attacks.lab import Block, Probe, ProbeRequest
from raytab.engine import building
from raytab.engine.local import LocalLab, Progress
from raytab.engine.pool import Coordinator, Job
from raytab.engine.resources import Resources
from raytab.engine.store import Store
from raytab.engine.stream import stream_features
from raytab.errors import InputError, RunError, describe
from raytab.generators.specs import Spec

_POLL_SECONDS = 0.2
_SHARED_GPU = 0.5
T = TypeVar("T")


class ClusterLab(LocalLab):
    def __init__(self, store: Store, resources: Resources, progress: Progress, can_grow: bool) -> None:
        super().__init__(store, resources, progress)
        cluster = ray.cluster_resources()
        cpus, gpus = resources.cpus_per_model, resources.gpus_per_model
        gpus = (_SHARED_GPU if cluster.get("GPU") else 0) if gpus is None else gpus
        self._options: dict[str, Any] = {"num_cpus": cpus, "num_gpus": gpus}
        self._slots = int(min(cluster.get("CPU", 0) // cpus, cluster.get("GPU", 0) / gpus if gpus else 2**20))
        if not self._slots and not can_grow:
            raise InputError(
                f"resources: each model asks for {cpus} CPUs and {gpus:g} GPUs, but this machine has "
                f"{cluster.get('CPU', 0):g} and {cluster.get('GPU', 0):g}. Lower cpus_per_model or gpus_per_model."
            )
        most = resources.max_trainers if can_grow else min(resources.max_trainers, self._slots)
        self._coordinator = Coordinator.remote(cpus, gpus, most)  # type: ignore[attr-defined]

    @property
    def parallelism(self) -> int:
        return min(max(self._slots, 1) + 1, 8)

    def _build_all(self, specs: list[Spec]) -> dict[str, str]:
        keys = [spec.key for spec in specs]
        jobs = [
            Job(
                spec.key,
                [needed.key for needed in spec.inputs if needed.key in keys],
                ray.put(partial(_build, spec, self.store, self.resources)),
            )
            for spec in specs
        ]
        ray.get(self._coordinator.submit.remote(jobs))
        while True:
            shares, failures, ended = ray.get(self._coordinator.status.remote(keys))
            self._report(specs, shares)
            if ended:
                return failures
            time.sleep(_POLL_SECONDS)

    def probe(self, probe: Probe, requests: Sequence[ProbeRequest]) -> list[list[Block]]:
        try:
            return stream_features(probe, requests, self.store, self._options)
        except ray.exceptions.RayError as error:
            raise RunError(_root_cause(error)) from error

    def gather(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        task: Any = _call.options(**self._options, scheduling_strategy="DEFAULT")
        try:
            return ray.get([task.remote(call) for call in calls])
        except ray.exceptions.RayError as error:
            raise RunError(_root_cause(error)) from error


@ray.remote
def _call(call: Callable[[], T]) -> T:
    return call()


def _build(spec: Spec, store: Store, resources: Resources, report: Callable[[float], None]) -> str | None:
    torch.set_num_threads(resources.cpus_per_model)  # sums split over other threads round differently
    try:
        building.build(spec, store, resources.checkpoint_seconds, report)
    except Exception as error:
        return describe(error)
    return None


def _root_cause(error: BaseException) -> str:
    while cause := getattr(error, "cause", None) or error.__cause__:
        error = cause
    return describe(error)
