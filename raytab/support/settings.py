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
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, Mapping) else ():
            if key not in cls.model_fields:
                raise ValueError(unknown("key", str(key), cls.model_fields))
        return given

    @classmethod
    def parse(cls, given: Any, where: str = "") -> Self:
        """Validate `given`, reporting every problem under its dotted key."""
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
    """The message for a misspelt name."""
    choices = list(known)
    close = difflib.get_close_matches(name, choices, n=1)
    remedy = f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(choices)}."
    return f"unknown {what} '{name}'. {remedy}"


def is_settings_file(name: str | os.PathLike[str]) -> bool:
    return Path(name).suffix.lower() in (".yaml", ".yml", ".json")


def read_yaml(path: Path, _extended_by: tuple[Path, ...] = ()) -> dict[str, Any]:
    """The mapping in a file, laid over the files that its `extends` key names."""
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
    chain = (*_extended_by, path.resolve())
    layers = [read_yaml(path.parent / str(base), chain) for base in (bases if isinstance(bases, list) else [bases])]
    return reduce(merge, [*layers, content], {})


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it. Mappings merge, and `a.b` stands for `a: {b: ...}`."""
    merged = dict(base)
    for dotted, value in changes.items():
        key, *inner = str(dotted).split(".")
        merged[key] = _overlay(key, merged.get(key), reduce(lambda nested, name: {name: nested}, inner[::-1], value))
    return merged


def _overlay(key: str, old: Any, new: Any) -> Any:
    if not isinstance(new, Mapping):
        return new
    if key in _SHORTHAND and isinstance(old, str | int):
        old = {_SHORTHAND[key]: old}
    if not isinstance(old, Mapping) or not old:
        return dict(new)
    if key == "generator" and new.get("name", old.get("name")) != old.get("name", new.get("name")):
        return dict(new)  # one generator's settings mean nothing to another
    return {**old, **{name: _overlay(name, old.get(name), value) for name, value in new.items()}}


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """`key=value` arguments as a mapping. Values are YAML, or plain text where they are not."""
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
