"""Validated, immutable settings, read from YAML with `key=value` overrides."""

import difflib
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from pathlib import Path
from typing import IO, Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from raytab.support.errors import InputError

MAX_FILE_BYTES = 2**20
MAX_DEPTH = 50
MAX_ALIASED_LENGTH = 1_000_000  # the characters that a file's aliases stand for, all together
MAX_EXTENDED_FILES = 100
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

    def changed(self, changes: Mapping[str, Any], where: str) -> Self:
        """Return these settings with `changes`, which are validated as in `parse`."""
        return self.parse(merge(dict(self), changes), where) if changes else self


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


class _LimitError(yaml.YAMLError):
    """YAML that is valid, but past a limit."""


class _BoundedLoader(yaml.SafeLoader):
    """A loader that refuses deep nesting, and aliases that stand for too much, before any value is built."""

    def __init__(self, stream: str | IO[bytes]) -> None:
        super().__init__(stream)
        self._depth = 0
        self._aliased_length = 0
        self._extents: dict[yaml.Node, tuple[int, int]] = {}  # each finished node's length and levels, written out

    def compose_node(self, parent: Any, index: Any) -> Any:
        is_alias = self.check_event(yaml.AliasEvent)
        self._check_depth(0)
        self._depth += 1
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if not is_alias:
            self._extents[node] = self._extent(node)
            return node
        if node not in self._extents:
            raise _LimitError("an alias refers to a value that contains it")
        length, levels = self._extents[node]
        self._check_depth(levels)
        self._aliased_length += length
        if self._aliased_length > MAX_ALIASED_LENGTH:
            raise _LimitError(f"its aliases stand for more than the limit of {MAX_ALIASED_LENGTH:,} characters")
        return node

    def _check_depth(self, further_levels: int) -> None:
        if self._depth + further_levels > MAX_DEPTH:
            raise _LimitError(f"it is nested deeper than the limit of {MAX_DEPTH} levels")

    def _extent(self, node: yaml.Node) -> tuple[int, int]:
        if isinstance(node, yaml.ScalarNode):
            return len(node.value) + 1, 0
        children = itertools.chain(*node.value) if isinstance(node, yaml.MappingNode) else node.value
        extents = [self._extents[child] for child in children]
        return 1 + sum(length for length, _ in extents), 1 + max((levels for _, levels in extents), default=0)


class _UniqueKeyLoader(_BoundedLoader):
    """A loader that also refuses a repeated key, of which PyYAML would keep the last in silence."""

    def compose_mapping_node(self, anchor: Any) -> Any:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} repeats the key '{key.value}'")
            seen.add(str(key.value))
        return node


def read_yaml(path: Path, unique_keys: bool = False) -> dict[str, Any]:
    """Return the mapping in a YAML file, merged over those in the files that its `extends` key names."""
    return _read_layers(path, (), itertools.count(), _UniqueKeyLoader if unique_keys else _BoundedLoader)


def _read_layers(
    path: Path, extended_by: tuple[Path, ...], files_read: Iterator[int], loader: type[_BoundedLoader]
) -> dict[str, Any]:
    if path.resolve() in extended_by:
        raise InputError(f"{path} extends itself")
    if next(files_read) > MAX_EXTENDED_FILES:
        raise InputError(f"{extended_by[0]} extends more than the limit of {MAX_EXTENDED_FILES} files")
    content = _read_mapping(path, loader)
    bases = content.pop("extends", [])
    if not isinstance(bases, list):
        bases = [bases]
    chain = (*extended_by, path.resolve())
    layers = [_read_layers(path.parent / str(base), chain, files_read, loader) for base in bases]
    return reduce(merge, [*layers, content], {})


def _read_mapping(path: Path, loader: type[_BoundedLoader]) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise _LimitError("it is over the limit of 1 MiB for a settings file")
        with path.open("rb") as file:
            content = yaml.load(file, loader)
    except (OSError, ValueError, yaml.YAMLError) as error:  # a date such as 2024-13-01 gives a ValueError
        raise InputError(f"cannot read {path}: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` settings")
    return content


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return `base` with `changes` applied. Nested mappings are merged, and a key `a.b` stands for `a: {b: ...}`."""
    merged = dict(base)
    for dotted, value in changes.items():
        key, *inner = str(dotted).split(".")
        if len(inner) >= MAX_DEPTH:
            raise InputError(f"a key under '{key}' is nested deeper than the limit of {MAX_DEPTH} levels")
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
            parsed[key.strip()] = yaml.load(text, _BoundedLoader)
        except _LimitError as error:
            raise InputError(f"cannot read the value of {key.strip()}: {error}") from None
        except (ValueError, yaml.YAMLError):  # a glob that starts with `*`, for one
            parsed[key.strip()] = text
    return parsed
