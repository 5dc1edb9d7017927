"""Generators by name. Each is imported only when it is asked for."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from raytab.errors import InputError
from raytab.generators.base import Generator, Recipe
from raytab.plugins import find_class
from raytab.settings import read_yaml

BUILT_IN = {
    "tabddpm": "raytab.generators.tabddpm:TabDDPM",
}


def generator_class(name: str) -> type[Generator]:
    found = find_class("generator", name, BUILT_IN)
    if not (isinstance(found, type) and issubclass(found, Generator)):
        raise InputError(f"'{name}' is not a generator class")
    return found


def parse_recipe(given: Recipe | Mapping[str, Any] | str | os.PathLike[str]) -> Recipe:
    """A recipe from a generator's name, a YAML file, or a mapping of `name` and settings."""
    if isinstance(given, Recipe):
        return given
    if isinstance(given, str | os.PathLike):
        is_file = Path(given).suffix.lower() in (".yaml", ".yml", ".json")
        given = read_yaml(Path(given)) if is_file else {"name": os.fspath(given)}
    if not isinstance(given, Mapping) or not isinstance(given.get("name"), str):
        raise InputError("a generator needs a `name`, such as tabddpm")
    return generator_class(given["name"]).recipe_class.parse(given)


AnyRecipe = Annotated[SerializeAsAny[Recipe], BeforeValidator(parse_recipe)]
