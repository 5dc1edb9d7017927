"""Models as JSON and safetensors. Nothing here unpickles."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from raytab.generators.base import Generator, Recipe, State
from raytab.generators.registry import SELF_CONTAINED, generator_class, parse_recipe
from raytab.support.errors import InputError, require_known_format
from raytab.support.files import write_private
from raytab.tables import Schema

FORMAT = 1


def pack(model: Generator) -> State:
    """The model's state with everything that is needed to rebuild it."""
    state = model.state()
    facts = {
        "format": FORMAT,
        "recipe": model.recipe.model_dump(mode="json"),
        "schema": model.schema.model_dump(mode="json"),
        "state": state.facts,
    }
    return State({name: np.asarray(array, order="C") for name, array in state.arrays.items()}, facts)


def unpack(packed: State) -> Generator:
    recipe = parse_recipe(packed.facts["recipe"])
    schema = Schema.parse(packed.facts["schema"])
    return generator_class(recipe.name).restore(recipe, schema, State(packed.arrays, packed.facts["state"]))


def save_model(model: Generator, folder: str | os.PathLike[str]) -> None:
    packed = pack(model)
    write_private(Path(folder, "weights.safetensors"), safetensors.numpy.save(packed.arrays))
    write_private(Path(folder, "model.json"), json.dumps(packed.facts, indent=1).encode())


def load_model(folder: str | os.PathLike[str], trusted: Recipe | str | None = None) -> Generator:
    """A saved model. One that names a program, class, file or URL loads only if `trusted` is its very recipe."""
    try:
        facts = json.loads(Path(folder, "model.json").read_bytes())
        require_known_format(facts["format"], FORMAT, folder, "model")
        _require_trust(facts["recipe"], trusted, folder)
        return unpack(State(safetensors.numpy.load_file(Path(folder, "weights.safetensors")), facts))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        raise InputError(f"{folder} is not a model saved by `raytab synthesize --save-model`: {error}") from None


def _require_trust(saved: dict[str, Any], trusted: Recipe | str | None, folder: str | os.PathLike[str]) -> None:
    """The saved recipe is compared as plain data, because parsing it would import what it names."""
    if (name := saved["name"]) in SELF_CONTAINED:
        return
    if trusted is None or name != (trusted if isinstance(trusted, str) else trusted.name):
        raise InputError(
            f"{folder} was made by {name!r}, which runs code, reads files or contacts a server. "
            "If you trust its recipe, pass the same one as --generator."
        )
    given = parse_recipe(trusted).model_dump(mode="json")
    if differing := sorted(key for key in {*saved, *given} if saved.get(key) != given.get(key)):
        changed = "code or files" if differing == ["fingerprint"] else f"settings ({', '.join(differing)})"
        raise InputError(f"{folder} was made by {name!r} with other {changed} than the generator given.")
