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
    """Import and return the class that `name` stands for, or raise `InputError`.

    Args:
        what: The kind of plug-in, such as "generator". Its entry points are in the group `raytab.<what>s`.
        name: A key of `built_in`, the name of an entry point, or `module:Class`, tried in that order.
        built_in: The import path of each of raytab's own classes, by name.
    """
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
    """Return the files that define a class and its bases, then every module of the package that it belongs to."""
    own = source_file(cls)
    if not own:
        raise InputError(f"'{cls.__name__}' must be defined in a file, which workers can import")
    files = [path for base in cls.__mro__ if (path := source_file(base))]
    package = _top_package(own)
    if package:
        files += sorted(package.rglob("*.py"))
    return files


def _top_package(module: Path) -> Path | None:
    package = None
    for folder in module.parents:
        if not (folder / "__init__.py").is_file():
            break
        package = folder
    return package


def source_file(cls: type) -> Path | None:
    """Return the file that defines a class, or None if there is none."""
    try:
        path = Path(inspect.getfile(cls))
    except (TypeError, OSError):  # built in, or typed at a prompt
        return None
    return path if path.is_file() else None
