"""Finding a class by its built-in name, entry point or import path."""

import pkgutil
from collections.abc import Mapping
from importlib.metadata import entry_points
from typing import Any

from raytab.errors import InputError
from raytab.settings import unknown


def find_class(what: str, name: str, built_in: Mapping[str, str]) -> Any:
    """Resolve `name` among `built_in`, the `raytab.<what>s` entry points, or as `module:Class`."""
    if name in built_in:
        return pkgutil.resolve_name(built_in[name])
    installed = {point.name: point.value for point in entry_points(group=f"raytab.{what}s")}
    if name not in installed and ":" not in name:
        raise InputError(unknown(what, name, [*built_in, *installed]))
    try:
        return pkgutil.resolve_name(installed.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import the {what} '{name}': {error}. Is it on PYTHONPATH?") from None
