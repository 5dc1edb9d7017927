"""Ancestral sampling with variance β_t (Ho et al., 2020)."""

import torch
from torch import Tensor

from raytab.generators.base import Journal
from raytab.generators.nn.cuda_graphs import graphed
from raytab.generators.tabddpm.network import FoldedDenoiser
from raytab.generators.tabddpm.schedule import Schedule


def denoise(
    predict: FoldedDenoiser, schedule: Schedule, x: Tensor, rng: torch.Generator, bound: float | None, journal: Journal
) -> Tensor:
    """Takes `x` from pure noise to rows, in place. `bound` clips each step's estimate of x₀."""
    beta = schedule.beta
    coefficients = torch.column_stack([schedule.signal, schedule.noise, beta, (1 - beta).sqrt(), beta.sqrt()])
    t = torch.tensor([len(beta) - 1], device=x.device)  # on the device, so that one graph serves every step

    def step(noisy: bool = True) -> None:
        signal, noise, beta_t, shrinkage, spread = coefficients[t].T
        epsilon = predict(x, t)
        if bound:
            epsilon.clamp_((x - bound * signal) / noise, (x + bound * signal) / noise)
        x.addcmul_(epsilon, beta_t / noise, value=-1).div_(shrinkage)
        if noisy:
            x.addcmul_(torch.randn(x.shape, generator=rng, device=x.device), spread)
        t.sub_(1)

    fastest = graphed(step, [x, t], rng, journal)
    for _ in range(len(beta) - 1):
        fastest()
    step(noisy=False)
    return x
