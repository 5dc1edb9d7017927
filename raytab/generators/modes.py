"""Mode-specific normalisation (Xu et al., 2019, section 4.2): the encoding of CTGAN and TVAE."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import BayesianGaussianMixture
from torch import Tensor

from raytab.generators.base import State
from raytab.generators.nn.layers import gumbel_like
from raytab.tables import Schema, Table
from raytab.tables.geometry.ranges import column_ranges

_SPAN = 4  # standard deviations from a mode's mean to α = ±1
_NEGLIGIBLE_WEIGHT = 0.005
_MIXTURE_ROWS = 10_000


@dataclass(frozen=True)
class ModeCodec:
    """A cell is a choice among its column's modes and, for a number, an offset α within that mode.

    Each label of the training rows is a mode, and so is being missing. Networks see all the offsets, then a
    one-hot block for each column.
    """

    schema: Schema
    modes: tuple[np.ndarray, ...]  # for each column, modes × (mean, deviation, weight)
    bounds: np.ndarray  # (least, greatest) × columns

    @classmethod
    def fit(cls, table: Table, max_modes: int, seed: int) -> "ModeCodec":
        modes = [
            _label_modes(values) if column.categorical else _number_modes(values, max_modes, seed)
            for column, values in zip(table.schema.features, table.values.T, strict=True)
        ]
        return cls(table.schema, tuple(modes), column_ranges(table.values))

    @cached_property
    def numeric(self) -> np.ndarray:
        return np.flatnonzero(~self.schema.categorical)

    @property
    def sizes(self) -> list[int]:
        return [len(modes) for modes in self.modes]

    @property
    def width(self) -> int:
        return len(self.numeric) + sum(self.sizes)

    def encode(self, table: Table, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The training rows' offsets and choices. A number's mode is drawn by its posterior probability."""
        offsets = np.zeros(table.values.shape, dtype=np.float32)
        choices = np.empty(table.values.shape, dtype=np.int64)
        for j, (column, values) in enumerate(zip(self.schema.features, table.values.T, strict=True)):
            mean, deviation, weight = self.modes[j].T
            if column.categorical:
                choices[:, j] = np.searchsorted(mean, values)
                continue
            z = (values[:, None] - mean) / deviation
            log_density = np.nan_to_num(np.log(weight / deviation) - z**2 / 2, nan=-np.inf)
            drawn = (log_density + rng.gumbel(size=z.shape)).argmax(axis=1)
            choices[:, j] = np.where(np.isnan(values), len(mean) - 1, drawn)
            offsets[:, j] = np.nan_to_num(z[np.arange(len(z)), drawn] / _SPAN).clip(-0.99, 0.99)
        return offsets[:, self.numeric], choices

    def decode(self, offsets: np.ndarray, choices: np.ndarray) -> Table:
        alpha = np.zeros(choices.shape)
        alpha[:, self.numeric] = offsets.clip(-1, 1)
        values = np.empty(choices.shape)
        for j, column in enumerate(self.schema.features):
            mean, deviation, _ = self.modes[j][choices[:, j]].T
            cells = (mean + alpha[:, j] * _SPAN * deviation).clip(*self.bounds[:, j])
            values[:, j] = cells.round() if column.whole else cells
        return Table(self.schema, values)

    def vectors(self, offsets: Tensor, choices: Tensor) -> Tensor:
        """Encoded rows as networks see them."""
        starts = torch.tensor(np.cumsum([0, *self.sizes[:-1]]), device=choices.device)
        one_hot = offsets.new_zeros(len(choices), sum(self.sizes)).scatter_(1, choices + starts, 1)
        return torch.cat([offsets, one_hot], dim=1)

    def split(self, output: Tensor) -> tuple[Tensor, list[Tensor]]:
        """A network's output as offsets × rows, and modes × rows for each column.

        With rows last, a softmax over a handful of modes is vectorised across the batch.
        """
        offsets, *logits = output.T.contiguous().split([len(self.numeric), *self.sizes])
        return offsets.tanh(), logits

    def draw(self, output: Tensor, rng: torch.Generator, spread: Tensor | float = 0) -> Table:
        """Rows from a network's output, with Gaussian noise of deviation `spread` on the offsets."""
        offsets, logits = self.split(output)
        offsets = offsets.T + spread * torch.randn(offsets.T.shape, generator=rng, device=output.device)
        choices = torch.stack([(block + gumbel_like(block, rng)).argmax(dim=0) for block in logits], dim=1)
        return self.decode(offsets.cpu().numpy(), choices.cpu().numpy())

    def arrays(self) -> dict[str, np.ndarray]:
        return {"bounds": self.bounds, **{f"modes.{j}": modes for j, modes in enumerate(self.modes)}}

    @classmethod
    def restore(cls, schema: Schema, state: State) -> "ModeCodec":
        modes = tuple(state.arrays[f"modes.{j}"] for j in range(len(schema.features)))
        return cls(schema, modes, state.arrays["bounds"])


def width_bound(schema: Schema, max_modes: int) -> int:
    """The most that `ModeCodec.width` can be, known before any fitting."""
    return sum(len(column.labels) or 1 + max_modes + column.nullable for column in schema.features)


def _label_modes(codes: np.ndarray) -> np.ndarray:
    seen, counts = np.unique(codes, return_counts=True)
    return np.column_stack([seen, np.zeros(len(seen)), counts / len(codes)])


def _number_modes(values: np.ndarray, max_modes: int, seed: int) -> np.ndarray:
    present = values[~np.isnan(values)]
    modes = [_mixture(present, max_modes, seed)] if len(present) else []
    if len(present) < len(values):
        modes.append(np.array([[np.nan, 1, 1 - len(present) / len(values)]]))
    return np.concatenate(modes)


def _mixture(values: np.ndarray, max_modes: int, seed: int) -> np.ndarray:
    """A variational Gaussian mixture, whose prior empties the components that it does not need."""
    values = np.random.default_rng(seed).permutation(values)[:_MIXTURE_ROWS]
    if (distinct := len(np.unique(values))) == 1:
        return np.array([[values[0], 1, 1]])
    center, scale = values.mean(), values.std()
    mixture = BayesianGaussianMixture(
        n_components=min(max_modes, distinct),
        covariance_type="spherical",  # all types agree in one dimension, and this one is the fastest
        weight_concentration_prior=1e-3,
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # any mixture is invertible
        mixture.fit((values[:, None] - center) / scale)
    means, deviations = center + scale * mixture.means_[:, 0], scale * np.sqrt(mixture.covariances_)
    return np.column_stack([means, deviations, mixture.weights_])[mixture.weights_ > _NEGLIGIBLE_WEIGHT]
