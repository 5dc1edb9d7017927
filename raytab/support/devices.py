"""Which device and number format torch code should use here, and what that device can do."""

import timeit
from typing import Literal

import torch

Precision = Literal["auto", "bfloat16", "float32"]


def best_device() -> torch.device:
    """Return the GPU if this process can see one, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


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
