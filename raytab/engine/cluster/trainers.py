"""The trainer actors, and the coordinator that gives them work.

The coordinator asks for one trainer for each ready task, and Ray starts as many as fit. So the pool takes its size
from the cluster, and the requests that do not fit are demand that an autoscaler can see.

This module must not import torch, so that the coordinator starts quickly.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import ray

from raytab.engine.cluster.nodes import Reservation
from raytab.engine.cluster.packing import GpuPacking
from raytab.engine.cluster.relay import relaying_warnings
from raytab.engine.cluster.task_queue import BuildTask, TaskQueue, Workload
from raytab.support.errors import RunError, describe

_ATTEMPTS = 4  # in a row with no progress: lost nodes deserve retries, but a model that exhausts memory does not
_FAILED_STARTS = 10  # of trainers, before their tasks are given up
_BACKOFF_SECONDS = 3
_POLL_SECONDS = 0.05
_REPEAT_WARNING_SECONDS = 60  # many trainers give the same warning at once
Report = Callable[[float, float | None], None]  # takes the share of a task that is done, and of a GPU's memory


class GpuMemoryError(RunError):
    """A task ran out of GPU memory. It may succeed with a GPU to itself."""


@ray.remote
class Trainer:
    """A process that builds one model or sample at a time."""

    def ready(self) -> None:
        """Do nothing. The call returns once Ray has started the actor."""

    def run(self, key: str, work: Callable[[Report], str | None], coordinator: Any) -> str | None:
        """Do the work, and send its progress and warnings to the coordinator. Return why it failed, or None."""
        with relaying_warnings(coordinator):
            return work(partial(coordinator.report.remote, key))


@dataclass(eq=False)
class _PoolMember:
    """A trainer, from the request for it until its end."""

    gpu_share: float
    started: bool = False
    busy: bool = False


@ray.remote(num_cpus=0)
class Coordinator:
    """The queue of build tasks and the pool of trainers, which all of a job's callers share.

    Args:
        reservation: What each trainer reserves. One that takes GPU tasks adds a share of a GPU.
        gpu_share: That share if the job has set it, or None to choose it from measured memory.
        max_trainers: The most trainers to have or to ask for.
        idle_seconds: How long a trainer waits for another task.
    """

    def __init__(
        self,
        reservation: Reservation,
        gpu_share: float | None,
        max_trainers: int,
        idle_seconds: float,
    ) -> None:
        self._reservation = reservation
        self._packing = GpuPacking(gpu_share)
        self._max_trainers = max_trainers
        self._idle_seconds = idle_seconds
        self._queue = TaskQueue()
        self._pool: dict[_PoolMember, asyncio.Task[None]] = {}  # each with its `_serve` coroutine
        self._tasks_per_gpu = 0.0
        self._failed_starts: list[float] = []  # their times, since a trainer last started
        self._warnings: asyncio.Queue[str | None] = asyncio.Queue()
        self._warned_at: dict[str, float] = {}

    async def submit(self, tasks: list[BuildTask]) -> None:
        """Add the tasks that are new. In `tasks`, each must come after those that it waits for."""
        self._queue.add(tasks)
        self._resize()

    async def report(self, key: str, share_done: float, gpu_memory: float | None) -> None:
        """Record a task's progress and its share of a GPU's memory. Any advance gives it a fresh set of attempts."""
        task = self._queue.tasks[key]
        if share_done > task.share_done:
            task.share_done = share_done
            task.attempts = 0
        if task.workload and gpu_memory and self._packing.record(task.workload, gpu_memory):
            self._resize()

    async def status(self, keys: list[str]) -> tuple[dict[str, float], dict[str, str], set[str]]:
        """Return the share done of each task, the reason for each failure, and the keys of those yet to end."""
        tasks = [self._queue.tasks[key] for key in keys]
        shares = {task.key: task.share_done for task in tasks}
        failures = {task.key: task.failure for task in tasks if task.failure}
        return shares, failures, {task.key for task in tasks if not task.finished}

    async def put_warning(self, warning: str) -> None:
        """Keep a worker's warning for the driver, unless the same one has just been given."""
        now = time.monotonic()
        if warning not in self._warned_at or now - self._warned_at[warning] >= _REPEAT_WARNING_SECONDS:
            self._warned_at[warning] = now
            self._warnings.put_nowait(warning)

    async def end_warnings(self) -> None:
        """Make `next_warning` return None after the warnings that it holds now."""
        self._warnings.put_nowait(None)

    async def next_warning(self) -> str | None:
        """Wait for a worker's warning, and return it."""
        return await self._warnings.get()

    def _accepts(self, member: _PoolMember, workload: Workload) -> bool:
        if workload is None:
            return not member.gpu_share
        return self._packing.suits(member.gpu_share, workload, self._tasks_per_gpu)

    def _resize(self) -> None:
        """Ask for a trainer for each ready task that has none, and withdraw the requests that are no longer needed."""
        ready = self._queue.ready_counts()
        self._tasks_per_gpu = self._count_tasks_per_gpu(ready)

        # Idle trainers are matched first, then the oldest requests, which are the nearest to being met.
        spare = sorted((member for member in self._pool if not member.busy), key=lambda member: not member.started)
        wanted: list[float] = []
        for workload, count in ready.items():
            matched = set([member for member in spare if self._accepts(member, workload)][:count])
            spare = [member for member in spare if member not in matched]
            wanted += [self._share_for(workload)] * (count - len(matched))
        for member in spare:
            if not member.started:
                self._pool.pop(member).cancel()
        for share in wanted[: self._max_trainers - len(self._pool)]:
            self._request(share)
        for workload in ready:
            if not any(self._accepts(member, workload) for member in self._pool):
                self._make_room_for(workload)

    def _count_tasks_per_gpu(self, ready: dict[Workload, int]) -> float:
        """Return how many GPU tasks could be running on each GPU, if its memory were no limit."""
        tasks = sum(count for workload, count in ready.items() if workload)
        tasks += sum(member.busy for member in self._pool if member.gpu_share)
        if not tasks:
            return 0
        at_once = min(tasks, self._max_trainers, self._reservation.most_beside_gpus())
        return at_once / max(self._reservation.cluster_gpus(), 1)

    def _request(self, share: float) -> None:
        member = _PoolMember(share)
        self._pool[member] = asyncio.create_task(self._serve(member))

    def _make_room_for(self, workload: Workload) -> None:
        """In a full pool, give a workload the place of the newest request that is not the only one of its size.

        Requests for GPUs that the cluster lacks would otherwise keep work for its CPUs waiting.
        """
        shares = Counter(member.gpu_share for member in self._pool)
        for member in reversed(list(self._pool)):
            if not member.started and shares[member.gpu_share] > 1:
                self._pool.pop(member).cancel()
                self._request(self._share_for(workload))
                return

    def _share_for(self, workload: Workload) -> float:
        return self._packing.share(workload, self._tasks_per_gpu) if workload else 0

    async def _serve(self, member: _PoolMember) -> None:
        """Start a trainer and give it tasks. End it when it is idle, or its node could not be scaled down."""
        options = replace(self._reservation, gpus=member.gpu_share).options()
        trainer = Trainer.options(**options).remote()  # type: ignore[attr-defined]
        try:
            await trainer.ready.remote()
            member.started = True
            self._failed_starts.clear()
            while task := await self._next_task(member):
                await self._run(member, trainer, task)
                if task.failure and member.gpu_share:  # after some CUDA errors, a process can never compute again
                    break
        except ray.exceptions.RayError as error:
            if not member.started:
                await self._after_failed_start(member, error)
        finally:
            ray.kill(trainer)
            if self._pool.pop(member, None):  # a request that was withdrawn has left the pool already
                self._resize()

    async def _after_failed_start(self, member: _PoolMember, error: Exception) -> None:
        """Back off, and fail the tasks that this trainer was for if trainers keep failing to start.

        A lost node takes all the trainers that were queued for it, so failures close together count once.
        """
        if not self._failed_starts or time.monotonic() - self._failed_starts[-1] >= _BACKOFF_SECONDS:
            self._failed_starts.append(time.monotonic())
        if len(self._failed_starts) >= _FAILED_STARTS and not any(other.busy for other in self._pool):
            self._failed_starts.clear()
            while task := self._queue.take(partial(self._accepts, member)):
                self._queue.finish(task, f"no trainer could start ({type(error).__name__})")
        await asyncio.sleep(_BACKOFF_SECONDS)

    async def _next_task(self, member: _PoolMember) -> BuildTask | None:
        """Take a task that suits the trainer, or return None if there is none within the idle time.

        A caller often follows one task with another, and a new trainer takes seconds to start.
        """
        deadline = time.monotonic() + self._idle_seconds
        while True:
            task = self._queue.take(partial(self._accepts, member))
            if task or time.monotonic() >= deadline:
                return task
            await asyncio.sleep(_POLL_SECONDS)

    async def _run(self, member: _PoolMember, trainer: Any, task: BuildTask) -> None:
        member.busy = True
        self._resize()  # another trainer may have been asked for on this task's behalf
        try:
            failure = await trainer.run.remote(task.key, task.work, ray.get_runtime_context().current_actor)
            self._queue.finish(task, failure)
        except ray.exceptions.RayTaskError as error:
            exhausted = isinstance(error.cause, GpuMemoryError)
            if exhausted and task.workload and self._packing.record_exhaustion(task.workload, member.gpu_share):
                self._queue.enqueue(task)
            else:
                self._queue.finish(task, describe(error.cause))
        except ray.exceptions.RayError as error:
            self._retry(task, error)
            raise
        finally:
            member.busy = False
            self._resize()

    def _retry(self, task: BuildTask, error: Exception) -> None:
        task.attempts += 1
        if task.attempts < _ATTEMPTS:
            self._queue.enqueue(task)
        else:
            reason = f"its trainer died {_ATTEMPTS} times, perhaps out of memory ({type(error).__name__})"
            self._queue.finish(task, reason)
