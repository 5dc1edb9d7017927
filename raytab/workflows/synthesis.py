"""The `synthesize` job: fit one generator and sample from it."""

import pandas as pd

from raytab.engine.building import stored_model
from raytab.engine.lab import BaseLab
from raytab.generators import Generator, Recipe
from raytab.generators.clavaddpm.specs import LinkedModelSpec, LinkedSampleSpec, linked_recipe
from raytab.generators.specs import ModelSpec, SampleSpec
from raytab.support.errors import InputError
from raytab.support.seeds import derive_seed
from raytab.tables import Table
from raytab.tables.linked import LinkedTables
from raytab.workflows.settings import MIN_ROWS


def plan_synthesis(table: Table, recipe: Recipe, rows: int | None, seed: int) -> SampleSpec:
    """Describe a model of `table` and a sample of `rows` rows from it, by default as many as `table` has."""
    if len(table) < MIN_ROWS:
        raise InputError(f"the table has {len(table)} rows, and a generator needs {MIN_ROWS} or more")
    recipe.check(table.schema)
    model = ModelSpec(recipe.name, recipe, table, derive_seed(seed, "model"))
    return SampleSpec(model, rows or len(table), derive_seed(seed, "sample"))


def fit_and_sample(sample: SampleSpec, lab: BaseLab) -> tuple[pd.DataFrame, Generator]:
    """Build `sample` and its model, unless the store has them. Return the synthetic rows and the model."""
    lab.build([sample])
    return lab.rows(sample).to_frame(), stored_model(lab.store, sample.model.key)


def plan_linked_synthesis(database: LinkedTables, recipe: Recipe, people: int | None, seed: int) -> LinkedSampleSpec:
    """Describe a model of linked tables and a sample of `people` from it, by default as many as `database` has."""
    if len(database) < MIN_ROWS:
        root = database.structure.root
        raise InputError(f"the table '{root}' has {len(database)} rows, and a generator needs {MIN_ROWS} or more")
    model = LinkedModelSpec(recipe.name, linked_recipe(recipe), database, derive_seed(seed, "model"))
    return LinkedSampleSpec(model, people or len(database), derive_seed(seed, "sample"))
