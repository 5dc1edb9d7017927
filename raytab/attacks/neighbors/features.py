"""The features of the calibrated neighbours attack.

A row's *profile* summarises its distances to the nearest rows of a table. Its *background* is the profile that it
would have if it were not a member. The features compare its profile in the release with that background.
"""

from dataclasses import dataclass, replace

import numpy as np

from raytab.tables import Schema, Table
from raytab.tables.geometry.embedding import label_vectors
from raytab.tables.geometry.quantiles import NormalQuantiles
from raytab.tables.geometry.search import TREE_COLUMNS, nearest

NEIGHBORS = 8
_RANKS = np.array([1, 2, 4, 8])
PROFILE_WIDTH = len(_RANKS)
_FLOOR = 0.05  # added to distances: a memorised copy is noisy, so being nearer than this says no more
_NORMAL_LIMIT = 4.3
_MISSING = -6.0  # where a missing number lies, well below any that is present


@dataclass(frozen=True)
class Space:
    """The space in which neighbours are found. Numbers become normal quantiles, and categories keep their codes."""

    schema: Schema
    quantiles: NormalQuantiles

    @classmethod
    def fit(cls, table: Table) -> "Space":
        """Return the space whose quantiles are those of `table`."""
        return cls(table.schema, NormalQuantiles.fit(table.values, count=1000))

    def embed(self, table: Table) -> np.ndarray:
        """Return a point for each row of `table`."""
        normal = self.quantiles.forward(table.values).clip(-_NORMAL_LIMIT, _NORMAL_LIMIT)
        numbers = np.where(np.isnan(table.values), _MISSING, normal)
        return np.where(self.schema.categorical, table.values, numbers).astype(np.float32)

    def one_hot(self, points: np.ndarray) -> np.ndarray:
        """Return the points with each category's code replaced by its vector."""
        return np.hstack(
            [
                label_vectors(len(column.labels))[values.astype(int)] if column.categorical else values[:, None]
                for column, values in zip(self.schema.features, points.T, strict=True)
            ]
        )

    def search(self, points: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the log distances from each point to its `NEIGHBORS` nearest `rows`, and those rows' indices."""
        # Among few columns, a differing code already costs more than any near miss, and a tree is faster so.
        if points.shape[1] > TREE_COLUMNS:
            points = self.one_hot(points)
            rows = self.one_hot(rows)
        found = nearest(points, rows, NEIGHBORS)
        padded = np.minimum(np.arange(NEIGHBORS), len(rows) - 1)  # with too few rows, the farthest is repeated
        log_distances = np.log(found.distance[:, padded] + _FLOOR, dtype=np.float32)
        return log_distances, found.index[:, padded].astype(np.int32)

    def profile(self, points: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the distance profile of each point among `rows`."""
        log_distances, _ = self.search(points, rows)
        return distance_profile(log_distances)


def distance_profile(log_distances: np.ndarray) -> np.ndarray:
    """Return each row's mean log distance to its nearest 1, 2, 4 and 8 neighbours."""
    return log_distances.cumsum(axis=1)[:, _RANKS - 1] / _RANKS.astype(np.float32)


@dataclass(frozen=True)
class Neighborhoods:
    """Candidates, each with its nearest synthetic rows and its background."""

    space: Space
    points: np.ndarray  # the candidates, embedded
    synthetic: np.ndarray  # the synthetic rows, embedded
    log_distances: np.ndarray  # to each point's nearest synthetic rows
    index: np.ndarray  # of those rows in `synthetic`
    background: np.ndarray  # the profile to expect for a non-member

    @classmethod
    def around(cls, space: Space, points: np.ndarray, synthetic: Table, background: np.ndarray) -> "Neighborhoods":
        """Find the rows of `synthetic` that are nearest each point."""
        rows = space.embed(synthetic)
        log_distances, index = space.search(points, rows)
        return cls(space, points, rows, log_distances, index, background)

    def take(self, rows: np.ndarray) -> "Neighborhoods":
        """Return the neighbourhoods of the candidates at the indices `rows`."""
        return replace(
            self,
            points=self.points[rows],
            log_distances=self.log_distances[rows],
            index=self.index[rows],
            background=self.background[rows],
        )

    @property
    def base_score(self) -> np.ndarray:
        """How much nearer each candidate's nearest synthetic row is than its eight nearest usually are."""
        return self.background[:, -1] - self.log_distances[:, 0]

    def gaps(self, k: int) -> np.ndarray:
        """Return the differences from each candidate to its `k` nearest rows, as candidates × k × columns.

        For a category, the difference is 1 if the labels differ.
        """
        gaps = self.synthetic[self.index[:, :k]] - self.points[:, None]
        return np.where(self.space.schema.categorical, gaps != 0, gaps)

    def features(self) -> np.ndarray:
        """Return candidates × features for the trees, with the base score last."""
        own = distance_profile(self.log_distances)
        gaps = np.abs(self.gaps(2)).reshape(len(self.points), -1)
        return np.column_stack([self.points, own, self.background, self.background - own, gaps, self.base_score])
