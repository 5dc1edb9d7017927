"""Files that only their owner can read, and that appear whole or not at all."""

import os
import tempfile
from pathlib import Path

from raytab.support.errors import InputError


def default_out(job: str | os.PathLike[str]) -> str:
    """Return the output folder of a job that names none, from the path of its job file."""
    return f"raytab-out/{Path(job).stem}"


def private_folder(path: Path) -> Path:
    """Create the folder `path` for its owner alone, and return it. A folder that exists keeps its permissions.

    This raises `InputError` if the folder cannot be created or written to.
    """
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot create the folder {path}: {error.strerror}") from None
    if not os.access(path, os.W_OK):
        raise InputError(f"cannot write to the folder {path}")
    return path


def write_private(path: Path, content: bytes) -> None:
    """Write a file that only its owner can read. It is renamed into place, so no reader sees a part of it."""
    descriptor, partial = tempfile.mkstemp(dir=private_folder(path.parent), suffix=".partial")
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)
