"""The trainer actors, and the coordinator that hands them work.

The coordinator asks for one trainer for each waiting job, and Ray starts as many as fit. So the pool takes
its size from the cluster, and the rest are demand that an autoscaler can see. It imports no torch.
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

_ATTEMPTS = 4  # in a row with no headway: lost nodes deserve retries, but a model that exhausts memory does not
_FAILED_STARTS, _BACKOFF_SECONDS = 10, 3
_POLL_SECONDS = 0.05


@dataclass
class Job:
    key: str
    after: list[str]  # keys of the jobs that it waits for
    work: ray.ObjectRef  # a function that takes a progress callback, and returns why it failed or None
    chain: int = 1  # the most jobs that must run one after another, starting with this
    attempts: int = 0
    share_done: float = 0
    failure: str | None = None
    finished: bool = False
    waiting: list["Job"] = field(default_factory=list)


@ray.remote
class Trainer:
    def ready(self) -> None:
        pass

    def run(self, key: str, work: Callable[[Callable[[float], None]], str | None], coordinator: Any) -> str | None:
        return work(lambda share: coordinator.report.remote(key, share))


@ray.remote(num_cpus=0)
class Coordinator:
    """Runs each key once, however many callers ask for it."""

    def __init__(self, trainer_options: dict[str, Any], max_trainers: int, linger_seconds: float) -> None:
        self._options = trainer_options
        self._linger_seconds = linger_seconds
        self._max_trainers = max_trainers
        self._jobs: dict[str, Job] = {}
        self._queue: list[tuple[int, int, Job]] = []
        self._arrivals = itertools.count()
        self._trainers: set[asyncio.Task[None]] = set()
        self._starting: set[asyncio.Task[Any]] = set()
        self._failed_starts: list[float] = []  # their times, since a trainer last started
        self._busy = 0

    async def submit(self, jobs: list[Job]) -> None:
        """Each job must come after those that it waits for."""
        new = [job for job in jobs if self._jobs.setdefault(job.key, job) is job]
        for job in reversed(new):
            for needed in map(self._jobs.__getitem__, job.after):
                needed.waiting.append(job)
                needed.chain = max(needed.chain, job.chain + 1)
        for job in new:
            self._release(job)
        self._resize()

    async def report(self, key: str, share_done: float) -> None:
        if share_done > (job := self._jobs[key]).share_done:
            job.share_done, job.attempts = share_done, 0

    async def status(self, keys: list[str]) -> tuple[dict[str, float], dict[str, str], bool]:
        """How far each job has come, why each failure failed, and whether all have ended."""
        jobs = [self._jobs[key] for key in keys]
        failures = {job.key: job.failure for job in jobs if job.failure}
        return {job.key: job.share_done for job in jobs}, failures, all(job.finished for job in jobs)

    def _release(self, job: Job) -> None:
        inputs = [self._jobs[key] for key in job.after]
        if job.finished:
            return
        if any(needed.failure for needed in inputs):
            self._finish(job, "one of its inputs failed")
        elif all(needed.finished for needed in inputs):
            self._enqueue(job)

    def _enqueue(self, job: Job) -> None:
        """The longest chain goes first. Left for last, it would keep one trainer busy and the rest idle."""
        heapq.heappush(self._queue, (-job.chain, next(self._arrivals), job))

    def _next_job(self) -> Job:
        return heapq.heappop(self._queue)[-1]

    def _finish(self, job: Job, failure: str | None) -> None:
        job.finished, job.share_done, job.failure = True, 1, failure
        del job.work  # it holds training rows
        for dependent in job.waiting:
            self._release(dependent)

    def _resize(self) -> None:
        wanted = min(self._busy + len(self._queue), self._max_trainers)
        for _ in range(wanted - len(self._trainers)):
            task = asyncio.create_task(self._serve())
            self._trainers.add(task)
            self._starting.add(task)
        while self._starting and len(self._trainers) > wanted:
            task = self._starting.pop()
            self._trainers.discard(task)
            task.cancel()

    async def _serve(self) -> None:
        """One trainer's life. An idle one leaves, since it would keep its node from being scaled down."""
        task = asyncio.current_task()
        trainer = Trainer.options(**self._options).remote()  # type: ignore[attr-defined]
        try:
            await trainer.ready.remote()
            self._starting.discard(task)
            self._failed_starts.clear()
            while await self._has_work():
                await self._run(trainer, self._next_job())
        except ray.exceptions.RayError as error:
            if task in self._starting:
                await self._after_failed_start(error)
        finally:
            ray.kill(trainer)
            self._starting.discard(task)
            self._trainers.discard(task)
            self._resize()

    async def _after_failed_start(self, error: Exception) -> None:
        """A lost node takes all the trainers that were queued for it, so failures close together count once."""
        if not self._failed_starts or time.monotonic() - self._failed_starts[-1] >= _BACKOFF_SECONDS:
            self._failed_starts.append(time.monotonic())
        if len(self._failed_starts) >= _FAILED_STARTS and not self._busy:
            self._failed_starts.clear()
            while self._queue:
                self._finish(self._next_job(), f"no trainer could start ({type(error).__name__})")
        await asyncio.sleep(_BACKOFF_SECONDS)

    async def _has_work(self) -> bool:
        """A caller often follows one job with another, and a new trainer takes seconds to start."""
        deadline = time.monotonic() + self._linger_seconds
        while not self._queue and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
        return bool(self._queue)

    async def _run(self, trainer: Any, job: Job) -> None:
        self._busy += 1
        try:
            self._finish(job, await trainer.run.remote(job.key, job.work, ray.get_runtime_context().current_actor))
        except ray.exceptions.RayTaskError as error:
            self._finish(job, describe(error.cause))
        except ray.exceptions.RayError as error:
            self._retry(job, error)
            raise
        finally:
            self._busy -= 1
            self._resize()

    def _retry(self, job: Job, error: Exception) -> None:
        job.attempts += 1
        if job.attempts < _ATTEMPTS:
            self._enqueue(job)
        else:
            self._finish(job, f"its trainer died {_ATTEMPTS} times, perhaps out of memory ({type(error).__name__})")
