"""The two errors that raytab raises on purpose, and helpers for wording errors."""

import traceback
from pathlib import Path


class InputError(ValueError):
    """A file, setting or argument cannot be used. The message names it and gives the remedy."""


class RunError(RuntimeError):
    """The input was accepted, but the work could not be finished."""


def require_known_format(found: int, newest: int, where: object, what: str) -> None:
    """Raise `InputError` if `where` holds a `what`, such as "model", in a format later than `newest`."""
    if found > newest:
        raise InputError(f"{where} has {what} format {found}. Upgrade raytab to open it.")


def describe(error: BaseException) -> str:
    """Return a description of `error` that is safe to put in a report.

    Other packages' messages can quote cell values, so most of their errors are reduced to a type and a line number.
    """
    if isinstance(error, InputError | RunError):
        return str(error)
    kind = type(error).__name__
    if isinstance(error, OSError | ImportError) or "Memory" in kind:
        return f"{kind}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    if not frames:
        return kind
    return f"{kind} at {Path(frames[-1].filename).name}, line {frames[-1].lineno}"
