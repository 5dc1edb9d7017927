"""Generators whose whole state is their training rows."""

from typing import Any, Self

from raytab.generators.base import Generator, State, Training
from raytab.tables import Schema, Table


class KeepsRows(Generator):
    """The work happens when it samples. A saved model of this kind is as private as the training table."""

    def __init__(self, recipe: Any, table: Table, fit_seed: int) -> None:
        self.recipe, self.table, self.fit_seed = recipe, table, fit_seed
        self.schema = table.schema

    @classmethod
    def fit(cls, recipe: Any, table: Table, training: Training) -> Self:
        recipe.check(table.schema)
        return cls(recipe, table, training.seed)

    def state(self) -> State:
        return State({"rows": self.table.values}, {"seed": self.fit_seed})

    @classmethod
    def restore(cls, recipe: Any, schema: Schema, state: State) -> Self:
        return cls(recipe, Table(schema, state.arrays["rows"]), state.facts["seed"])
