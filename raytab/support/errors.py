"""The two ways a job can stop short."""

import traceback
from pathlib import Path


class InputError(ValueError):
    """A file, setting or argument cannot be used. The message names it and gives the remedy."""


class RunError(RuntimeError):
    """The input was accepted, but the work could not be finished."""


def describe(error: BaseException) -> str:
    """One line about a failure, fit for a report. Other code's messages can quote cell values, so few are kept."""
    if isinstance(error, InputError | RunError):
        return str(error)
    kind = type(error).__name__
    if isinstance(error, OSError | ImportError) or "Memory" in kind:
        return f"{kind}: {error}"
    frames = traceback.extract_tb(error.__traceback__)
    return f"{kind} at {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else kind
