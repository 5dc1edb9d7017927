"""Network parts that draw from a given random generator, so that torch's global one is never disturbed."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn


def uniform(shape: tuple[int, ...], bound: float, rng: torch.Generator) -> nn.Parameter:
    """Return a parameter that is drawn uniformly from [-bound, bound]."""
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound, generator=rng))


def linear(inputs: int, outputs: int, rng: torch.Generator) -> nn.Linear:
    """Return a linear layer with torch's default initialisation, drawn from `rng`."""
    layer = nn.Linear(inputs, outputs, device="meta")
    layer.weight = uniform((outputs, inputs), inputs**-0.5, rng)
    layer.bias = uniform((outputs,), inputs**-0.5, rng)
    return layer


def mlp(widths: Sequence[int], activation: type[nn.Module], rng: torch.Generator) -> nn.Sequential:
    """Return a multilayer perceptron. `widths` runs from its input to its output, which has no activation."""
    parts: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        parts += [linear(inputs, outputs, rng), activation()]
    return nn.Sequential(*parts[:-1])


def seeded_mlp(widths: Sequence[int], activation: type[nn.Module], seed: int) -> nn.Sequential:
    """Return an `mlp` whose initial weights depend only on `seed`."""
    return mlp(widths, activation, torch.Generator().manual_seed(seed))


def mlp_flops(widths: Sequence[int]) -> float:
    """Return the floating-point operations of one row's pass through an `mlp` of these widths."""
    return 2.0 * sum(a * b for a, b in pairwise(widths))


def gumbel_like(like: Tensor, rng: torch.Generator) -> Tensor:
    """Return Gumbel noise shaped as `like`. The argmax of logits plus this noise is a draw from their softmax."""
    u = torch.rand(like.shape, generator=rng, device=like.device)
    return u.clamp_(min=1e-20).log_().neg_().log_().neg_()


def to_arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    """Return NumPy copies of `tensors`, which further training will not change."""
    return {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()}


def weights_of(module: nn.Module) -> dict[str, np.ndarray]:
    """Return copies of a module's parameters and buffers, by name."""
    return to_arrays(module.state_dict())


def load_weights(module: nn.Module, arrays: dict[str, np.ndarray]) -> None:
    """Set a module's parameters and buffers from `arrays`. Arrays of other names are ignored."""
    module.load_state_dict({name: torch.tensor(arrays[name]) for name in module.state_dict()})
