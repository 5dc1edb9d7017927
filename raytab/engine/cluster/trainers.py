"""The trainer actors, and the coordinator that gives them work.

The coordinator asks for one trainer for each waiting task, and Ray starts as many as fit. So the pool takes its size
from the cluster, and the requests that do not fit are demand that an autoscaler can see.

This module must not import torch, so that the coordinator starts quickly.
"""

import asyncio
import heapq
import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import ray

from raytab.support.errors import describe

_ATTEMPTS = 4  # in a row with no progress: lost nodes deserve retries, but a model that exhausts memory does not
_FAILED_STARTS = 10  # of trainers, before the queue is given up
_BACKOFF_SECONDS = 3
_POLL_SECONDS = 0.05


@dataclass
class BuildTask:
    """One model or sample to build, and how far it has come."""

    key: str
    input_keys: list[str]  # of the tasks that it waits for
    work: ray.ObjectRef  # a function that takes a progress callback, and returns why it failed or None
    chain_length: int = 1  # the most tasks that must run one after another, starting with this one
    attempts: int = 0
    share_done: float = 0
    failure: str | None = None
    finished: bool = False
    dependents: list["BuildTask"] = field(default_factory=list)


@ray.remote
class Trainer:
    """A process that builds one model or sample at a time."""

    def ready(self) -> None:
        """Do nothing. The call returns once Ray has started the actor."""

    def run(self, key: str, work: Callable[[Callable[[float], None]], str | None], coordinator: Any) -> str | None:
        """Do the work, and report its progress to the coordinator. Return why it failed, or None."""
        return work(lambda share: coordinator.report.remote(key, share))


@ray.remote(num_cpus=0)
class Coordinator:
    """The queue of build tasks and the pool of trainers. It runs each key once, however many callers ask for it."""

    def __init__(self, trainer_options: dict[str, Any], max_trainers: int, idle_seconds: float) -> None:
        self._options = trainer_options
        self._idle_seconds = idle_seconds
        self._max_trainers = max_trainers
        self._tasks: dict[str, BuildTask] = {}
        self._queue: list[tuple[int, int, BuildTask]] = []  # a heap of the tasks whose inputs are ready
        self._arrivals = itertools.count()
        self._trainers: set[asyncio.Task[None]] = set()  # a `_serve` coroutine for each
        self._starting: set[asyncio.Task[Any]] = set()  # those whose trainers Ray has yet to start
        self._failed_starts: list[float] = []  # their times, since a trainer last started
        self._busy = 0  # trainers that are running a task

    async def submit(self, tasks: list[BuildTask]) -> None:
        """Add the tasks that are new. In `tasks`, each must come after those that it waits for."""
        new = []
        for task in tasks:
            if task.key not in self._tasks:
                self._tasks[task.key] = task
                new.append(task)
        for task in reversed(new):  # dependents first, so that a task's own chain is final before it is passed on
            for key in task.input_keys:
                needed = self._tasks[key]
                needed.dependents.append(task)
                needed.chain_length = max(needed.chain_length, task.chain_length + 1)
        for task in new:
            self._enqueue_if_ready(task)
        self._resize()

    async def report(self, key: str, share_done: float) -> None:
        """Record a task's progress. Any advance gives it a fresh set of attempts."""
        task = self._tasks[key]
        if share_done > task.share_done:
            task.share_done = share_done
            task.attempts = 0

    async def status(self, keys: list[str]) -> tuple[dict[str, float], dict[str, str], bool]:
        """Return the share done of each task, the reason for each failure, and whether all have ended."""
        tasks = [self._tasks[key] for key in keys]
        failures = {task.key: task.failure for task in tasks if task.failure}
        shares = {task.key: task.share_done for task in tasks}
        return shares, failures, all(task.finished for task in tasks)

    def _enqueue_if_ready(self, task: BuildTask) -> None:
        """Queue the task if all its inputs are built, and fail it if one of them has failed."""
        inputs = [self._tasks[key] for key in task.input_keys]
        if task.finished:
            return
        if any(needed.failure for needed in inputs):
            self._finish(task, "one of its inputs failed")
        elif all(needed.finished for needed in inputs):
            self._enqueue(task)

    def _enqueue(self, task: BuildTask) -> None:
        # The longest chain goes first. Left for last, it would keep one trainer busy and the rest idle.
        heapq.heappush(self._queue, (-task.chain_length, next(self._arrivals), task))

    def _next_task(self) -> BuildTask:
        return heapq.heappop(self._queue)[-1]

    def _finish(self, task: BuildTask, failure: str | None) -> None:
        task.finished = True
        task.share_done = 1
        task.failure = failure
        del task.work  # it holds training rows
        for dependent in task.dependents:
            self._enqueue_if_ready(dependent)

    def _resize(self) -> None:
        """Ask for a trainer for each running or queued task, and withdraw the requests that are no longer needed."""
        wanted = min(self._busy + len(self._queue), self._max_trainers)
        for _ in range(wanted - len(self._trainers)):
            serving = asyncio.create_task(self._serve())
            self._trainers.add(serving)
            self._starting.add(serving)
        while self._starting and len(self._trainers) > wanted:
            serving = self._starting.pop()
            self._trainers.discard(serving)
            serving.cancel()

    async def _serve(self) -> None:
        """Start a trainer and give it tasks. End it when it is idle, or its node could not be scaled down."""
        serving = asyncio.current_task()
        trainer = Trainer.options(**self._options).remote()  # type: ignore[attr-defined]
        try:
            await trainer.ready.remote()
            self._starting.discard(serving)
            self._failed_starts.clear()
            while await self._wait_for_work():
                await self._run(trainer, self._next_task())
        except ray.exceptions.RayError as error:
            if serving in self._starting:
                await self._after_failed_start(error)
        finally:
            ray.kill(trainer)
            self._starting.discard(serving)
            self._trainers.discard(serving)
            self._resize()

    async def _after_failed_start(self, error: Exception) -> None:
        """Back off, and fail the queued tasks if trainers keep failing to start.

        A lost node takes all the trainers that were queued for it, so failures close together count once.
        """
        if not self._failed_starts or time.monotonic() - self._failed_starts[-1] >= _BACKOFF_SECONDS:
            self._failed_starts.append(time.monotonic())
        if len(self._failed_starts) >= _FAILED_STARTS and not self._busy:
            self._failed_starts.clear()
            while self._queue:
                self._finish(self._next_task(), f"no trainer could start ({type(error).__name__})")
        await asyncio.sleep(_BACKOFF_SECONDS)

    async def _wait_for_work(self) -> bool:
        """Return whether a task is queued within the idle time.

        A caller often follows one task with another, and a new trainer takes seconds to start.
        """
        deadline = time.monotonic() + self._idle_seconds
        while not self._queue and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
        return bool(self._queue)

    async def _run(self, trainer: Any, task: BuildTask) -> None:
        self._busy += 1
        try:
            failure = await trainer.run.remote(task.key, task.work, ray.get_runtime_context().current_actor)
            self._finish(task, failure)
        except ray.exceptions.RayTaskError as error:
            self._finish(task, describe(error.cause))
        except ray.exceptions.RayError as error:
            self._retry(task, error)
            raise
        finally:
            self._busy -= 1
            self._resize()

    def _retry(self, task: BuildTask, error: Exception) -> None:
        task.attempts += 1
        if task.attempts < _ATTEMPTS:
            self._enqueue(task)
        else:
            self._finish(task, f"its trainer died {_ATTEMPTS} times, perhaps out of memory ({type(error).__name__})")
