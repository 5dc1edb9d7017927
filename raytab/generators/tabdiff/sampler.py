"""The stochastic second-order sampler."""

import math

import torch
from torch import Tensor

from raytab.generators.nn.layers import gumbel_like
from raytab.generators.tabdiff.diffusion import Diffusion
from raytab.generators.tabdiff.schedule import SIGMA_MAX


class Sampler:
    """One batch on its way from pure noise and masks at t = 1 to rows at t = 0."""

    def __init__(self, diffusion: Diffusion, seen: Tensor, rows: int, rng: torch.Generator) -> None:
        self.denoise, self.schedules, self.rng = diffusion.denoiser, diffusion.schedules, rng
        labels = self.denoise.labels
        # The vocabulary may come from rows that the model must know nothing of.
        self.barred = torch.where(seen, 0, -torch.inf)[:, None].split(labels) if labels else ()
        self.numbers = SIGMA_MAX * torch.randn(rows, self.denoise.numeric, generator=rng, device=rng.device)
        self.codes = torch.zeros(rows, len(labels), dtype=torch.long, device=rng.device)
        self.masked = torch.ones_like(self.codes, dtype=torch.bool)

    @torch.no_grad()
    def run(self, steps: int) -> tuple[Tensor, Tensor]:
        times = list(torch.linspace(1, 0, steps, device=self.rng.device).view(-1, 1, 1))
        gamma = min(1 / steps, math.sqrt(2) - 1)
        for t, s in zip(times, [*times[1:], None], strict=True):
            self._step(*self._restart(t, gamma), s)
        return self.numbers, self.codes

    def _restart(self, t: Tensor, gamma: float) -> tuple[Tensor, Tensor]:
        """Go a little way back into noise, so that earlier mistakes can be undone. Returns t̂ and σ̂."""
        sigma = self.schedules.sigma(t)
        if not self.denoise.numeric:
            return t, sigma
        sigma_hat = (1 + gamma) * sigma
        t_hat = self.schedules.time_of(sigma_hat).amin(dim=1, keepdim=True)
        if t_hat > 1:
            return t, sigma
        noise = torch.randn(self.numbers.shape, generator=self.rng, device=self.rng.device)
        self.numbers = self.numbers + (sigma_hat**2 - sigma**2).sqrt() * noise
        self.masked |= self._happens(1 - (1 - self.schedules.masking(t_hat)) / (1 - self.schedules.masking(t)))
        return t_hat, sigma_hat

    def _step(self, t: Tensor, sigma: Tensor, s: Tensor | None) -> None:
        """From time t to time s, or to no noise at all."""
        masked = self.masked.float()
        denoised, logits = self.denoise(self.numbers, self.codes, masked, t, sigma)
        if s is None or not self.denoise.numeric:
            self.numbers = denoised
        else:
            slope, next_sigma = (self.numbers - denoised) / sigma, self.schedules.sigma(s)
            euler = self.numbers + (next_sigma - sigma) * slope
            next_slope = (euler - self.denoise(euler, self.codes, masked, s, next_sigma)[0]) / next_sigma
            self.numbers = self.numbers + (next_sigma - sigma) * (slope + next_slope) / 2
        for j, (block, barred) in enumerate(zip(logits, self.barred, strict=True)):
            drawn = (block + barred + gumbel_like(block, self.rng)).max(dim=0).indices
            self.codes[:, j] = torch.where(self.masked[:, j], drawn, self.codes[:, j])
        if s is not None:
            self.masked &= self._happens(self.schedules.masking(s) / self.schedules.masking(t))

    def _happens(self, chance: Tensor) -> Tensor:
        return torch.rand(self.codes.shape, generator=self.rng, device=self.rng.device) < chance
