"""The pretend GPU's faults and memory. These tests use it even where there is a real one."""

import functools

import pytest
import torch

from raytab.support import devices
from tests.pretend_gpu import pretend_gpu

pytestmark = pytest.mark.gpu


def test_with_an_old_driver_cuda_is_unavailable_and_says_why():
    with pretend_gpu("old_driver"):
        with pytest.warns(UserWarning, match="CUDA initialization"):
            assert torch.backends.cuda.is_built() and not torch.cuda.is_available()
        for start in (torch.cuda.get_device_name, torch.ones(1).cuda):
            with pytest.raises(RuntimeError, match="The NVIDIA driver on your system is too old"):
                start()
        assert not torch.cuda.is_initialized()


def test_a_gpu_that_is_too_old_is_available_but_runs_no_kernel():
    with pretend_gpu("too_old"):
        assert torch.cuda.is_available()
        assert "sm_{}{}".format(*torch.cuda.get_device_capability()) not in torch.cuda.get_arch_list()
        with pytest.raises(RuntimeError, match="CUDA error: no kernel image is available for execution on the device"):
            torch.ones(2, device="cuda")
        assert torch.ones(2).sum() == 2


@pytest.mark.parametrize("fault", [None, "wrong_sums"])
def test_wrong_sums_spoil_only_the_gpus_products(fault):
    with pretend_gpu(fault):
        x = torch.ones(3, 3)
        assert (x @ x == 3).all() and x.cuda().sum() == 9
        for product in (torch.mm, torch.nn.functional.linear, lambda a, b: a[None] @ b[None]):
            assert bool((product(x.cuda(), x.cuda()) == 3).all()) == (fault is None)


def test_memory_is_counted_kept_and_limited():
    with pretend_gpu(total_bytes=2**24):
        assert not torch.cuda.is_initialized()
        x = torch.zeros(2**20, device="cuda")
        assert torch.cuda.is_initialized() and torch.cuda.mem_get_info() == (3 * 2**22, 2**24)
        assert (x + 1).sum() == 2**20
        assert torch.cuda.memory_allocated() == 2**22 and torch.cuda.memory_reserved() >= 2**23
        torch.cuda.empty_cache()
        assert torch.cuda.memory_reserved() == 2**22 < torch.cuda.max_memory_reserved()
        torch.cuda.reset_peak_memory_stats()
        assert torch.cuda.max_memory_reserved() == 2**22
        with pytest.raises(torch.OutOfMemoryError):
            x.repeat(4)


def test_what_was_cached_about_the_device_is_forgotten_on_entry_and_on_exit(monkeypatch):
    monkeypatch.setattr(devices, "remembered", functools.cache(lambda: torch.Generator), raising=False)
    real = devices.remembered()
    with pretend_gpu():
        assert devices.remembered() is not real
    assert devices.remembered() is real
