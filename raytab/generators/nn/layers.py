"""Pieces of networks that draw from a given random stream, and never from the process's."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn


def uniform(shape: tuple[int, ...], bound: float, rng: torch.Generator) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound, generator=rng))


def linear(inputs: int, outputs: int, rng: torch.Generator) -> nn.Linear:
    """With torch's default initialisation."""
    layer = nn.Linear(inputs, outputs, device="meta")
    layer.weight = uniform((outputs, inputs), inputs**-0.5, rng)
    layer.bias = uniform((outputs,), inputs**-0.5, rng)
    return layer


def mlp(widths: Sequence[int], activation: type[nn.Module], rng: torch.Generator) -> nn.Sequential:
    """No activation follows the last layer."""
    parts = [part for a, b in pairwise(widths) for part in (linear(a, b, rng), activation())]
    return nn.Sequential(*parts[:-1])


def seeded_mlp(widths: Sequence[int], activation: type[nn.Module], seed: int) -> nn.Sequential:
    return mlp(widths, activation, torch.Generator().manual_seed(seed))


def mlp_flops(widths: Sequence[int]) -> float:
    return 2.0 * sum(a * b for a, b in pairwise(widths))


def gumbel_like(like: Tensor, rng: torch.Generator) -> Tensor:
    """Add it to logits, and their argmax is a draw from their softmax."""
    u = torch.rand(like.shape, generator=rng, device=like.device)
    return u.clamp_(min=1e-20).log_().neg_().log_().neg_()


def weights_of(module: nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().numpy().copy() for name, tensor in module.state_dict().items()}


def load_weights(module: nn.Module, arrays: dict[str, np.ndarray]) -> None:
    module.load_state_dict({name: torch.tensor(arrays[name]) for name in module.state_dict()})
