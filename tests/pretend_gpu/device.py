"""The state of a pretend GPU, and the mark that puts a tensor on it."""

import contextlib
import threading
from typing import Literal, get_args

import torch
from torch.utils._python_dispatch import _disable_current_modes

from tests.pretend_gpu.generator import Generator

Fault = Literal["old_driver", "too_old", "wrong_sums"]
CUDA = torch.device("cuda", 0)
OLD_DRIVER = (
    "The NVIDIA driver on your system is too old (found version 12040). Please update your GPU driver by downloading "
    "and installing a new version from the URL: http://www.nvidia.com/Download/index.aspx Alternatively, go to: "
    "https://pytorch.org to install a PyTorch version that has been compiled with your version of the CUDA driver."
)
_SEGMENT_BYTES = 2**21  # torch's allocator reserves memory in multiples of this


class _Call(threading.local):
    """What a thread's current call to torch implies for the kernels that it runs, which see only the CPU."""

    on_gpu = False  # where a tensor that is made from nothing belongs
    generator = None


class Gpu:
    """One pretend GPU. `kernels` counts the operations that have run on it, and `replays` the replays of graphs."""

    def __init__(self, fault: Fault | None, total_bytes: int) -> None:
        if fault not in (None, *get_args(Fault)):
            raise ValueError(f"unknown fault {fault!r}")
        self.fault = fault
        self.total_bytes = total_bytes
        self.present = True  # false once its `with` block has ended, which a thread may outlive
        self.initialized = False
        self.call = _Call()
        self.default_generator = Generator("cuda")
        self.capture = None  # the graph that is being captured
        self.kernels = 0
        self.replays = 0
        self.allocated = self.peak_allocated = 0
        self.reserved = self.peak_reserved = 0

    def initialize(self, device=None) -> None:
        """Start CUDA, as the first use of `device` does."""
        if self.fault == "old_driver":
            raise RuntimeError(OLD_DRIVER)
        index = device if device is None or isinstance(device, int) else torch.device(device).index
        if index:
            raise RuntimeError("CUDA error: invalid device ordinal")
        self.initialized = True

    def synchronize(self) -> None:
        """Make the host wait for the GPU, which ruins a capture."""
        if self.capture:
            self.capture.failed = True
            raise RuntimeError("CUDA error: operation not permitted when stream is capturing")

    def claim(self, storage: torch.UntypedStorage) -> None:
        """Put `storage` on this GPU, or account for its new size."""
        size = storage.nbytes()
        allocation = getattr(storage, "allocation", None)
        if allocation and allocation.size == size:
            return
        storage.allocation = None
        if self.allocated + size > self.total_bytes:
            raise torch.OutOfMemoryError(f"CUDA out of memory. Tried to allocate {size / 2**20:.2f} MiB.")
        storage.allocation = _Allocation(self, size)
        self.peak_allocated = max(self.peak_allocated, self.allocated)
        self.reserved = max(self.reserved, self.needed_bytes())
        self.peak_reserved = max(self.peak_reserved, self.reserved)

    def needed_bytes(self) -> int:
        """Return the least memory that holds the live tensors."""
        return min(-(-self.allocated // _SEGMENT_BYTES) * _SEGMENT_BYTES, self.total_bytes)


class _Allocation:
    """The mark on a storage. It lives as long as the storage does."""

    def __init__(self, gpu: Gpu, size: int) -> None:
        self.gpu = gpu
        self.size = size
        gpu.allocated += size

    def __del__(self) -> None:
        self.gpu.allocated -= self.size


def holds(storage: torch.UntypedStorage) -> bool:
    """Return whether `storage` is on the pretend GPU."""
    return getattr(storage, "allocation", None) is not None


def on_gpu(tensor: torch.Tensor) -> bool:
    """Return whether `tensor` is on the pretend GPU. Sparse and oneDNN tensors have no storage, and never are."""
    return torch._C._has_storage(tensor) and holds(tensor.untyped_storage())


def tensors_in(values) -> list[torch.Tensor]:
    """Return the tensors among `values`, and in the lists and tuples among them."""
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += tensors_in(value)
    return found


@contextlib.contextmanager
def unobserved():
    """Let this thread use torch as it is, at its usual speed."""
    with torch._C.DisableTorchFunction(), _disable_current_modes():
        yield
