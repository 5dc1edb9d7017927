"""Probes, which turn a diffusion model and some rows into features of each row.

A probe adds known noise to a row and asks the model to predict that noise. The error is the *residual*.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from raytab.generators import Denoising
from raytab.support.errors import RunError
from raytab.tables import Table

DEFAULT_TIMESTEP_COUNT = 7
_FLOOR = 1e-5  # smaller residuals are rounding


def default_timesteps(total: int) -> tuple[int, ...]:
    """Return the timesteps at which to probe a model that has `total` of them.

    The sets for short and long schedules are the paper's. The one between them suits a few hundred timesteps.
    """
    if total <= 100:
        return (3, 4, 5, 6, 7, 8, 9)
    if total < 500:
        return (1, 2, 3, 5, 7, 10, 20)
    return (5, 10, 20, 30, 40, 50, 100)


@dataclass(frozen=True)
class _Probe:
    noises: int  # how many noise vectors
    timesteps: tuple[int, ...] | None  # None: the default for each model
    seed: int  # the same noise serves every row, timestep and model

    def noise(self, width: int) -> Tensor:
        """Return the fixed noise vectors, one to a row."""
        return torch.randn(self.noises, width, generator=torch.Generator().manual_seed(self.seed))

    def _residuals(self, model: Denoising, rows: Table) -> Iterator[Tensor]:
        """Return the residuals at each timestep in turn, as rows × noise vectors × columns."""
        timesteps = self.timesteps or default_timesteps(model.timesteps)
        if max(timesteps) >= model.timesteps:
            raise RunError(f"timestep {max(timesteps)} is past the model's last, {model.timesteps - 1}")
        x = model.encode(rows)
        noise = self.noise(x.shape[1]).to(x.device)
        return (model.residuals(x, noise, t) for t in timesteps)


@dataclass(frozen=True)
class Losses(_Probe):
    """Tartan Federer's features: the mean squared residual for each timestep and, within it, each noise vector."""

    logs: bool = False

    def __call__(self, model: Denoising, rows: Table) -> np.ndarray:
        losses = torch.hstack([residuals.square_().mean(dim=2) for residuals in self._residuals(model, rows)])
        if self.logs:
            losses.add_(1e-12).log_()
        return losses.cpu().numpy()


class ResidualStatistics(_Probe):
    """The features of calibrated residuals.

    For each timestep and column they are the log of the mean squared residual, and the log of the squared mean
    residual. Each noise vector is paired with its negative, so the mean is the model's pull away from the row.
    Means over columns and over timesteps are added, since trees are poor at averaging.
    """

    def noise(self, width: int) -> Tensor:
        half = super().noise(width)
        return torch.cat([half, -half])

    def __call__(self, model: Denoising, rows: Table) -> np.ndarray:
        by_timestep = []
        for residuals in self._residuals(model, rows):
            mean_square = residuals.square().mean(dim=1)
            squared_mean = residuals.mean(dim=1).square()
            by_timestep.append(torch.hstack([_with_row_mean(mean_square), _with_row_mean(squared_mean)]))
        logs = torch.stack(by_timestep, dim=1).add_(_FLOOR).log_()
        return torch.hstack([logs.flatten(1), logs.mean(dim=1)]).cpu().numpy()


def _with_row_mean(statistic: Tensor) -> Tensor:
    return torch.hstack([statistic, statistic.mean(dim=1, keepdim=True)])
