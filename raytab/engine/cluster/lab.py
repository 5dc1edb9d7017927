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
from raytab.engine.cluster.nodes import Capacity, StoreMarker, on_node, this_node
from raytab.engine.cluster.probing import stream_features
from raytab.engine.cluster.trainers import BuildTask, Coordinator
from raytab.engine.lab import BaseLab, Progress
from raytab.engine.resources import Resources
from raytab.engine.store import Store
from raytab.generators.specs import Spec
from raytab.support.errors import InputError, RunError, describe

# How long an idle trainer waits for more work. One that reserves CPUs or a GPU keeps them from other tasks.
_IDLE_SECONDS = 0.2
_UNRESERVED_IDLE_SECONDS = 30
_DEFAULT_GPUS_PER_MODEL = 0.5
_MAX_PARALLELISM = 8
T = TypeVar("T")


class ClusterLab(BaseLab):
    """A lab that trains on Ray actors, probes through Ray Data, and makes other calls as Ray tasks.

    `can_grow` says that nodes may join, so that the lab waits for room where it would otherwise refuse the job.
    """

    def __init__(
        self, store: Store, resources: Resources, progress: Progress, marker: StoreMarker, can_grow: bool
    ) -> None:
        super().__init__(store, resources, progress)
        self._marker = marker
        self._capacity = Capacity(resources.cpus_per_model, resources.gpus_per_model or 0, resources.wait_seconds)
        if can_grow:  # only a cluster with a worker can say whether it has GPUs and sees the store
            self._await_a_node()
            marker.check_other_nodes()
        if resources.gpus_per_model is None and ray.cluster_resources().get("GPU"):
            self._capacity.gpus = _DEFAULT_GPUS_PER_MODEL
        if not (can_grow or self._capacity.slots()):
            raise InputError(
                f"resources: each model asks for {self._capacity}, which is more than this machine has. "
                "Lower cpus_per_model or gpus_per_model."
            )
        self._coordinator = self._start_coordinator(can_grow)

    def _start_coordinator(self, can_grow: bool) -> Any:
        max_trainers = self.resources.max_trainers
        if not can_grow:
            max_trainers = min(max_trainers, self._capacity.slots())
        trainer_options = self._ray_options
        idle_seconds = _IDLE_SECONDS
        if not (can_grow or self._capacity.gpus):
            # On one machine, `max_trainers` is limit enough. A trainer that reserves nothing is in nobody's way,
            # so it can wait for the model of a study's next cell.
            trainer_options = trainer_options | {"num_cpus": 0}
            idle_seconds = _UNRESERVED_IDLE_SECONDS
        # It runs beside the driver, since any other node may vanish.
        coordinator = Coordinator.options(scheduling_strategy=on_node(this_node()))  # type: ignore[attr-defined]
        return coordinator.remote(trainer_options, max_trainers, idle_seconds)

    @property
    def _ray_options(self) -> dict[str, Any]:
        """What a trainer or a task reserves. "DEFAULT" keeps it out of the placement group of a Tune trial."""
        return {"num_cpus": self._capacity.cpus, "num_gpus": self._capacity.gpus, "scheduling_strategy": "DEFAULT"}

    @property
    def parallelism(self) -> int:
        return min(max(self._capacity.slots(), 1) + 1, _MAX_PARALLELISM)

    def _await_a_node(self) -> None:
        if not self._capacity.slots():
            self.gather([os.getpid])  # any task is demand that an autoscaler sees

    def _build_all(self, specs: list[Spec]) -> dict[str, str]:
        keys = dict.fromkeys(spec.key for spec in specs)
        tasks = []
        for spec in specs:
            input_keys = [needed.key for needed in spec.inputs if needed.key in keys]
            work = ray.put(partial(_build, spec, self.store, self.resources, self._marker))
            tasks.append(BuildTask(spec.key, input_keys, work))
        ray.get(self._coordinator.submit.remote(tasks))

        began = time.monotonic()
        while True:
            shares, failures, ended = ray.get(self._coordinator.status.remote(list(keys)))
            self._report(specs, shares)
            if ended:
                return failures
            self._capacity.check()
            waited = time.monotonic() - began
            time.sleep(min(0.05 + waited / 50, 1))  # ever less often, since each poll takes CPU from the trainers

    def probe(self, probe: Probe, requests: Sequence[ProbeRequest]) -> list[list[Block]]:
        self._await_a_node()
        try:
            return stream_features(probe, requests, self.store, self._capacity.cpus, self._capacity.gpus)
        except ray.exceptions.RayError as error:
            raise RunError(_root_cause(error)) from error

    def gather(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        task: Any = _call.options(**self._ray_options)
        results = [task.remote(call) for call in calls]
        try:
            while True:
                _, pending = ray.wait(results, num_returns=len(results), timeout=1)
                if not pending:
                    break
                self._capacity.check()
            return ray.get(results)
        except ray.exceptions.RayError as error:
            raise RunError(_root_cause(error)) from error


@ray.remote
def _call(call: Callable[[], T]) -> T:
    return call()


def _build(
    spec: Spec, store: Store, resources: Resources, marker: StoreMarker, report: Callable[[float], None]
) -> str | None:
    """Build one spec on a trainer. Return the reason if it fails, and otherwise None."""
    torch.set_num_threads(resources.cpus_per_model)  # sums split over other threads round differently
    try:
        marker.check_this_node()
        building.build(spec, store, resources.checkpoint_seconds, report)
    except Exception as error:
        return describe(error)
    return None


def _root_cause(error: BaseException) -> str:
    """Describe the error that lies beneath Ray's wrappers."""
    cause = getattr(error, "cause", None) or error.__cause__
    return _root_cause(cause) if cause else describe(error)
