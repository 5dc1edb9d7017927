"""Validated, immutable settings, read from YAML with `key=value` overrides."""

import difflib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from raytab.errors import InputError

MAX_FILE_BYTES = 2**20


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


def read_yaml(path: Path, _extended_by: tuple[Path, ...] = ()) -> dict[str, Any]:
    """The mapping in a file, laid over the file that its `extends` key names."""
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
    if base := content.pop("extends", None):
        return merge(read_yaml(path.parent / str(base), (*_extended_by, path.resolve())), content)
    return content


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it. Mappings merge, and `a.b` stands for `a: {b: ...}`."""
    merged = dict(base)
    for key, value in changes.items():
        head, _, rest = str(key).partition(".")
        merged[head] = _overlay(merged.get(head), _nest(rest.split("."), value) if rest else value)
    return merged


def _nest(keys: list[str], value: Any) -> Any:
    return {keys[0]: _nest(keys[1:], value)} if keys else value


def _overlay(old: Any, new: Any) -> Any:
    if not isinstance(new, Mapping):
        return new
    if isinstance(old, str):  # a bare generator name is short for {name: ...}
        old = {"name": old}
    if not isinstance(old, Mapping) or new.get("name", old.get("name")) != old.get("name"):
        return dict(new)  # one generator's settings mean nothing to another
    return {**old, **{key: _overlay(old.get(key), value) for key, value in new.items()}}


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
