"""Finding a class by its built-in name, entry point or import path, and the files that define it."""

import inspect
import pkgutil
from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from raytab.support.errors import InputError
from raytab.support.settings import unknown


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


def source_files(cls: type) -> list[Path]:
    """The modules of a class and its bases, and all of the package that it belongs to."""
    if not (own := source_file(cls)):
        raise InputError(f"'{cls.__name__}' must be defined in a file, which workers can import")
    package = None
    for folder in own.parents:
        if not (folder / "__init__.py").is_file():
            break
        package = folder
    files = [path for base in cls.__mro__ if (path := source_file(base))]
    return files + (sorted(package.rglob("*.py")) if package else [])


def source_file(cls: type) -> Path | None:
    try:
        path = Path(inspect.getfile(cls))
    except (TypeError, OSError):  # built in, or typed at a prompt
        return None
    return path if path.is_file() else None
