"""SMOTE (Chawla et al., 2002) over all classes, on mixed columns."""

import numpy as np
from pydantic import Field, PositiveInt

from raytab.generators.base import NO_JOURNAL, Journal, Recipe
from raytab.generators.rows import KeepsRows
from raytab.support.caching import cached_property
from raytab.support.errors import InputError
from raytab.support.settings import unknown
from raytab.tables import Schema, Table
from raytab.tables.geometry.embedding import Embedding
from raytab.tables.geometry.search import nearest


class SmoteRecipe(Recipe):
    """SMOTE's settings."""

    name: str = "smote"
    target: str | None = None  # the class column; by default the last
    neighbors: PositiveInt = 5
    alpha: float | None = Field(0.5, ge=0, le=1)  # how far toward the neighbour; None draws it uniformly

    def check(self, schema: Schema) -> None:
        """Raise `InputError` if `target` names no column of the table."""
        if self.target is not None and self.target not in schema.names:
            raise InputError(f"generator.target: {unknown('column', self.target, schema.names)}")

    def classes(self, table: Table) -> np.ndarray:
        """Return each row's class. A numeric target is cut at its median, and missing values form one more class."""
        position = -1 if self.target is None else table.schema.names.index(self.target)
        values = table.values[:, position]
        missing = np.isnan(values)
        if not table.schema.features[position].categorical and not missing.all():
            median = np.nanmedian(values)
            # If the median is also the maximum, nothing lies above it, so the rows at it form the upper class.
            values = values > median if median < np.nanmax(values) else values == median
        return np.where(missing, -1, values)


class Smote(KeepsRows):
    """Makes each new row by interpolating between a training row and one of its nearest neighbours in its class."""

    recipe_class = SmoteRecipe
    recipe: SmoteRecipe

    @cached_property
    def _neighbors(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest neighbours in its class, and their number. Unfilled places hold the row itself."""
        points = Embedding.fit(self.table)(self.table)
        classes = self.recipe.classes(self.table)
        rows = np.arange(len(points))
        neighbors = np.tile(rows[:, None], min(self.recipe.neighbors, len(rows)))
        counts = np.zeros_like(rows)
        for label in np.unique(classes):
            members = rows[classes == label]
            # The nearest is the row itself, or a duplicate that can stand for it.
            others = nearest(points[members], points[members], self.recipe.neighbors + 1).index[:, 1:]
            neighbors[members, : others.shape[1]] = members[others]
            counts[members] = others.shape[1]
        return neighbors, counts

    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table:
        """Return `rows` interpolated rows, and warn if a training row has no neighbour and so can only be copied."""
        rng = np.random.default_rng(seed)
        neighbors, counts = self._neighbors
        alone = int((counts == 0).sum())
        if alone:
            journal.warn(
                f"SMOTE copies a row that is alone in its class, as {alone} of the training rows are. "
                "generator.target names the class column."
            )
        origins = rng.integers(len(self.table), size=rows)  # which draws classes by their frequency
        neighbor_ranks = rng.integers(counts[origins].clip(min=1))
        start = self.table.values[origins]
        end = self.table.values[neighbors[origins, neighbor_ranks]]
        return self._interpolate(start, end, rng)

    def _interpolate(self, start: np.ndarray, end: np.ndarray, rng: np.random.Generator) -> Table:
        rows = len(start)
        alpha = rng.random((rows, 1)) if self.recipe.alpha is None else self.recipe.alpha
        between = start + alpha * (end - start)
        between = np.where([column.whole for column in self.schema.features], between.round(), between)
        # Nothing lies between two labels, or between a number and a missing one.
        either = np.where(rng.random(start.shape) < alpha, end, start)
        return Table(self.schema, np.where(self.schema.categorical | np.isnan(between), either, between))
