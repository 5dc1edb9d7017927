"""Mode-specific normalisation (Xu et al., 2019, section 4.2), the encoding of CTGAN and TVAE.

A numeric column often has several peaks, which a network reproduces badly. So a Gaussian mixture is fitted to each
column, and a number is encoded as the component (mode) that it belongs to and its offset within that mode.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import BayesianGaussianMixture
from torch import Tensor

from raytab.generators.base import State
from raytab.generators.nn.layers import gumbel_like
from raytab.support.caching import cached_property
from raytab.tables import Schema, Table
from raytab.tables.geometry.ranges import column_ranges

_SPAN = 4  # standard deviations from a mode's mean to α = ±1
_NEGLIGIBLE_WEIGHT = 0.005
_MIXTURE_ROWS = 10_000


@dataclass(frozen=True)
class ModeCodec:
    """Encodes each cell as a choice among its column's modes and, for a number, an offset α within that mode.

    Each label of the training rows is a mode, and so is being missing, which comes last. Networks see all the
    offsets, then a one-hot block for each column.
    """

    schema: Schema
    modes: tuple[np.ndarray, ...]  # for each column, modes × (mean, deviation, weight)
    bounds: np.ndarray  # (least, greatest) × columns

    @classmethod
    def fit(cls, table: Table, max_modes: int, seed: int) -> "ModeCodec":
        """Return a codec for `table`, with a mixture of at most `max_modes` Gaussians for each numeric column."""
        modes = [
            _label_modes(values) if column.categorical else _number_modes(values, max_modes, seed)
            for column, values in zip(table.schema.features, table.values.T, strict=True)
        ]
        return cls(table.schema, tuple(modes), column_ranges(table.values))

    @cached_property
    def numeric(self) -> np.ndarray:
        """The positions of the numeric columns."""
        return np.flatnonzero(~self.schema.categorical)

    @property
    def sizes(self) -> list[int]:
        """The number of modes in each column."""
        return [len(modes) for modes in self.modes]

    @property
    def width(self) -> int:
        """The length of a row as networks see it."""
        return len(self.numeric) + sum(self.sizes)

    def encode(self, table: Table, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the training rows' offsets (rows × numeric columns) and chosen modes (rows × columns).

        A number's mode is drawn by its posterior probability.
        """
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
            z_in_drawn_mode = z[np.arange(len(z)), drawn]
            offsets[:, j] = np.nan_to_num(z_in_drawn_mode / _SPAN).clip(-0.99, 0.99)
        return offsets[:, self.numeric], choices

    def decode(self, offsets: np.ndarray, choices: np.ndarray) -> Table:
        """Invert `encode`, keeping each number within its column's training range."""
        alpha = np.zeros(choices.shape)
        alpha[:, self.numeric] = offsets.clip(-1, 1)
        values = np.empty(choices.shape)
        for j, column in enumerate(self.schema.features):
            mean, deviation, _ = self.modes[j][choices[:, j]].T
            cells = (mean + alpha[:, j] * _SPAN * deviation).clip(*self.bounds[:, j])
            values[:, j] = cells.round() if column.whole else cells
        return Table(self.schema, values)

    def vectors(self, offsets: Tensor, choices: Tensor) -> Tensor:
        """Return encoded rows as networks see them, as rows × `width`."""
        starts = torch.tensor(np.cumsum([0, *self.sizes[:-1]]), device=choices.device)
        one_hot = offsets.new_zeros(len(choices), sum(self.sizes)).scatter_(1, choices + starts, 1)
        return torch.cat([offsets, one_hot], dim=1)

    def split(self, output: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Split a network's output into offsets (numeric columns × rows) and each column's logits (modes × rows).

        Rows come last so that a softmax over a handful of modes is vectorised across the batch.
        """
        offsets, *logits = output.T.contiguous().split([len(self.numeric), *self.sizes])
        return offsets.tanh(), logits

    def draw(self, output: Tensor, rng: torch.Generator, spread: Tensor | float = 0) -> Table:
        """Draw rows from a network's output, adding Gaussian noise of deviation `spread` to the offsets."""
        offsets, logits = self.split(output)
        noise = torch.randn(offsets.T.shape, generator=rng, device=output.device)
        offsets = offsets.T + spread * noise
        drawn = [(block + gumbel_like(block, rng)).argmax(dim=0) for block in logits]
        choices = torch.stack(drawn, dim=1)
        return self.decode(offsets.cpu().numpy(), choices.cpu().numpy())

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays to store with a model."""
        return {"bounds": self.bounds, **{f"modes.{j}": modes for j, modes in enumerate(self.modes)}}

    @classmethod
    def restore(cls, schema: Schema, state: State) -> "ModeCodec":
        """Rebuild a codec from a state that includes its `arrays`."""
        modes = tuple(state.arrays[f"modes.{j}"] for j in range(len(schema.features)))
        return cls(schema, modes, state.arrays["bounds"])


def width_bound(schema: Schema, max_modes: int) -> int:
    """Return an upper bound on `ModeCodec.width`, which needs no fitting."""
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
    """Fit a variational Gaussian mixture, and return the mean, deviation and weight of each component that it uses."""
    values = np.random.default_rng(seed).permutation(values)[:_MIXTURE_ROWS]
    distinct = len(np.unique(values))
    if distinct == 1:
        return np.array([[values[0], 1, 1]])
    center = values.mean()
    scale = values.std()
    mixture = BayesianGaussianMixture(
        n_components=min(max_modes, distinct),
        covariance_type="spherical",  # all types agree in one dimension, and this one is the fastest
        weight_concentration_prior=1e-3,
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # any mixture is invertible
        mixture.fit((values[:, None] - center) / scale)
    means = center + scale * mixture.means_[:, 0]
    deviations = scale * np.sqrt(mixture.covariances_)
    modes = np.column_stack([means, deviations, mixture.weights_])
    return modes[mixture.weights_ > _NEGLIGIBLE_WEIGHT]
