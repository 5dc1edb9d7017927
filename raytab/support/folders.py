"""Folders on a local disk or in object storage, behind one interface."""

import contextlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow.fs

from raytab.support.errors import InputError
from raytab.support.files import private_folder, write_private

Location = str | os.PathLike[str]


def is_uri(location: object) -> bool:
    """Return whether `location` is a URI, such as s3://bucket/folder, and not a local path."""
    return isinstance(location, str) and "://" in location


def filesystem_of(uri: str) -> tuple[pyarrow.fs.FileSystem, str]:
    """Return the filesystem that a URI names, and the path within it. A URI with a password is refused."""
    if urlsplit(uri).password:
        raise InputError("a URI is shown in logs and results, so give its credentials in the environment instead")
    try:
        return pyarrow.fs.FileSystem.from_uri(uri)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot use {uri}: {error}") from None


@dataclass(frozen=True)
class Folder:
    """A folder on a disk or in object storage, whose files appear whole or not at all.

    On a disk a file is renamed into place. Object storage needs no rename, since it shows only finished uploads.
    """

    location: str  # an absolute path or a URI

    @classmethod
    def at(cls, location: Location) -> "Folder":
        """Return the folder at a URI or a local path. The path is made absolute, and nothing is created."""
        return cls(str(location) if is_uri(location) else str(Path(location).expanduser().resolve()))

    def __str__(self) -> str:
        return self.location

    def __truediv__(self, name: str) -> "Folder":
        if not is_uri(self.location):
            return Folder(f"{self.location.rstrip('/')}/{name}")
        path, mark, query = self.location.partition("?")  # a query holds the filesystem's options, and stays last
        return Folder(f"{path.rstrip('/')}/{name}{mark}{query}")

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Folder, (self.location,)  # pickling the cached filesystem would send this machine's credentials along

    @cached_property
    def _root(self) -> tuple[pyarrow.fs.FileSystem, str]:
        if is_uri(self.location):
            return filesystem_of(self.location)
        return pyarrow.fs.LocalFileSystem(), self.location

    def create(self) -> None:
        """Create the folder if it is missing. Raise `InputError` unless files can be written in it."""
        filesystem, root = self._root
        if isinstance(filesystem, pyarrow.fs.LocalFileSystem):
            private_folder(Path(root))
            return
        try:
            filesystem.create_dir(root)
        except OSError as error:
            raise InputError(f"cannot write to {self}: {error}") from None

    def write(self, name: str, content: bytes) -> None:
        """Write or replace the file `name`. On a disk, only its owner can read it."""
        filesystem, root = self._root
        if isinstance(filesystem, pyarrow.fs.LocalFileSystem):
            write_private(private_folder(Path(root)) / name, content)
        else:
            with filesystem.open_output_stream(f"{root}/{name}", compression=None) as file:
                file.write(content)

    def read(self, name: str) -> bytes:
        """Return the content of the file `name`, or raise `FileNotFoundError`."""
        filesystem, root = self._root
        with filesystem.open_input_stream(f"{root}/{name}", compression=None) as file:
            return file.read()

    def has(self, name: str) -> bool:
        """Return whether the file `name` exists."""
        filesystem, root = self._root
        return filesystem.get_file_info(f"{root}/{name}").is_file

    def files(self, within: str) -> list[pyarrow.fs.FileInfo]:
        """Return the files directly in the subfolder `within`, sorted by path. A missing subfolder has none."""
        filesystem, root = self._root
        found = filesystem.get_file_info(pyarrow.fs.FileSelector(f"{root}/{within}", allow_not_found=True))
        return sorted((file for file in found if file.is_file), key=lambda file: file.path)

    def discard(self, name: str) -> None:
        """Delete the file `name` if it exists."""
        filesystem, root = self._root
        with contextlib.suppress(FileNotFoundError):
            filesystem.delete_file(f"{root}/{name}")


def discard_result(folder: Folder) -> None:
    """Delete an earlier run's result and report, so that its verdict cannot be taken for that of a run that crashes."""
    for name in ("result.json", "report.html"):
        folder.discard(name)
