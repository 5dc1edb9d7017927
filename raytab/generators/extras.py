"""Packages that only some generators need."""

import importlib.util

from raytab.support.errors import InputError


def require_extra(extra: str, module: str) -> None:
    """Raise `InputError`, with the command that installs raytab's `extra`, if `module` is not installed."""
    if importlib.util.find_spec(module) is None:
        raise InputError(
            f"the {extra} generator needs the {module} package. In raytab's folder, run: pip install '.[{extra}]'"
        )
