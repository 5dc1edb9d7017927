"""A pretend GPU, on which torch's CUDA paths run without one.

Its tensors live on the CPU, with a mark on their storage. It refuses what CUDA refuses: an operation that mixes marked
and unmarked tensors, a generator of the other device, `.numpy()`, and waiting for the host while a graph is captured.
As on CUDA, a seed gives other numbers than on the CPU, and `index_add_` adds in no fixed order. It says nothing of
speed, its memory figures are rough, and its arithmetic is the CPU's.
"""

import contextlib
import threading
from collections.abc import Iterator
from unittest import mock

import torch

from raytab.generators.nn import cuda_graphs
from raytab.support import devices
from tests.pretend_gpu.calls import Calls
from tests.pretend_gpu.cuda_module import replacements
from tests.pretend_gpu.device import Fault, Gpu, unobserved
from tests.pretend_gpu.kernels import Kernels

__all__ = ["on_cpu", "pretend_gpu"]


@contextlib.contextmanager
def pretend_gpu(fault: Fault | None = None, total_bytes: int = 16 * 2**30) -> Iterator[Gpu]:
    """Give torch one GPU, in this thread and in those that start meanwhile. Uses cannot be nested.

    Args:
        fault: With "old_driver", CUDA is unavailable and starting it raises the driver's error. With "too_old", it
            is available but has no kernels. With "wrong_sums", its matrix products are wrong.
        total_bytes: The size of its memory. Allocating more raises `torch.OutOfMemoryError`.
    """
    if hasattr(torch.cuda, "pretend"):
        raise RuntimeError("this process already has a pretend GPU")
    gpu = Gpu(fault, total_bytes)
    with contextlib.ExitStack() as stack:
        _forget_devices()
        stack.callback(_forget_devices)
        stack.callback(setattr, gpu, "present", False)
        stack.enter_context(mock.patch.object(torch.cuda, "pretend", gpu, create=True))
        for owner, name, value in [*replacements(gpu), (threading.Thread, "start", _start_with(gpu))]:
            stack.enter_context(mock.patch.object(owner, name, value))
        with Calls(gpu), Kernels(gpu):
            yield gpu


@contextlib.contextmanager
def on_cpu() -> Iterator[None]:
    """Hide the GPU, real or pretend, so that raytab works on the CPU."""
    with mock.patch.object(torch.cuda, "is_available", lambda: False), unobserved():
        yield


def _forget_devices() -> None:
    """Clear what raytab has cached about the GPU."""
    for module in (devices, cuda_graphs):
        for value in vars(module).values():
            if hasattr(value, "cache_clear"):
                value.cache_clear()


def _start_with(gpu: Gpu):
    """Return a `Thread.start` that takes the GPU along, since torch keeps its modes for each thread."""
    start = threading.Thread.start

    def start_with_gpu(thread):
        run = thread.run

        def run_with_gpu():
            with Calls(gpu), Kernels(gpu):
                run()

        thread.run = run_with_gpu
        start(thread)

    return start_with_gpu
