"""A row's nearest synthetic rows, set against how near they would be if it were no member."""

from dataclasses import dataclass

import numpy as np

from raytab.tables import Schema, Table
from raytab.tables.geometry.embedding import label_vectors
from raytab.tables.geometry.quantiles import NormalQuantiles
from raytab.tables.geometry.search import TREE_COLUMNS, nearest

NEIGHBORS = 8
_RANKS = np.array([1, 2, 4, 8])
_FLOOR = 0.05  # a memorised copy is noisy, so being nearer than this says no more
_MISSING = -6.0


@dataclass(frozen=True)
class Space:
    """Numbers as normal quantiles, and categories as their codes."""

    schema: Schema
    quantiles: NormalQuantiles

    @classmethod
    def fit(cls, table: Table) -> "Space":
        return cls(table.schema, NormalQuantiles.fit(table.values, count=1000))

    def embed(self, table: Table) -> np.ndarray:
        normal = self.quantiles.forward(table.values).clip(-4.3, 4.3)
        numbers = np.where(np.isnan(table.values), _MISSING, normal)
        return np.where(self.schema.categorical, table.values, numbers).astype(np.float32)

    def one_hot(self, points: np.ndarray) -> np.ndarray:
        return np.hstack(
            [
                label_vectors(len(column.labels))[values.astype(int)] if column.categorical else values[:, None]
                for column, values in zip(self.schema.features, points.T, strict=True)
            ]
        )

    def search(self, points: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Log distances to the nearest `rows`, and their places."""
        # Among few columns, a differing code already costs more than any near miss, and a tree is faster so.
        if points.shape[1] > TREE_COLUMNS:
            points, rows = self.one_hot(points), self.one_hot(rows)
        found = nearest(points, rows, NEIGHBORS)
        padded = np.minimum(np.arange(NEIGHBORS), len(rows) - 1)
        return np.log(found.distance[:, padded] + _FLOOR, dtype=np.float32), found.index[:, padded].astype(np.int32)


def profile(log_distances: np.ndarray) -> np.ndarray:
    """The mean over the nearest 1, 2, 4 and 8."""
    return log_distances.cumsum(axis=1)[:, _RANKS - 1] / _RANKS.astype(np.float32)


@dataclass(frozen=True)
class Neighborhoods:
    space: Space
    points: np.ndarray
    synthetic: np.ndarray
    log_distances: np.ndarray  # to each point's nearest synthetic rows
    index: np.ndarray  # their places in `synthetic`
    background: np.ndarray  # the profile to expect for a non-member

    @classmethod
    def around(cls, space: Space, points: np.ndarray, synthetic: Table, background: np.ndarray) -> "Neighborhoods":
        rows = space.embed(synthetic)
        return cls(space, points, rows, *space.search(points, rows), background)

    def take(self, rows: np.ndarray) -> "Neighborhoods":
        parts = self.log_distances[rows], self.index[rows], self.background[rows]
        return Neighborhoods(self.space, self.points[rows], self.synthetic, *parts)

    @property
    def unlearned(self) -> np.ndarray:
        """How much nearer the nearest synthetic row is than rows usually are here."""
        return self.background[:, -1] - self.log_distances[:, 0]

    def gaps(self, k: int) -> np.ndarray:
        """Rows × k × columns. For a category, whether it differs."""
        gaps = self.synthetic[self.index[:, :k]] - self.points[:, None]
        return np.where(self.space.schema.categorical, gaps != 0, gaps)

    def features(self) -> np.ndarray:
        own, gaps = profile(self.log_distances), np.abs(self.gaps(2)).reshape(len(self.points), -1)
        return np.column_stack([self.points, own, self.background, self.background - own, gaps, self.unlearned])
