"""Ancestral sampling with variance β_t (Ho et al., 2020)."""

import torch
from torch import Tensor

from raytab.generators.base import Journal
from raytab.generators.nn.cuda_graphs import graphed
from raytab.generators.tabddpm.guidance import Predict
from raytab.generators.tabddpm.schedule import Schedule


def denoise(
    predict: Predict,
    schedule: Schedule,
    x: Tensor,
    rng: torch.Generator,
    bound: float | None,
    journal: Journal,
    skip_noisiest: bool = False,
) -> Tensor:
    """Turn pure noise into encoded rows, by undoing each timestep from the last to the first.

    Args:
        predict: The denoiser, which predicts the noise in `x` at a timestep.
        schedule: The noise schedule that the denoiser was trained with.
        x: Standard normal noise, as rows × d. It is overwritten.
        rng: The source of the fresh noise that every step but the final one adds.
        bound: If given, each step's estimate of the clean row x₀ is clipped to ±`bound`.
        journal: Receives a warning if the step cannot be captured as a CUDA graph.
        skip_noisiest: Whether to start one timestep later. The noisiest step turns noise into noise, and since its β
            is 0.999 it multiplies the denoiser's error by 32. A small model of a wide table never recovers from that.

    Returns:
        `x`, which now holds the rows.
    """
    beta = schedule.beta
    coefficients = torch.column_stack([schedule.signal, schedule.noise, beta, (1 - beta).sqrt(), beta.sqrt()])
    first = len(beta) - (2 if skip_noisiest else 1)
    t = torch.tensor([first], device=x.device)  # on the device, so that one graph serves every step

    def step(add_noise: bool = True) -> None:
        signal, noise, beta_t, shrinkage, spread = coefficients[t].T
        epsilon = predict(x, t)
        if bound:
            # x₀ = (x − noise·ε) / signal, so limits on x₀ are limits on ε.
            epsilon.clamp_((x - bound * signal) / noise, (x + bound * signal) / noise)
        x.addcmul_(epsilon, beta_t / noise, value=-1)
        x.div_(shrinkage)
        if add_noise:
            fresh_noise = torch.randn(x.shape, generator=rng, device=x.device)
            x.addcmul_(fresh_noise, spread)
        t.sub_(1)

    fastest_step = graphed(step, [x, t], rng, journal)
    for _ in range(first):
        fastest_step()
    step(add_noise=False)
    return x
