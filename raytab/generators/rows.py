"""The base class of generators whose whole state is their training rows."""

from typing import Any, ClassVar, Self

from raytab.generators.base import Generator, State, Training
from raytab.support.devices import GpuUse
from raytab.tables import Schema, Table


class KeepsRows(Generator):
    """A generator that only stores its training rows in `fit`, and does its work in `sample`.

    A saved model of this kind contains the training table, and must be protected as that is.
    """

    trains = False
    gpu_use: ClassVar[GpuUse] = "never"

    def __init__(self, recipe: Any, table: Table, fit_seed: int) -> None:
        self.recipe = recipe
        self.table = table
        self.fit_seed = fit_seed
        self.schema = table.schema

    @classmethod
    def fit(cls, recipe: Any, table: Table, training: Training) -> Self:
        """Check the recipe, and return a model that holds `table` and the seed."""
        recipe.check(table.schema)
        return cls(recipe, table, training.seed)

    def state(self) -> State:
        return State({"rows": self.table.values}, {"seed": self.fit_seed})

    @classmethod
    def restore(cls, recipe: Any, schema: Schema, state: State) -> Self:
        return cls(recipe, Table(schema, state.arrays["rows"]), state.facts["seed"])
