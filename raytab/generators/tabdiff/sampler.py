"""TabDiff's stochastic second-order sampler."""

import math

import torch
from torch import Tensor

from raytab.generators.nn.layers import gumbel_like
from raytab.generators.tabdiff.diffusion import Diffusion
from raytab.generators.tabdiff.schedule import SIGMA_MAX


class Sampler:
    """Takes one batch of rows from pure noise and masked labels at t = 1 to clean rows at t = 0.

    `seen` marks the labels that training rows have. No other label is drawn, because the schema's vocabulary can
    come from rows that the model must know nothing of.
    """

    def __init__(self, diffusion: Diffusion, seen: Tensor, rows: int, rng: torch.Generator) -> None:
        self.denoise = diffusion.denoiser
        self.schedules = diffusion.schedules
        self.rng = rng
        labels = self.denoise.labels
        self.logit_masks = torch.where(seen, 0, -torch.inf)[:, None].split(labels) if labels else ()
        self.numbers = SIGMA_MAX * torch.randn(rows, self.denoise.numeric, generator=rng, device=rng.device)
        self.codes = torch.zeros(rows, len(labels), dtype=torch.long, device=rng.device)
        self.masked = torch.ones_like(self.codes, dtype=torch.bool)

    @torch.no_grad()
    def run(self, steps: int) -> tuple[Tensor, Tensor]:
        """Denoise the batch in `steps` steps, and return its numbers and its codes."""
        times = list(torch.linspace(1, 0, steps, device=self.rng.device).view(-1, 1, 1))
        gamma = min(1 / steps, math.sqrt(2) - 1)
        for t, s in zip(times, [*times[1:], None], strict=True):
            t_hat, sigma_hat = self._restart(t, gamma)
            self._step(t_hat, sigma_hat, s)
        return self.numbers, self.codes

    def _restart(self, t: Tensor, gamma: float) -> tuple[Tensor, Tensor]:
        """Add a little noise back, so that earlier mistakes can be undone, and return the new time and σ."""
        sigma = self.schedules.sigma(t)
        if not self.denoise.numeric:
            return t, sigma
        sigma_hat = (1 + gamma) * sigma
        t_hat = self.schedules.time_of(sigma_hat).amin(dim=1, keepdim=True)
        if t_hat > 1:
            return t, sigma
        noise = torch.randn(self.numbers.shape, generator=self.rng, device=self.rng.device)
        self.numbers = self.numbers + (sigma_hat**2 - sigma**2).sqrt() * noise
        stays_shown = (1 - self.schedules.masking(t_hat)) / (1 - self.schedules.masking(t))
        self.masked |= self._bernoulli(1 - stays_shown)
        return t_hat, sigma_hat

    def _step(self, t: Tensor, sigma: Tensor, s: Tensor | None) -> None:
        """Move from time `t` to the earlier time `s`, or to no noise at all if `s` is None."""
        denoised, logits = self.denoise(self.numbers, self.codes, self.masked.float(), t, sigma)
        if s is None or not self.denoise.numeric:
            self.numbers = denoised
        else:
            self.numbers = self._heun_step(denoised, sigma, s)
        self._draw_masked_labels(logits)
        if s is not None:
            stays_masked = self.schedules.masking(s) / self.schedules.masking(t)
            self.masked &= self._bernoulli(stays_masked)

    def _heun_step(self, denoised: Tensor, sigma: Tensor, s: Tensor) -> Tensor:
        """Return the numbers at time `s`, using the mean of the slopes at both ends of an Euler step."""
        next_sigma = self.schedules.sigma(s)
        slope = (self.numbers - denoised) / sigma
        euler = self.numbers + (next_sigma - sigma) * slope
        next_denoised, _ = self.denoise(euler, self.codes, self.masked.float(), s, next_sigma)
        next_slope = (euler - next_denoised) / next_sigma
        return self.numbers + (next_sigma - sigma) * (slope + next_slope) / 2

    def _draw_masked_labels(self, logits: list[Tensor]) -> None:
        for j, (block, logit_mask) in enumerate(zip(logits, self.logit_masks, strict=True)):
            drawn = (block + logit_mask + gumbel_like(block, self.rng)).max(dim=0).indices
            self.codes[:, j] = torch.where(self.masked[:, j], drawn, self.codes[:, j])

    def _bernoulli(self, chance: Tensor) -> Tensor:
        return torch.rand(self.codes.shape, generator=self.rng, device=self.rng.device) < chance
