"""The lab that spreads its work over Ray."""

import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import ray
import torch

from raytab.attacks.lab import Block, Probe, ProbeRequest
from raytab.engine import building
from raytab.engine.cluster.features import stream_features
from raytab.engine.cluster.nodes import Beacon, Supply, on_node, this_node
from raytab.engine.cluster.trainers import Coordinator, Job
from raytab.engine.lab import BaseLab, Progress
from raytab.engine.resources import Resources
from raytab.engine.store import Store
from raytab.generators.specs import Spec
from raytab.support.errors import InputError, RunError, describe

_LINGER_SECONDS, _FREE_LINGER_SECONDS = 0.2, 30
_SHARED_GPU = 0.5
T = TypeVar("T")


class ClusterLab(BaseLab):
    def __init__(self, store: Store, resources: Resources, progress: Progress, beacon: Beacon, can_grow: bool) -> None:
        super().__init__(store, resources, progress)
        self._beacon = beacon
        self._supply = Supply(resources.cpus_per_model, resources.gpus_per_model or 0, resources.wait_seconds)
        if can_grow:  # only a cluster with a worker can say whether it has GPUs and sees the store
            self._await_a_node()
            beacon.check_nodes()
        if resources.gpus_per_model is None and ray.cluster_resources().get("GPU"):
            self._supply.gpus = _SHARED_GPU
        if not (can_grow or self._supply.slots()):
            raise InputError(
                f"resources: each model asks for {self._supply}, which is more than this machine has. "
                "Lower cpus_per_model or gpus_per_model."
            )
        most = resources.max_trainers if can_grow else min(resources.max_trainers, self._supply.slots())
        trainer, linger = self._options, _LINGER_SECONDS
        if not (can_grow or self._supply.gpus):
            # On one machine, `most` is limit enough. Reserving nothing, a trainer can wait for the next cell's model.
            trainer, linger = trainer | {"num_cpus": 0}, _FREE_LINGER_SECONDS
        # Beside the driver, since any other node may vanish.
        coordinator = Coordinator.options(scheduling_strategy=on_node(this_node()))  # type: ignore[attr-defined]
        self._coordinator = coordinator.remote(trainer, most, linger)

    @property
    def _options(self) -> dict[str, Any]:
        return {"num_cpus": self._supply.cpus, "num_gpus": self._supply.gpus, "scheduling_strategy": "DEFAULT"}

    @property
    def parallelism(self) -> int:
        return min(max(self._supply.slots(), 1) + 1, 8)

    def _await_a_node(self) -> None:
        if not self._supply.slots():
            self.gather([os.getpid])  # any task is demand that an autoscaler sees

    def _build_all(self, specs: list[Spec]) -> dict[str, str]:
        keys = dict.fromkeys(spec.key for spec in specs)
        jobs = [
            Job(
                spec.key,
                [needed.key for needed in spec.inputs if needed.key in keys],
                ray.put(partial(_build, spec, self.store, self.resources, self._beacon)),
            )
            for spec in specs
        ]
        ray.get(self._coordinator.submit.remote(jobs))
        began = time.monotonic()
        while True:
            shares, failures, ended = ray.get(self._coordinator.status.remote(list(keys)))
            self._report(specs, shares)
            if ended:
                return failures
            self._supply.check()
            time.sleep(min(0.05 + (time.monotonic() - began) / 50, 1))  # each question takes CPU from the trainers

    def probe(self, probe: Probe, requests: Sequence[ProbeRequest]) -> list[list[Block]]:
        self._await_a_node()
        try:
            return stream_features(probe, requests, self.store, self._supply.cpus, self._supply.gpus)
        except ray.exceptions.RayError as error:
            raise RunError(_root_cause(error)) from error

    def gather(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        task: Any = _call.options(**self._options)
        results = [task.remote(call) for call in calls]
        try:
            while ray.wait(results, num_returns=len(results), timeout=1)[1]:
                self._supply.check()
            return ray.get(results)
        except ray.exceptions.RayError as error:
            raise RunError(_root_cause(error)) from error


@ray.remote
def _call(call: Callable[[], T]) -> T:
    return call()


def _build(
    spec: Spec, store: Store, resources: Resources, beacon: Beacon, report: Callable[[float], None]
) -> str | None:
    torch.set_num_threads(resources.cpus_per_model)  # sums split over other threads round differently
    try:
        beacon.check()
        building.build(spec, store, resources.checkpoint_seconds, report)
    except Exception as error:
        return describe(error)
    return None


def _root_cause(error: BaseException) -> str:
    while cause := getattr(error, "cause", None) or error.__cause__:
        error = cause
    return describe(error)
