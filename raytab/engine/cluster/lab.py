"""The lab that spreads its work over Ray."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import ray

from raytab.attacks.lab import Block, Probe, ProbeRequest
from raytab.engine.checks.store import StoreMarker
from raytab.engine.cluster import probing
from raytab.engine.cluster.nodes import NodeWait, Reservation, on_node, this_node, warning_while_no_node
from raytab.engine.cluster.packing import UNMEASURED_SHARE
from raytab.engine.cluster.readiness import check_cluster
from raytab.engine.cluster.relay import relaying_warnings
from raytab.engine.cluster.task_queue import BuildTask
from raytab.engine.cluster.trainers import Coordinator
from raytab.engine.cluster.work import build_on_trainer, call_on_cpu, call_on_gpu
from raytab.engine.lab import BaseLab, Progress, Trial, TrialResult
from raytab.engine.resources import Resources
from raytab.engine.store import Store
from raytab.generators.specs import Spec
from raytab.support.devices import GpuUse
from raytab.support.errors import InputError, RunError, describe

# How long an idle trainer waits for more work. One that reserves CPUs or a GPU keeps them from other tasks.
_IDLE_SECONDS = 0.2
_UNRESERVED_IDLE_SECONDS = 30
_MAX_PARALLELISM = 8
_FIRST_FETCH_SECONDS = 10  # how long a task that holds a GPU waits for a block of features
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
        self._node_wait = NodeWait(resources.wait_seconds)
        self._on_cpu = Reservation(resources.cpus_per_model)
        asked_for = replace(self._on_cpu, gpus=resources.gpus_per_model or 0)
        if not (can_grow or asked_for.slots()):
            raise InputError(
                f"resources: each model asks for {asked_for}, which is more than this machine has. "
                "Lower cpus_per_model or gpus_per_model."
            )
        self._await_a_node(asked_for)  # only a cluster with a worker can say whether it has GPUs and sees the store
        self._readiness = check_cluster(marker, resources.gpus_per_model)
        self._on_gpu = Reservation(
            resources.cpus_per_model, resources.gpus_per_model or UNMEASURED_SHARE, self._readiness.avoided_nodes
        )
        self.coordinator = self._start_coordinator(can_grow)

    def _start_coordinator(self, can_grow: bool) -> Any:
        reservation = self._on_gpu
        max_trainers = self.resources.max_trainers
        idle_seconds = _IDLE_SECONDS
        if not (can_grow or self._readiness.has_gpus):
            # On one machine, a limit on their number is enough. A trainer that reserves nothing is in nobody's way,
            # so it can wait for the model of a study's next cell.
            reservation = Reservation(cpus=0)
            max_trainers = min(max_trainers, self._on_cpu.slots())
            idle_seconds = _UNRESERVED_IDLE_SECONDS
        # It runs beside the driver, since any other node may vanish.
        coordinator = Coordinator.options(scheduling_strategy=on_node(this_node()))  # type: ignore[attr-defined]
        return coordinator.remote(reservation, self.resources.gpus_per_model or None, max_trainers, idle_seconds)

    def _reservation(self, gpu_use: GpuUse) -> Reservation:
        """Return what a piece of work reserves. Raise `RunError` if it needs a GPU that was asked for and is broken."""
        readiness = self._readiness
        asked_for_gpus = bool(self.resources.gpus_per_model)
        if gpu_use == "torch" and asked_for_gpus and readiness.broken_gpus:
            lines = [check.sentence() for check in readiness.broken_gpus]
            raise RunError("\n".join([*lines, "To go on without these GPUs, leave resources.gpus_per_model unset."]))
        available = readiness.has_working_gpus if gpu_use == "torch" else readiness.has_gpus
        return self._on_gpu if gpu_use != "never" and (asked_for_gpus or available) else self._on_cpu

    def _machine_warnings(self) -> list[str]:
        return list(self._readiness.warnings)

    def relaying_warnings(self) -> contextlib.AbstractContextManager[None]:
        return relaying_warnings(self.coordinator)

    @property
    def parallelism(self) -> int:
        return min(max(self._on_cpu.slots(), 1) + 1, _MAX_PARALLELISM)

    def _await_a_node(self, needed: Reservation) -> None:
        if not needed.slots():
            task = ray.remote(max_calls=1)(lambda: os.getpid())  # any task is demand that an autoscaler sees
            self._wait([task.options(**needed.options()).remote()], needed)

    def _wait(self, refs: list[ray.ObjectRef], needed: Reservation) -> None:
        """Wait until `refs` exist, without fetching them. `needed` is what the tasks that make them reserve."""
        while ray.wait(refs, num_returns=len(refs), timeout=1, fetch_local=False)[1]:
            self._node_wait.check(needed)

    def _build_all(self, specs: list[Spec]) -> dict[str, str]:
        reservations = {spec.key: self._reservation(spec.gpu_use) for spec in specs}
        tasks = []
        for spec in specs:
            input_keys = [needed.key for needed in spec.inputs if needed.key in reservations]
            work = ray.put(partial(build_on_trainer, spec, self.store, self.resources, self._marker))
            tasks.append(BuildTask(spec.key, input_keys, work, spec.workload if reservations[spec.key].gpus else None))
        ray.get(self.coordinator.submit.remote(tasks))
        del tasks, work  # so that each model's training rows are freed when it is built

        began = time.monotonic()
        while True:
            shares, failures, unfinished = ray.get(self.coordinator.status.remote(list(reservations)))
            self._report(specs, shares)
            if not unfinished:
                return failures
            for needed in {reservations[key] for key in unfinished}:
                self._node_wait.check(needed)
            waited = time.monotonic() - began
            time.sleep(min(0.05 + waited / 50, 1))  # ever less often, since each poll takes CPU from the trainers

    def probe(self, probe: Probe, requests: Sequence[ProbeRequest]) -> list[list[Block]]:
        reservation = self._reservation("torch")
        self._await_a_node(reservation)
        with _as_run_errors(), warning_while_no_node(reservation):
            return probing.stream_features(probe, requests, self.store, self.resources, reservation, self.coordinator)

    def gather(self, calls: Sequence[Callable[[], T]], gpu: bool = False) -> list[T]:
        with _as_run_errors():
            return self._call_all(calls, self._reservation("unknown" if gpu else "never"))

    def learn(self, call: Callable[[], T], blocks: Sequence[Block]) -> T:
        reservation = self._reservation("torch")
        if not reservation.gpus:  # Ray takes back a task's CPUs while the task waits for an object
            return self.gather([call])[0]
        # Ray does not take back a GPU, which the task that remakes a lost block may need. So this task gives up on a
        # block that does not come, and the wait for the blocks is done here, with nothing reserved.
        fetch_seconds = _FIRST_FETCH_SECONDS
        with _as_run_errors():
            while True:
                self._wait(probing.refs_of(blocks), reservation)
                try:
                    return self._call_all([partial(probing.with_fetch_limit, fetch_seconds, call)], reservation)[0]
                except probing.BlockUnavailableError:
                    fetch_seconds *= 2  # in case the block exists, and the network is only slow

    def run_trials(
        self, trial: Trial, points: Sequence[dict[str, Any]], concurrency: int, report: Callable[[int], None]
    ) -> list[TrialResult]:
        from raytab.engine.cluster.tuning import run_grid  # only a study pays for importing Ray Tune

        return run_grid(trial, points, concurrency, report)

    def _call_all(self, calls: Sequence[Callable[[], T]], reservation: Reservation) -> list[T]:
        task = (call_on_gpu if reservation.gpus else call_on_cpu).options(**reservation.options())
        results = [task.remote(call, self.coordinator) for call in calls]
        self._wait(results, reservation)
        return ray.get(results)


@contextlib.contextmanager
def _as_run_errors() -> Iterator[None]:
    """Turn Ray's errors into a `RunError` that describes the error beneath Ray's wrappers."""
    try:
        yield
    except ray.exceptions.RayError as error:
        raise RunError(_root_cause(error)) from error


def _root_cause(error: BaseException) -> str:
    cause = getattr(error, "cause", None) or error.__cause__
    return _root_cause(cause) if cause else describe(error)
