"""Diffusion in the autoencoder's latent space, in the notation of EDM (Karras et al., 2022)."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from raytab.generators.nn.layers import linear, mlp
from raytab.generators.tabsyn.recipe import TabSynRecipe

SIGMA_DATA = 0.5  # the standard deviation that the latent vectors are taken to have
_SIGMA_MIN, _SIGMA_MAX, _RHO = 0.002, 80, 7
_LOG_SIGMA_MEAN, _LOG_SIGMA_DEVIATION = -1.2, 1.2
_CHURN = 1.02  # fresh noise raises σ by this factor before each sampling step


class Denoiser(nn.Module):
    """D(z, σ), which predicts a clean latent vector of `width` coordinates from one with noise of deviation σ."""

    frequencies: Tensor

    def __init__(self, recipe: TabSynRecipe, width: int, rng: torch.Generator) -> None:
        super().__init__()
        half = recipe.embedding // 2
        self.width = width
        self.register_buffer("frequencies", 10_000 ** -(torch.arange(half) / half), persistent=False)
        self.project = linear(width, recipe.embedding, rng)
        self.level = mlp([recipe.embedding] * 3, nn.SiLU, rng)
        self.trunk = mlp((recipe.embedding, *recipe.layers, width), nn.SiLU, rng)

    def forward(self, z: Tensor, sigma: Tensor) -> Tensor:
        """Return the denoised rows of `z`. `sigma` is a column, and may have one row that serves for all."""
        variance = sigma**2 + SIGMA_DATA**2
        angles = sigma.log() / 4 * self.frequencies
        level = self.level(torch.cat([angles.sin(), angles.cos()], dim=1))
        predicted = self.trunk(self.project(z * variance.rsqrt()) + level)
        return SIGMA_DATA**2 / variance * z + sigma * SIGMA_DATA * variance.rsqrt() * predicted

    def errors(self, z: Tensor, noise: Tensor, sigma: Tensor) -> Tensor:
        """Add σ × `noise` to `z`, and return the error in undoing that, scaled so that its square is the loss."""
        weight = (sigma**2 + SIGMA_DATA**2).sqrt() / (sigma * SIGMA_DATA)
        return weight * (self(z + sigma * noise, sigma) - z)

    def loss(self, z: Tensor, rng: torch.Generator) -> Tensor:
        """Return the mean loss of a batch of latent vectors, each at a random noise level."""
        normal = torch.randn(len(z), 1, generator=rng, device=z.device)
        sigma = (_LOG_SIGMA_MEAN + _LOG_SIGMA_DEVIATION * normal).exp()
        return self.errors(z, torch.randn(z.shape, generator=rng, device=z.device), sigma).square().mean()


def noise_levels(steps: int) -> list[float]:
    """Return the σ before each of `steps` sampling steps, and then 0."""
    return [*(np.linspace(_SIGMA_MAX ** (1 / _RHO), _SIGMA_MIN ** (1 / _RHO), steps) ** _RHO).tolist(), 0.0]


@torch.no_grad()
def draw_latents(denoiser: Denoiser, rows: int, steps: int, rng: torch.Generator) -> Tensor:
    """Draw `rows` latent vectors by Heun's method, with a little fresh noise before each step."""

    def noise() -> Tensor:
        return torch.randn(rows, denoiser.width, generator=rng, device=rng.device)

    def slope(z: Tensor, sigma: float) -> Tensor:
        return (z - denoiser(z, z.new_full((1, 1), sigma))) / sigma

    z = _SIGMA_MAX * noise()
    for sigma, following in pairwise(noise_levels(steps)):
        raised = _CHURN * sigma
        z = z + (raised**2 - sigma**2) ** 0.5 * noise()
        direction = slope(z, raised)
        if following:
            direction = (direction + slope(z + (following - raised) * direction, following)) / 2
        z = z + (following - raised) * direction
    return z
