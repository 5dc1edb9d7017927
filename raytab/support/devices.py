"""Which device and number format torch code should use here, and what that device can do."""

import functools
import logging
import timeit
import warnings
from typing import Literal

import torch

Precision = Literal["auto", "bfloat16", "float32"]
# Whether a piece of work uses a GPU. Other people's code is "unknown": it may even bring a GPU library of its own.
GpuUse = Literal["never", "torch", "unknown"]
_CONTEXT_BYTES = 2**30  # what a process takes on a GPU outside torch's allocator, with room to spare

_log = logging.getLogger("raytab")


def best_device() -> torch.device:
    """Return the GPU if this process has one that works, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() and not broken_gpu_warning() else "cpu")


@functools.cache
def broken_gpu_warning() -> str | None:
    """If torch sees a GPU on which it cannot compute, log why once and return that warning."""
    problem = gpu_problem() if torch.cuda.is_available() else None
    if problem is None:
        return None
    warning = f"This machine's GPU cannot be used, so its work runs on the CPU: {problem}"
    _log.warning(warning)
    return warning


def gpu_problem() -> str | None:
    """Try a small computation on the GPU. Return why it fails and what to change, or None if it works."""
    if not torch.backends.cuda.is_built():
        return f"torch {torch.__version__} was built without CUDA. Install a CUDA build of torch."
    name = None
    try:
        with warnings.catch_warnings(action="ignore"):  # torch warns of what is about to be reported
            name = torch.cuda.get_device_name()  # unlike `is_available`, this raises the driver's own error
            torch.ones(2, device="cuda").sum().item()
    except (RuntimeError, AssertionError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        if name is None:
            return (
                f"{cause}. Check that the NVIDIA driver supports CUDA {torch.version.cuda}, and that its libraries "
                "are on LD_LIBRARY_PATH."
            )
        if "no kernel image" in cause:
            major, minor = torch.cuda.get_device_capability()
            return (
                f"the {name} has compute capability {major}.{minor}, and torch {torch.__version__} was built for "
                f"{', '.join(torch.cuda.get_arch_list())}. Install a build of torch that supports it."
            )
        return f"the {name} fails with '{cause}'. Check it with nvidia-smi."
    return None


def device_name(device: torch.device) -> str:
    """Return "cpu", or "cuda" with the GPU's model."""
    return f"cuda ({torch.cuda.get_device_name(device)})" if device.type == "cuda" else "cpu"


class GpuMemoryMeter:
    """Measures the most GPU memory that this process's work takes from now on."""

    def __init__(self) -> None:
        self._before = 0
        if torch.cuda.is_initialized():
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats()
            self._before = torch.cuda.memory_reserved()

    def share(self) -> float | None:
        """Return the share of the GPU's memory that was needed, or None if the work has not used it through torch."""
        if not torch.cuda.is_initialized() or torch.cuda.max_memory_reserved() <= self._before:
            return None
        _, total = torch.cuda.mem_get_info()
        return (torch.cuda.max_memory_reserved() + _CONTEXT_BYTES) / total


def has_bfloat16(device: torch.device) -> bool:
    """Return whether the hardware multiplies bfloat16 natively. Emulating it is slower than using float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return bool(native and torch.ops.mkldnn._is_mkldnn_bf16_supported())  # ONEDNN_MAX_CPU_ISA can forbid it


def spare_bytes(device: torch.device, on_cpu: int) -> int:
    """Return how many bytes one working buffer may take, which on a CPU is `on_cpu`.

    On a GPU it is a small part of the free memory, because several models may share the device.
    """
    if device.type != "cuda":
        return on_cpu
    reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    free, _ = torch.cuda.mem_get_info(device)
    return (free + reusable) // 32


def hidden_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    """Return the dtype for a network's hidden layers. "auto" picks bfloat16 where the hardware has it."""
    fast = precision == "bfloat16" or (precision == "auto" and has_bfloat16(device))
    return torch.bfloat16 if fast else torch.float32


def matmul_rate(dtype: torch.dtype, device: torch.device, rounds: int = 8) -> float:
    """Time `rounds` matrix products, and return the best FLOP/s of one GPU, or of torch's CPU threads."""
    size = 8192 if device.type == "cuda" else 1024
    square = torch.ones(size, size, dtype=dtype, device=device)
    product = torch.empty_like(square)

    def multiply() -> None:
        torch.mm(square, square, out=product)
        product[0, 0].item()  # waits for a GPU to finish

    times = timeit.repeat(multiply, number=1, repeat=rounds)
    return 2 * size**3 / min(times)
