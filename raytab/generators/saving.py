"""Saving and loading models as JSON and safetensors. Nothing here uses pickle, which can run code."""

import contextlib
import json
import os
from collections.abc import Iterator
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
    """Return the model's state together with its recipe and schema, which is all that `unpack` needs."""
    state = model.state()
    facts = {
        "format": FORMAT,
        "recipe": model.recipe.model_dump(mode="json"),
        "schema": model.schema.model_dump(mode="json"),
        "state": state.facts,
    }
    return State(_contiguous(state.arrays), facts)


def _contiguous(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: np.asarray(array, order="C") for name, array in arrays.items()}


def unpack(packed: State) -> Generator:
    """Rebuild a model from what `pack` returned. The state must be trusted, since its recipe can name a class."""
    recipe = parse_recipe(packed.facts["recipe"])
    schema = Schema.parse(packed.facts["schema"])
    state = State(packed.arrays, packed.facts["state"])
    return generator_class(recipe.name).restore(recipe, schema, state)


def save_model(model: Generator, folder: str | os.PathLike[str]) -> None:
    """Write `model` into `folder` as `model.json` and `weights.safetensors`, which only their owner can read."""
    write_model(pack(model), folder)


def write_model(packed: State, folder: str | os.PathLike[str]) -> None:
    """Write a model's arrays and facts as those two files."""
    write_private(Path(folder, "weights.safetensors"), safetensors.numpy.save(_contiguous(packed.arrays)))
    write_private(Path(folder, "model.json"), json.dumps(packed.facts, indent=1).encode())


def load_model(folder: str | os.PathLike[str], trusted: Recipe | str | None = None) -> Generator:
    """Return the model that `save_model` wrote into `folder`.

    Args:
        folder: The folder that holds `model.json` and `weights.safetensors`.
        trusted: The recipe that the model was made with. It is required if that recipe can name a program, class,
            file or URL, so that a stranger's model cannot run code or contact a server.

    Raises:
        InputError: The folder holds no readable model, or the model needs a `trusted` recipe that it was not given.
    """
    with reading_model(folder) as saved:
        if "linked" in saved.facts:
            raise InputError(f"{folder} is a model of linked tables. Give their folders, with --metadata.")
        _require_trust(saved.facts["recipe"], trusted, folder)
        return unpack(saved)


@contextlib.contextmanager
def reading_model(folder: str | os.PathLike[str]) -> Iterator[State]:
    """Yield what `write_model` wrote. An error in reading it, or in rebuilding the model, becomes an `InputError`."""
    try:
        facts = json.loads(Path(folder, "model.json").read_bytes())
        require_known_format(facts["format"], FORMAT, folder, "model")
        yield State(safetensors.numpy.load_file(Path(folder, "weights.safetensors")), facts)
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        raise InputError(f"{folder} is not a model saved by `raytab synthesize --save-model`: {error}") from None


def _require_trust(saved: dict[str, Any], trusted: Recipe | str | None, folder: str | os.PathLike[str]) -> None:
    """Raise `InputError` unless the saved recipe is self-contained or equals `trusted`.

    The saved recipe is compared as plain data, because parsing it would import what it names.
    """
    name = saved["name"]
    if name in SELF_CONTAINED:
        return
    if trusted is None or name != (trusted if isinstance(trusted, str) else trusted.name):
        raise InputError(
            f"{folder} was made by {name!r}, which runs code, reads files or contacts a server. "
            "If you trust its recipe, pass the same one as --generator."
        )
    given = parse_recipe(trusted).model_dump(mode="json")
    differing = sorted(key for key in {*saved, *given} if saved.get(key) != given.get(key))
    if differing:
        changed = "code or files" if differing == ["fingerprint"] else f"settings ({', '.join(differing)})"
        raise InputError(f"{folder} was made by {name!r} with other {changed} than the generator given.")
