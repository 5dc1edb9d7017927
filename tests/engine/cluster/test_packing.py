import math

import numpy as np
import pytest

from raytab.engine.cluster.packing import GpuPacking


@pytest.mark.parametrize(
    ("memory", "tasks_per_gpu", "share"),
    [
        (None, 0.4, 1),
        (None, 30, 0.5),
        (0.02, 1, 1),
        (0.02, 2.1, 0.3333),
        (0.02, 30, 0.125),
        (0.2, 30, 0.25),
        (0.5, 30, 1),
    ],
)
def test_models_are_packed_as_far_as_there_is_need_and_memory(memory, tasks_per_gpu, share):
    packing = GpuPacking(None)
    if memory:
        packing.record("model", memory)
    assert packing.share("model", tasks_per_gpu) == share
    assert packing.share("another", 30) == 0.5


def test_a_new_trainer_suits_its_workload_and_never_overfills_a_gpu():
    rng = np.random.default_rng(0)
    for memory, tasks_per_gpu in zip(rng.random(500) ** 3, rng.exponential(4, 500), strict=True):
        packing = GpuPacking(None)
        packing.record("model", memory)
        packing.record("model", memory / 2)
        share = packing.share("model", tasks_per_gpu)
        assert packing.suits(share, "model", tasks_per_gpu)  # or trainers would be replaced without end
        assert math.floor(1 / share) * memory <= 1
        assert not packing.suits(memory * 0.99, "model", tasks_per_gpu)


def test_a_share_that_the_job_has_set_is_kept():
    packing = GpuPacking(0.25)
    assert not packing.record_exhaustion("model", 0.25)
    assert packing.share("model", 1) == 0.25 and packing.suits(0.25, "model", 1)
