"""Model keys stay as release 0412354 computed them. A changed key orphans the models in every user's store.

If one of these tests fails, undo the change. The exception is a deliberate rise in a generator's `numerics`.
"""

import numpy as np
import pytest

from raytab.generators import parse_recipe
from raytab.generators.clavaddpm.specs import LinkedModelSpec, LinkedSampleSpec
from raytab.generators.registry import BUILT_IN
from raytab.generators.specs import ModelSpec, SampleSpec
from raytab.tables import Column, Schema, Table
from raytab.tables.linked import Link, LinkedTables, Structure

SCHEMA = Schema(
    columns=(
        Column(name="patient", kind="id"),
        Column(name="age", kind="integer"),
        Column(name="dose", kind="number", nullable=True),
        Column(name="admitted", kind="date"),
        Column(name="ward", kind="category", labels=("", "north", "south")),
        Column(name="smoker", kind="boolean", labels=("false", "true")),
    )
)
TABLE = Table(SCHEMA, np.array([[34, 1.25, 18_262, 1, 0], [71, np.nan, 18_900, 2, 1], [58, 7.5, 19_431, 0, 0]]))

# An argument that named an existing file would put that file's content in the key.
REQUIRED_SETTINGS = {"command": {"command": ["a-program-that-is-never-run", "{train}", "{out}"]}}

KEYS = {
    "tabddpm": "1ff7e9a051549c125180e73d7ff3d75a",
    "clavaddpm": "ab04766dc53b3250848000c8d853b3f2",
    "tabdiff": "16cb4640b2ec9f6156698220a2999a24",
    "tabsyn": "26f428ac26448e3065b763942f78636f",
    "ctgan": "2ff37e0356cab96db402c6681a07e0c7",
    "tvae": "4b20e62378f1caae25d377038581864e",
    "smote": "53b840a27c94a136097c465b4f1e1070",
    "tabpfn": "ce42f23707b41ec2355f1562c93cb6b1",
    "llm": "b2a278d94d22ccc8ad056b386f82170b",
    "command": "0a134d0b01bb8630f04cd08d914b84ff",
    "copy": "dd6556643166e0f1ee8b89463f729d8a",
    "independent": "a96a853ec140104a63dc3e7b731903c3",
    "examples.jitter:Jitter": "12b6132d7e8814c92479daa10e6175fa",
}


def model_spec(name):
    recipe = parse_recipe({"name": name, **REQUIRED_SETTINGS.get(name, {})})
    return ModelSpec("target 1", recipe, TABLE, seed=7)


@pytest.mark.parametrize("name", KEYS)
def test_a_models_key_is_unchanged(name):
    assert model_spec(name).key == KEYS[name]


def test_every_built_in_generator_has_a_pinned_key():
    assert BUILT_IN.keys() <= KEYS.keys()


def test_the_keys_of_a_sample_and_of_a_model_fine_tuned_on_it_are_unchanged():
    parent = model_spec("tabddpm")
    sample = SampleSpec(parent, size=100, seed=8)
    fine_tuned = ModelSpec("proxy", parent.recipe, sample, seed=9, parent=parent)
    assert sample.key == "fa3328f81f00825508a76e9178878065"
    assert fine_tuned.key == "f516575a9b128143cb8af6e9ae90fd37"


def test_the_key_of_a_linked_sample_is_unchanged_and_so_are_those_of_its_clustering_and_networks():
    link = Link(parent="patient", child="visit", parent_key=("patient",), foreign_key=("patient",))
    keys = {"patient": ("patient",), "visit": ()}
    structure = Structure(tables=("patient", "visit"), primary_keys=keys, links=(link,), root="patient")
    database = LinkedTables(structure, {"patient": TABLE, "visit": TABLE}, {link: np.array([0, 0, 2])})
    model = LinkedModelSpec("target 1", parse_recipe("clavaddpm"), database, seed=7)
    assert LinkedSampleSpec(model, size=100, seed=8).key == "4eea0d1eabc70d256f3a1a657e22f024"
