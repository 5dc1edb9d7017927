"""Generators by name. Each is imported only when it is asked for."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from raytab.generators.base import Generator, Recipe
from raytab.generators.external.python_class import Custom, fits_and_samples
from raytab.support.errors import InputError
from raytab.support.plugins import find_class
from raytab.support.settings import is_settings_file, read_yaml

BUILT_IN = {
    "tabddpm": "raytab.generators.tabddpm:TabDDPM",
    "clavaddpm": "raytab.generators.clavaddpm:ClavaDDPM",
    "tabdiff": "raytab.generators.tabdiff:TabDiff",
    "tabsyn": "raytab.generators.tabsyn:TabSyn",
    "ctgan": "raytab.generators.ctgan:CTGAN",
    "tvae": "raytab.generators.tvae:TVAE",
    "smote": "raytab.generators.smote:Smote",
    "tabpfn": "raytab.generators.tabpfn:TabPFN",
    "llm": "raytab.generators.llm:LLM",
    "command": "raytab.generators.external.command:Command",
    "copy": "raytab.generators.controls:Copy",
    "independent": "raytab.generators.controls:Independent",
}
# Models that the store keeps as parts of a generator. They make no rows, so users are not offered them.
_PARTS = {"clavaddpm.classifier": "raytab.generators.clavaddpm.classifier:Classifier"}
# These generators' recipes name no program, class, file or URL, so their saved models are safe to load from anyone.
SELF_CONTAINED = ("tabddpm", "clavaddpm", "tabdiff", "tabsyn", "ctgan", "tvae", "smote", "copy", "independent", *_PARTS)


def generator_class(name: str) -> type[Generator]:
    """Return the generator that a built-in name, an entry point or `module:Class` names.

    A class or an instance that only has `fit` and `sample` methods is run through `Custom`.
    """
    found = find_class("generator", name, _PARTS if name in _PARTS else BUILT_IN)
    if isinstance(found, type) and issubclass(found, Generator):
        return found
    if fits_and_samples(found):
        return Custom
    raise InputError(f"'{name}' is not a class with the methods fit(frame, seed) and sample(rows, seed)")


def parse_recipe(given: Recipe | Mapping[str, Any] | str | os.PathLike[str]) -> Recipe:
    """Return a validated recipe from a generator's name, a YAML file, or a mapping of `name` and settings."""
    if isinstance(given, Recipe):
        return given
    if isinstance(given, str | os.PathLike):
        given = read_yaml(Path(given)) if is_settings_file(given) else {"name": os.fspath(given)}
    if not isinstance(given, Mapping) or not isinstance(given.get("name"), str):
        raise InputError("a generator needs a `name`, such as tabddpm")
    return generator_class(given["name"]).recipe_class.parse(given)


# The type of a settings field that accepts whatever `parse_recipe` does, and is written out with all its settings.
AnyRecipe = Annotated[SerializeAsAny[Recipe], BeforeValidator(parse_recipe)]
