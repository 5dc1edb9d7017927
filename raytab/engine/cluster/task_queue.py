"""The models and samples that wait to be built, and the order in which they are taken."""

import heapq
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Workload = str | None  # what GPU tasks of the same size have in common; None for every task that needs no GPU


@dataclass
class BuildTask:
    """One model or sample to build, and how far it has come."""

    key: str
    input_keys: list[str]  # of the tasks that it waits for
    work: Any  # a reference to the function that `Trainer.run` calls
    workload: Workload = None
    chain_length: int = 1  # the most tasks that must run one after another, starting with this one
    attempts: int = 0
    share_done: float = 0
    failure: str | None = None
    finished: bool = False
    dependents: list["BuildTask"] = field(default_factory=list)


class TaskQueue:
    """Tasks by key. A task is ready once its inputs are built, and each key is run once, however often it is added."""

    def __init__(self) -> None:
        self.tasks: dict[str, BuildTask] = {}
        self._ready: dict[Workload, list[tuple[int, int, BuildTask]]] = {}  # a heap for each; none is empty
        self._arrivals = itertools.count()

    def add(self, tasks: list[BuildTask]) -> None:
        """Add the tasks that are new. In `tasks`, each must come after those that it waits for."""
        new = []
        for task in tasks:
            if task.key not in self.tasks:
                self.tasks[task.key] = task
                new.append(task)
        for task in reversed(new):  # dependents first, so that a task's own chain is final before it is passed on
            for key in task.input_keys:
                needed = self.tasks[key]
                needed.dependents.append(task)
                needed.chain_length = max(needed.chain_length, task.chain_length + 1)
        for task in new:
            self._enqueue_if_ready(task)

    def ready_counts(self) -> dict[Workload, int]:
        """Return the number of ready tasks of each workload, starting with the workload whose task is next."""
        ordered = sorted(self._ready, key=lambda workload: self._ready[workload][0])
        return {workload: len(self._ready[workload]) for workload in ordered}

    def take(self, accepts: Callable[[Workload], bool]) -> BuildTask | None:
        """Remove and return the next ready task whose workload is accepted, or None if there is none."""
        for workload in filter(accepts, self.ready_counts()):
            _, _, task = heapq.heappop(self._ready[workload])
            if not self._ready[workload]:
                del self._ready[workload]
            return task
        return None

    def enqueue(self, task: BuildTask) -> None:
        """Make a task ready, for the first time or for another attempt."""
        # The longest chain goes first. Left for last, it would keep one trainer busy and the rest idle.
        heapq.heappush(self._ready.setdefault(task.workload, []), (-task.chain_length, next(self._arrivals), task))

    def finish(self, task: BuildTask, failure: str | None) -> None:
        """End a task that has been taken, with the reason if it failed. Those that waited for it follow."""
        task.finished = True
        task.share_done = 1
        task.failure = failure
        task.work = None  # it holds training rows
        for dependent in task.dependents:
            self._enqueue_if_ready(dependent)

    def _enqueue_if_ready(self, task: BuildTask) -> None:
        """Queue the task if all its inputs are built, and fail it if one of them has failed."""
        inputs = [self.tasks[key] for key in task.input_keys]
        if task.finished:
            return
        if any(needed.failure for needed in inputs):
            self.finish(task, "one of its inputs failed")
        elif all(needed.finished for needed in inputs):
            self.enqueue(task)
