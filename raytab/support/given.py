"""Attacks, risks and generators that a program passes as objects, such as a class from a notebook's cell.

A job holds only names, so each object is kept here under one. Ray's workers cannot import such a class, so it is also
pickled when it is given, and sent along with their work. No pickle is ever stored, or read from a file.
"""

import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ParamSpec, TypeVar

import cloudpickle

from raytab.support.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")
_objects: dict[str, Any] = {}
_pickles: dict[str, bytes] = {}


def keep(name: str, given: object, versioned: bool = False) -> str:
    """Keep `given` under `name`, in place of any earlier object of that name, and return the name.

    A `versioned` name ends in a digest of the object's code and state, so that a changed object gets another name.
    Raise `InputError` if the object cannot be sent to a worker.
    """
    try:
        pickled = cloudpickle.dumps(given)
    except Exception as error:  # an object's own `__reduce__` may raise anything
        raise InputError(
            f"{name} cannot be sent to a worker: {error}. Open files, connections and locks inside its methods."
        ) from None
    if versioned:
        name = f"{name}#{hashlib.sha256(pickled).hexdigest()[:12]}"
    _objects[name] = given
    _pickles[name] = pickled
    return name


def is_given(name: str) -> bool:
    """Return whether an object is kept under `name`."""
    return name in _pickles


def is_versioned(name: str) -> bool:
    """Return whether `name` is a given object's, and ends in a digest of it."""
    return is_given(name) and "#" in name


def given_object(name: str) -> Any:
    """Return the object that is kept under `name`."""
    if name not in _objects:
        _objects[name] = cloudpickle.loads(_pickles[name])
    return _objects[name]


def given_digest(name: str) -> str | None:
    """Return a digest of the code and state of the object that is kept under `name`, or None if there is none."""
    return hashlib.sha256(_pickles[name]).hexdigest() if is_given(name) else None


def with_given(call: Callable[P, T]) -> Callable[P, T]:
    """Return `call` in a form that brings this process's objects to the process in which it runs."""
    return partial(_call_with, dict(_pickles), call) if _pickles else call


def _call_with(pickles: Mapping[str, bytes], call: Callable[..., T], *arguments: Any, **options: Any) -> T:
    for name, pickled in pickles.items():
        if _pickles.get(name) != pickled:  # a worker may have served an earlier version of the class
            _objects.pop(name, None)
            _pickles[name] = pickled
    return call(*arguments, **options)
