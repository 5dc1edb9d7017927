"""The two errors that raytab raises on purpose, and helpers for wording errors."""

import traceback
from pathlib import Path
from types import FrameType


class InputError(ValueError):
    """A file, setting or argument cannot be used. The message names it and gives the remedy."""


class RunError(RuntimeError):
    """The input was accepted, but the work could not be finished."""


def require_known_format(found: int, newest: int, where: object, what: str) -> None:
    """Raise `InputError` if `where` holds a `what`, such as "model", in a format later than `newest`."""
    if found > newest:
        raise InputError(f"{where} has {what} format {found}. Upgrade raytab to open it.")


def describe(error: BaseException, owner: type | None = None) -> str:
    """Return a description of `error` that is safe to put in a report. `owner` is the plug-in that was running.

    Other packages' messages can quote cell values, so most of their errors are reduced to a type and a line number.
    """
    if isinstance(error, InputError | RunError):
        return str(error)
    kind = type(error).__name__
    if isinstance(error, OSError | ImportError) or "Memory" in kind:
        return f"{kind}: {error}"
    return locate(error, owner)


def locate(error: BaseException, owner: type | None) -> str:
    """Return the error's type, and the last line that it passed in the code of `owner`, or else the last of all."""
    kind = type(error).__name__
    frames = list(traceback.walk_tb(error.__traceback__))
    if not frames:
        return kind
    modules = [base.__module__ for base in owner.__mro__] if owner else []
    own = [(frame, line) for module in reversed(modules) for frame, line in frames if _module_of(frame) == module]
    frame, line = (own or frames)[-1]
    code = frame.f_code
    # A name that is written in the code is no cell value, and is most often the typo.
    name = error.args[0] if isinstance(error, KeyError) and error.args else getattr(error, "name", None)
    quoted = f" ({name!r})" if isinstance(name, str) and name in (*code.co_names, *code.co_consts) else ""
    return f"{kind}{quoted} at {Path(code.co_filename).name}, line {line}, in {code.co_qualname}"


def _module_of(frame: FrameType) -> str | None:
    return frame.f_globals.get("__name__")
