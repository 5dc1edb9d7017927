"""Validated, immutable settings, read from YAML with `key=value` overrides."""

import difflib
import os
from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from raytab.support.errors import InputError

MAX_FILE_BYTES = 2**20
_SHORTHAND = {"generator": "name", "shadows": "count"}  # `shadows: 4` stands for `shadows: {count: 4}`


class Settings(BaseModel):
    """The base class of all that users configure. It is immutable, and refuses unknown keys, NaN and infinity."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        for key in given:
            if key not in cls.model_fields:
                raise ValueError(unknown("key", str(key), cls.model_fields))
        return given

    @classmethod
    def parse(cls, given: Any, where: str = "") -> Self:
        """Return `given` as validated settings.

        Otherwise raise one `InputError` that lists every problem under its dotted key, prefixed with `where`.
        """
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            problems = []
            for problem in error.errors():
                key = ".".join(str(part) for part in (where, *problem["loc"]) if part != "")
                message = problem["msg"].removeprefix("Value error, ")
                problems.append(f"{key}: {message}" if key else message)
            raise InputError("\n".join(problems)) from None


class Record(BaseModel):
    """An immutable part of a result."""

    model_config = ConfigDict(frozen=True)


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Return the message for an unknown `name`, which suggests the closest of `known` or else lists them all."""
    choices = list(known)
    close = difflib.get_close_matches(name, choices, n=1)
    remedy = f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(choices)}."
    return f"unknown {what} '{name}'. {remedy}"


def is_settings_file(name: str | os.PathLike[str]) -> bool:
    """Return whether `name` has the suffix of a YAML or JSON file."""
    return Path(name).suffix.lower() in (".yaml", ".yml", ".json")


def read_yaml(path: Path, _extended_by: tuple[Path, ...] = ()) -> dict[str, Any]:
    """Return the mapping in a YAML file, merged over those in the files that its `extends` key names."""
    if path.resolve() in _extended_by:
        raise InputError(f"{path} extends itself")
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is over the limit of 1 MiB for a settings file")
        with path.open("rb") as file:
            content = yaml.safe_load(file)
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` settings")
    bases = content.pop("extends", [])
    if not isinstance(bases, list):
        bases = [bases]
    chain = (*_extended_by, path.resolve())
    layers = [read_yaml(path.parent / str(base), chain) for base in bases]
    return reduce(merge, [*layers, content], {})


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return `base` with `changes` applied. Nested mappings are merged, and a key `a.b` stands for `a: {b: ...}`."""
    merged = dict(base)
    for dotted, value in changes.items():
        key, *inner = str(dotted).split(".")
        nested = value
        for name in reversed(inner):
            nested = {name: nested}
        merged[key] = _overlay(key, merged.get(key), nested)
    return merged


def _overlay(key: str, old: Any, new: Any) -> Any:
    """Return the value of `key` once `new` is applied over `old`."""
    if not isinstance(new, Mapping):
        return new
    if key in _SHORTHAND and isinstance(old, str | int):
        old = {_SHORTHAND[key]: old}
    if not isinstance(old, Mapping) or not old:
        return dict(new)
    if key == "generator" and "name" in old and "name" in new and old["name"] != new["name"]:
        return dict(new)  # one generator's settings mean nothing to another
    return {**old, **{name: _overlay(name, old.get(name), value) for name, value in new.items()}}


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Return `key=value` arguments as a mapping. Each value is read as YAML, or kept as text if it is not valid."""
    parsed: dict[str, Any] = {}
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise InputError(f"'{assignment}' must have the form key=value")
        try:
            parsed[key.strip()] = yaml.safe_load(text)
        except yaml.YAMLError:  # a glob that starts with `*`, for one
            parsed[key.strip()] = text
    return parsed
