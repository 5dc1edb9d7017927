"""Attacks, risks and generators that a program passes as objects, such as a class from a notebook's cell.

A job holds only names, so each object is kept here under one. Ray's workers cannot import such a class, so it is also
pickled when it is given, and sent along with the work of the jobs that name it.
No pickle is ever stored, or read from a file.
"""

import contextlib
import hashlib
import json
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import partial
from typing import Any, ParamSpec, TypeVar

import cloudpickle

from raytab.support.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")
_objects: dict[str, Any] = {}
_pickles: dict[str, bytes] = {}
_in_use: list[str] = []  # a name stands here once for each running job that has it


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


def using_given(settings: object) -> contextlib.AbstractContextManager[None]:
    """Return a context in which `with_given` sends the objects that are named anywhere in a job's `settings`."""
    text = json.dumps(settings, default=str)
    return _using([name for name in _pickles if json.dumps(name) in text])


def with_given(call: Callable[P, T]) -> Callable[P, T]:
    """Return `call` in a form that brings the running jobs' objects to the process in which it runs.

    Those of earlier jobs stay behind, since they may hold rows that are not meant for this cluster.
    """
    return partial(_call_with, {name: _pickles[name] for name in _in_use}, call) if _in_use else call


@contextlib.contextmanager
def _using(names: Collection[str]) -> Iterator[None]:
    _in_use.extend(names)
    try:
        yield
    finally:
        for name in names:
            _in_use.remove(name)


def _call_with(pickles: Mapping[str, bytes], call: Callable[..., T], *arguments: Any, **options: Any) -> T:
    for name, pickled in pickles.items():
        if _pickles.get(name) != pickled:  # a worker may have served an earlier version of the class
            _objects.pop(name, None)
            _pickles[name] = pickled
    with _using(pickles):  # a study's trial sends work on to other workers
        return call(*arguments, **options)
