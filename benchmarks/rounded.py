"""TabDDPM with the rounding of bfloat16 at the speed of float32, for a CPU that lacks it.

The hardware multiplies bfloat16 numbers, sums in float32 and rounds the result. So does this.
As a job's generator, it is `rounded:RoundedTabDDPM`, with `precision: bfloat16`.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from raytab.generators.tabddpm import TabDDPM

aten = torch.ops.aten
PRODUCTS = {aten.mm: torch.mm, aten.addmm: torch.addmm}


class Float32Products(TorchDispatchMode):
    def __torch_dispatch__(self, op: Any, types: object, args: tuple = (), kwargs: dict | None = None) -> Any:
        kwargs = kwargs or {}
        if op.overloadpacket not in PRODUCTS or args[0].dtype != torch.bfloat16:
            return op(*args, **kwargs)
        product = PRODUCTS[op.overloadpacket](*(tensor.float() for tensor in args))
        return kwargs["out"].resize_(product.shape).copy_(product) if "out" in kwargs else product.bfloat16()


def rounded(method: Callable) -> Callable:
    @wraps(method)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        with Float32Products():
            return method(*args, **kwargs)

    return wrapper


class RoundedTabDDPM(TabDDPM):
    fit = classmethod(rounded(TabDDPM.fit.__func__))
    denoise = rounded(TabDDPM.denoise)
    residuals = rounded(TabDDPM.residuals)
