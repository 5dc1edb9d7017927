"""Which device and number format torch code should use here, and what that device can do."""

import timeit
from typing import Literal

import torch

Precision = Literal["auto", "bfloat16", "float32"]


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulation is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return bool(native and torch.ops.mkldnn._is_mkldnn_bf16_supported())  # ONEDNN_MAX_CPU_ISA can forbid it


def spare_bytes(device: torch.device, on_cpu: int) -> int:
    """How much one buffer may take. On a GPU it is a small part of what is free, since other models share it."""
    if device.type != "cuda":
        return on_cpu
    reusable = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return (torch.cuda.mem_get_info(device)[0] + reusable) // 32


def hidden_dtype(precision: Precision, device: torch.device) -> torch.dtype:
    fast = precision == "bfloat16" or (precision == "auto" and has_bfloat16(device))
    return torch.bfloat16 if fast else torch.float32


def matmul_rate(dtype: torch.dtype, device: torch.device, rounds: int = 8) -> float:
    """The best FLOP/s of one GPU, or of torch's threads."""
    size = 8192 if device.type == "cuda" else 1024
    square = torch.ones(size, size, dtype=dtype, device=device)
    product = torch.empty_like(square)
    times = timeit.repeat(lambda: torch.mm(square, square, out=product)[0, 0].item(), number=1, repeat=rounds)
    return 2 * size**3 / min(times)
