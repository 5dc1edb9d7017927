"""The doctor's check of a GPU, and what the rest of raytab does with a GPU that fails it."""

import pytest
import torch

import raytab
from raytab.engine.checks.gpu import check_gpu
from raytab.support.devices import GpuMemoryMeter
from tests.pretend_gpu import pretend_gpu
from tests.samples import patients


@pytest.mark.gpu
def test_a_sound_gpu_agrees_with_the_cpu(gpu):
    check = check_gpu("GPU 0", thorough=True)
    assert check.status != "problem" and "agrees with the CPU" in check.message and " ms" in check.message


@pytest.mark.gpu
def test_memory_is_measured_for_each_piece_of_work(gpu):
    _, total = torch.cuda.mem_get_info()
    first = GpuMemoryMeter()
    assert first.share() is None
    large = torch.empty(2**28, dtype=torch.uint8, device=gpu)
    del large
    large_share = first.share()
    second = GpuMemoryMeter()
    small = torch.empty(2**26, dtype=torch.uint8, device=gpu)
    assert (large_share - second.share()) * total == pytest.approx(2**28 - small.nbytes, rel=0.2)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("old_driver", "LD_LIBRARY_PATH"), ("too_old", "compute capability 6.0"), ("wrong_sums", "other weights")],
)
def test_a_faulty_gpu_is_a_problem_whose_cause_is_named(fault, cause):
    with pretend_gpu(fault):
        check = check_gpu("GPU 3", thorough=True)
    assert check.status == "problem" and "GPU 3" in check.message and cause in check.message


def test_a_gpu_that_other_work_has_filled_is_not_called_broken():
    with pretend_gpu(total_bytes=1):
        check = check_gpu("GPU 0", thorough=False)
    assert check.status == "warning" and "other work" in check.message


def test_an_audit_from_files_goes_on_beside_a_gpu_that_is_too_old():
    rows = patients(120)
    with pretend_gpu("too_old"):
        result = raytab.audit(rows[:60], rows[60:], rows[:60], settings={"attacks": ["dcr"], "quality": False})
    assert not result.failed and result.worst_case.auc > 0.99
    assert any("compute capability 6.0" in warning for warning in result.warnings)
