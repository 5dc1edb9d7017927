"""The invertible map from table rows to the Gaussian space in which diffusion models work."""

import warnings
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from raytab.tables.geometry.ranges import distinct_values
from raytab.tables.table import Schema, Table

_TAIL = 1e-7  # as in scikit-learn, so a column's extremes map to ±5.2
_SNAP_LIMIT = 32  # a whole-valued column with no more distinct values than this decodes only to those values


@dataclass(frozen=True)
class NormalQuantiles:
    """Maps each column of a matrix to a standard normal through its quantiles."""

    knots: np.ndarray  # quantiles × columns

    @classmethod
    def fit(cls, values: np.ndarray, count: int | None = None) -> "NormalQuantiles":
        """Return the map with `count` quantiles of each column. The default is one per 30 rows, from 10 to 1000."""
        count = count or int(np.clip(len(values) // 30, 10, 1000))
        levels = np.linspace(0, 1, count)
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # a column may be all NaN
            knots = np.nan_to_num(np.nanquantile(values, levels, axis=0))
        return cls(np.maximum.accumulate(knots.reshape(len(levels), -1)))

    def forward(self, values: np.ndarray) -> np.ndarray:
        """Return `values` as standard normal scores. NaN maps to 0."""
        levels = np.linspace(0, 1, len(self.knots))
        shares = np.empty(values.shape)
        for j, (x, knots) in enumerate(zip(values.T, self.knots.T, strict=True)):
            # A generator that works in float32 writes 14.600000381 for the repeated value 14.6.
            slack = np.minimum(2e-7 * np.abs(x), 1e-5 * (knots[-1] - knots[0]))
            low, high = x - slack, x + slack
            # Interpolating from both directions puts a repeated value in the middle of its run of knots.
            upper = np.interp(high, knots, levels)
            lower = -np.interp(-low, -knots[::-1], -levels[::-1])
            middle = (upper + lower) / 2
            shares[:, j] = np.select([low <= knots[0], high >= knots[-1], np.isnan(x)], [0, 1, 0.5], middle)
        return ndtri(shares.clip(_TAIL, 1 - _TAIL))

    def inverse(self, normal: np.ndarray) -> np.ndarray:
        """Return the values that have these normal scores. They stay within each column's fitted range."""
        levels = np.linspace(0, 1, len(self.knots))
        values = np.empty(normal.shape)
        for j, knots in enumerate(self.knots.T):
            values[:, j] = np.interp(ndtr(normal[:, j].astype(float)), levels, knots)
        return values


@dataclass(frozen=True)
class GaussianCodec:
    """Encodes every column, category codes included, as a standard normal.

    After those comes one more column for each that can have missing numbers: 1 where missing, and −1 elsewhere.
    """

    schema: Schema
    quantiles: NormalQuantiles
    seen: np.ndarray  # `_SNAP_LIMIT` × columns: the distinct values of small whole-valued columns, padded with NaN

    @classmethod
    def fit(cls, table: Table) -> "GaussianCodec":
        """Return a codec with the quantiles of `table`."""
        seen = np.full((_SNAP_LIMIT, table.values.shape[1]), np.nan)
        for j, column in enumerate(table.schema.features):
            distinct = distinct_values(table.values[:, j])
            if column.whole and len(distinct) <= _SNAP_LIMIT:
                seen[: len(distinct), j] = distinct
        return cls(table.schema, NormalQuantiles.fit(table.values), seen)

    @property
    def _nullable(self) -> np.ndarray:
        return np.flatnonzero([column.nullable for column in self.schema.features])

    @property
    def width(self) -> int:
        """The length of an encoded row."""
        return len(self.schema.features) + len(self._nullable)

    def encode(self, table: Table) -> np.ndarray:
        """Return `table` as float32, shaped rows × `width`."""
        missing = np.where(np.isnan(table.values[:, self._nullable]), 1.0, -1.0)
        return np.hstack([self.quantiles.forward(table.values), missing]).astype(np.float32)

    def decode(self, normal: np.ndarray) -> Table:
        """Invert `encode`. Whole-valued columns are rounded, or snapped to the nearest seen value if they have few."""
        features = self.schema.features
        values = self.quantiles.inverse(normal[:, : len(features)])
        for j, column in enumerate(features):
            seen = self.seen[~np.isnan(self.seen[:, j]), j]
            if len(seen):
                midpoints = (seen[1:] + seen[:-1]) / 2
                values[:, j] = seen[np.searchsorted(midpoints, values[:, j])]
            elif column.whole:
                values[:, j] = values[:, j].round()
        missing = normal[:, len(features) :] > 0
        values[:, self._nullable] = np.where(missing, np.nan, values[:, self._nullable])
        return Table(self.schema, values)
