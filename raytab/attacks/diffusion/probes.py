"""Features of a row under a diffusion model. Nothing here needs Ray."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from raytab.generators import Denoising
from raytab.support.errors import RunError
from raytab.tables import Table

_FLOOR = 1e-5  # smaller residuals are rounding


def default_timesteps(total: int) -> tuple[int, ...]:
    """The paper's two sets, and one between them that suits a few hundred timesteps."""
    if total <= 100:
        return (3, 4, 5, 6, 7, 8, 9)
    return (1, 2, 3, 5, 7, 10, 20) if total < 500 else (5, 10, 20, 30, 40, 50, 100)


@dataclass(frozen=True)
class _Probe:
    noises: int
    timesteps: tuple[int, ...] | None  # None: the default for each model
    seed: int  # the same noise serves every row, timestep and model

    def noise(self, width: int) -> Tensor:
        return torch.randn(self.noises, width, generator=torch.Generator().manual_seed(self.seed))

    def _residuals(self, model: Denoising, rows: Table) -> Iterator[Tensor]:
        timesteps = self.timesteps or default_timesteps(model.timesteps)
        if max(timesteps) >= model.timesteps:
            raise RunError(f"timestep {max(timesteps)} is past the model's last, {model.timesteps - 1}")
        x = model.encode(rows)
        noise = self.noise(x.shape[1]).to(x.device)
        return (model.residuals(x, noise, t) for t in timesteps)


@dataclass(frozen=True)
class Losses(_Probe):
    """Tartan Federer's features: the mean squared error for each t and, within it, each ε."""

    logs: bool = False

    def __call__(self, model: Denoising, rows: Table) -> np.ndarray:
        losses = torch.hstack([r.square_().mean(dim=2) for r in self._residuals(model, rows)])
        return (losses.add_(1e-12).log_() if self.logs else losses).cpu().numpy()


class ResidualStatistics(_Probe):
    """For each t and column: the log mean squared residual, and the log squared mean residual.

    Each noise vector is paired with its negative, so the mean is the model's pull away from the row.
    """

    def noise(self, width: int) -> Tensor:
        half = super().noise(width)
        return torch.cat([half, -half])

    def __call__(self, model: Denoising, rows: Table) -> np.ndarray:
        by_timestep = []
        for r in self._residuals(model, rows):
            statistics = (r.square().mean(dim=1), r.mean(dim=1).square())
            by_timestep.append(torch.hstack([x for s in statistics for x in (s, s.mean(dim=1, keepdim=True))]))
        logs = torch.stack(by_timestep, dim=1).add_(_FLOOR).log_()
        return torch.hstack([logs.flatten(1), logs.mean(dim=1)]).cpu().numpy()  # trees are poor at averaging
