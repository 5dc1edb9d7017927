"""Two generators whose leakage is known, against which to read an audit."""

import numpy as np

from raytab.generators.base import NO_JOURNAL, Journal, Recipe
from raytab.generators.rows import KeepsRows
from raytab.tables import Table


class CopyRecipe(Recipe):
    name: str = "copy"


class Copy(KeepsRows):
    """The training rows, shuffled. None repeats until all have appeared."""

    recipe_class = CopyRecipe

    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table:
        return self.table.take(np.resize(np.random.default_rng(seed).permutation(len(self.table)), rows))


class IndependentRecipe(Recipe):
    name: str = "independent"


class Independent(KeepsRows):
    """Each cell from a training row of its own: the columns' shapes survive, and nothing between them."""

    recipe_class = IndependentRecipe

    def sample(self, rows: int, seed: int, journal: Journal = NO_JOURNAL) -> Table:
        donors = np.random.default_rng(seed).integers(len(self.table), size=(rows, len(self.schema.features)))
        return Table(self.schema, np.take_along_axis(self.table.values, donors, axis=0))
