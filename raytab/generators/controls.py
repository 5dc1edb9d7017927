"""Two control generators. Their leakage is known, so they show how to read an audit's figures."""

import numpy as np

from raytab.generators.base import NO_JOURNAL, Journal, Recipe
from raytab.generators.rows import KeepsRows
from raytab.tables import Table


class CopyRecipe(Recipe):
    """The recipe of `Copy`, which has no settings."""

    name: str = "copy"


class Copy(KeepsRows):
    """Releases the training rows themselves, shuffled, which is the worst possible leak."""

    recipe_class = CopyRecipe

    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table:
        """Return `rows` training rows. None repeats until all have appeared."""
        order = np.random.default_rng(seed).permutation(len(self.table))
        return self.table.take(np.resize(order, rows))


class IndependentRecipe(Recipe):
    """The recipe of `Independent`, which has no settings."""

    name: str = "independent"


class Independent(KeepsRows):
    """Resamples each column on its own, which keeps its distribution and loses all dependence between columns."""

    recipe_class = IndependentRecipe

    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table:
        """Return `rows` rows, in which each cell comes from a separately drawn training row."""
        shape = (rows, len(self.schema.features))
        source_rows = np.random.default_rng(seed).integers(len(self.table), size=shape)
        return Table(self.schema, np.take_along_axis(self.table.values, source_rows, axis=0))
