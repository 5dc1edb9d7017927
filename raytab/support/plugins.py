"""Finding a class by its built-in name, entry point or import path, and the files that define it."""

import inspect
import pkgutil
from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from raytab.support.errors import InputError
from raytab.support.given import given_digest, given_object, is_given
from raytab.support.settings import unknown
from raytab.support.sources import files_digest


def find_class(what: str, name: str, built_in: Mapping[str, str], skip_given: bool = False) -> Any:
    """Return the class, or the object that a program gave, that `name` stands for. Otherwise raise `InputError`.

    Args:
        what: The kind of plug-in, such as "generator". Its entry points are in the group `raytab.<what>s`.
        name: A key of `built_in`, the name of a given object or an entry point, or `module:Class`, tried in that order.
        built_in: The import path of each of raytab's own classes, by name.
        skip_given: Whether to import the class afresh, even if one was given under this name.
    """
    if name in built_in:
        return pkgutil.resolve_name(built_in[name])
    if is_given(name) and not skip_given:
        return given_object(name)
    installed = {point.name: point.value for point in entry_points(group=f"raytab.{what}s")}
    if name not in installed and ":" not in name:
        raise InputError(unknown(what, name, [*built_in, *installed]))
    try:
        return pkgutil.resolve_name(installed.get(name, name))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"cannot import the {what} '{name}': {error}. Is it on PYTHONPATH?") from None


def import_path(cls: type) -> str | None:
    """Return the `module:Class` by which another process could import this very class, or None if it could not."""
    path = f"{cls.__module__}:{cls.__qualname__}"
    if cls.__module__ == "__main__" or not source_file(cls):
        return None
    try:
        return path if pkgutil.resolve_name(path) is cls else None
    except (ImportError, AttributeError, ValueError):  # it was defined inside a function
        return None


def code_digest(name: str, cls: type) -> list[str | None]:
    """Return digests that change with the code of the plug-in `name`, whose class is `cls`."""
    return [given_digest(name), files_digest(source_files(cls) if import_path(cls) or not is_given(name) else [])]


def source_files(cls: type) -> list[Path]:
    """Return the files that define a class and its bases, then every module of the package that it belongs to."""
    own = source_file(cls)
    if not own:
        raise InputError(f"'{cls.__name__}' is not defined in a file. Pass the class itself in place of its name.")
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
