"""Checkpoints of a training run, which let a resumed run give the same model as an uninterrupted one."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from raytab.generators.base import State
from raytab.generators.nn.layers import to_arrays


def make_checkpoint(tensors: Mapping[str, Tensor], rng: torch.Generator, **facts: Any) -> State:
    """Return a checkpoint that holds copies of `tensors`, the position of `rng`, and JSON `facts`."""
    arrays = to_arrays({**tensors, "rng": rng.get_state()})
    return State(arrays, {**facts, "device": rng.device.type})


def restore_checkpoint(checkpoint: State, tensors: Mapping[str, Tensor], rng: torch.Generator) -> None:
    """Overwrite `tensors` in place with the checkpoint's arrays of the same names, and put `rng` where it was.

    CPU and CUDA generators cannot read each other's state, so `rng` is left alone if the kind of device has changed.
    """
    for name, tensor in tensors.items():
        tensor.copy_(torch.tensor(checkpoint.arrays[name]))
    if checkpoint.facts["device"] == rng.device.type:
        rng.set_state(torch.tensor(checkpoint.arrays["rng"]))
