"""The invertible map from table rows to the Gaussian space in which diffusion models work."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from raytab.tables.table import Schema, Table

_TAIL = 1e-7  # as in scikit-learn, so a column's extremes map to ±5.2
_SNAP_LIMIT = 32


@dataclass(frozen=True)
class NormalQuantiles:
    """Maps each column of a matrix to a standard normal through its quantiles."""

    knots: np.ndarray  # quantiles × columns

    @classmethod
    def fit(cls, values: np.ndarray, count: int | None = None) -> "NormalQuantiles":
        levels = np.linspace(0, 1, count or int(np.clip(len(values) // 30, 10, 1000)))
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a column may be all NaN
            knots = np.nan_to_num(np.nanquantile(values, levels, axis=0))
        return cls(np.maximum.accumulate(knots.reshape(len(levels), -1)))

    def forward(self, values: np.ndarray) -> np.ndarray:
        """NaN maps to 0."""
        levels = np.linspace(0, 1, len(self.knots))
        shares = np.empty(values.shape)
        for j, (x, knots) in enumerate(zip(values.T, self.knots.T, strict=True)):
            # A generator that works in float32 writes 14.600000381 for the repeated value 14.6.
            slack = np.minimum(2e-7 * np.abs(x), 1e-5 * (knots[-1] - knots[0]))
            low, high = x - slack, x + slack
            # Both directions, so that a repeated value lands in the middle of its run of knots.
            middle = (np.interp(high, knots, levels) - np.interp(-low, -knots[::-1], -levels[::-1])) / 2
            shares[:, j] = np.select([low <= knots[0], high >= knots[-1], np.isnan(x)], [0, 1, 0.5], middle)
        return ndtri(shares.clip(_TAIL, 1 - _TAIL))

    def inverse(self, normal: np.ndarray) -> np.ndarray:
        levels = np.linspace(0, 1, len(self.knots))
        values = np.empty(normal.shape)
        for j, knots in enumerate(self.knots.T):
            values[:, j] = np.interp(ndtr(normal[:, j].astype(float)), levels, knots)
        return values


@dataclass(frozen=True)
class GaussianCodec:
    """Every column, codes included, as a normal; then a ±1 column for each that has missing numbers."""

    schema: Schema
    quantiles: NormalQuantiles
    seen: np.ndarray  # values × columns: those of small integer columns, padded with NaN

    @classmethod
    def fit(cls, table: Table) -> "GaussianCodec":
        seen = np.full((_SNAP_LIMIT, table.values.shape[1]), np.nan)
        for j, column in enumerate(table.schema.features):
            distinct = np.unique(table.values[~np.isnan(table.values[:, j]), j])
            if column.whole and len(distinct) <= _SNAP_LIMIT:
                seen[: len(distinct), j] = distinct
        return cls(table.schema, NormalQuantiles.fit(table.values), seen)

    @property
    def _nullable(self) -> np.ndarray:
        return np.flatnonzero([column.nullable for column in self.schema.features])

    @property
    def width(self) -> int:
        return len(self.schema.features) + len(self._nullable)

    def encode(self, table: Table) -> np.ndarray:
        missing = np.where(np.isnan(table.values[:, self._nullable]), 1.0, -1.0)
        return np.hstack([self.quantiles.forward(table.values), missing]).astype(np.float32)

    def decode(self, normal: np.ndarray) -> Table:
        features = self.schema.features
        values = self.quantiles.inverse(normal[:, : len(features)])
        for j, column in enumerate(features):
            seen = self.seen[~np.isnan(self.seen[:, j]), j]
            if len(seen):
                values[:, j] = seen[np.searchsorted((seen[1:] + seen[:-1]) / 2, values[:, j])]
            elif column.whole:
                values[:, j] = values[:, j].round()
        values[:, self._nullable] = np.where(normal[:, len(features) :] > 0, np.nan, values[:, self._nullable])
        return Table(self.schema, values)
