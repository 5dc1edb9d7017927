"""Choosing the share of a GPU that a trainer reserves.

Ray fills one GPU before it uses the next, and models that share a GPU take turns on it. So they are packed no more
tightly than is needed to run them all at once, and never more tightly than their measured memory allows.
"""

import math

UNMEASURED_SHARE = 0.5
_MOST_ON_ONE_GPU = 8
_HEADROOM = 1.25  # on measured memory, since the allocator's peak varies from run to run


class GpuPacking:
    """The share of a GPU for each workload, where a workload is the models or samples of one recipe and size.

    Args:
        fixed_share: The share that the job has set for all of them, or None to choose each one's.
    """

    def __init__(self, fixed_share: float | None) -> None:
        self._fixed_share = fixed_share
        self._memory: dict[str, float] = {}  # the largest share of a GPU's memory that each workload has needed

    def record(self, workload: str, memory: float) -> bool:
        """Note that a task needed this share of a GPU's memory. Return whether fewer or more of them now fit."""
        before = self._most_on_one_gpu(workload)
        self._memory[workload] = max(memory, self._memory.get(workload, 0))
        return self._most_on_one_gpu(workload) != before

    def record_exhaustion(self, workload: str, share: float) -> bool:
        """Note that a task ran out of memory on `share` of a GPU. Return whether it will now get more."""
        self.record(workload, 1)
        return self._fixed_share is None and share < 1

    def share(self, workload: str, tasks_per_gpu: float) -> float:
        """Return the share for a new trainer, given how many tasks are running or ready for each GPU."""
        if self._fixed_share is not None:
            return self._fixed_share
        return _share_of(min(max(math.ceil(tasks_per_gpu), 1), self._most_on_one_gpu(workload)))

    def suits(self, share: float, workload: str, tasks_per_gpu: float) -> bool:
        """Return whether a trainer that holds `share` should take a task of this workload.

        A trainer takes seconds to replace, so it stays unless its share is too small, or would hold two of them.
        """
        if self._fixed_share is not None:
            return share == self._fixed_share
        return _share_of(self._most_on_one_gpu(workload)) <= share < 2 * self.share(workload, tasks_per_gpu)

    def _most_on_one_gpu(self, workload: str) -> int:
        if workload not in self._memory:
            return round(1 / UNMEASURED_SHARE)
        fitting = math.floor(1 / (_HEADROOM * self._memory[workload]))
        return min(max(fitting, 1), _MOST_ON_ONE_GPU)


def _share_of(trainers: int) -> float:
    """Return the share of one among so many trainers. It is rounded down to Ray's resolution, so that all fit."""
    return math.floor(10_000 / trainers) / 10_000
