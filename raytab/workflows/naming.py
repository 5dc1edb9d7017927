"""Replacing the classes and instances in a job's settings by names, which a job can record and compare."""

from collections.abc import Mapping
from typing import Any

from raytab.attacks import Attack
from raytab.attacks.registry import BUILT_IN as BUILT_IN_ATTACKS
from raytab.generators import Generator
from raytab.generators.external.python_class import fits_and_samples
from raytab.risks import Risk
from raytab.risks.registry import BUILT_IN as BUILT_IN_RISKS
from raytab.support import given
from raytab.support.errors import InputError
from raytab.support.plugins import find_class, import_path


def with_names(*settings: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return copies of one job's `settings` in which each attack, risk and generator that is an object is a name."""
    taken: dict[str, Any] = {}

    def named(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {key: named(inner) for key, inner in value.items()}
        if isinstance(value, list | tuple):
            return (list if isinstance(value, list) else tuple)(map(named, value))
        if isinstance(value, str) and value.startswith("__main__:"):  # which no worker can import
            return given.keep(value, find_class("class", value, {}, skip_given=True))
        if issubclass(value if isinstance(value, type) else type(value), Attack | Risk):
            return _name_attack_or_risk(value, taken)
        return _name_generator(value) if fits_and_samples(value) else value

    return [named(each) for each in settings]


def _name_attack_or_risk(value: Any, taken: dict[str, Any]) -> str:
    """Name a class as it is named in its code, and an instance with the settings that it was given, as in Near(k=3)."""
    if isinstance(value, type):
        name = value.__name__
    else:
        settings = ", ".join(f"{key}={getattr(value, key)!r}" for key in sorted(value.model_fields_set))
        name = type(value).__name__ + (f"({settings})" if settings else "")
    if name in BUILT_IN_ATTACKS or name in BUILT_IN_RISKS or taken.setdefault(name, value) != value:
        raise InputError(f"two attacks or risks are both called {name}. Rename one of the classes.")
    return given.keep(name, value)


def _name_generator(value: Any) -> str:
    """Name a generator by its import path if it has one, and otherwise so that a change to it gives new models."""
    if isinstance(value, Generator):
        raise InputError("generator: give a name, a recipe or a class. A model that is already fitted is no recipe.")
    if isinstance(value, type):
        return import_path(value) or given.keep(value.__name__, value, versioned=True)
    return given.keep(type(value).__name__, value, versioned=True)
