"""A folder on a disk or in object storage. Its files appear whole or not at all, with no rename on the latter."""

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
    return isinstance(location, str) and "://" in location


def filesystem_of(uri: str) -> tuple[pyarrow.fs.FileSystem, str]:
    """The filesystem that a URI names, and the path within it."""
    if urlsplit(uri).password:
        raise InputError("a URI is shown in logs and results, so give its credentials in the environment instead")
    try:
        return pyarrow.fs.FileSystem.from_uri(uri)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot use {uri}: {error}") from None


@dataclass(frozen=True)
class Folder:
    location: str  # an absolute path or a URI

    @classmethod
    def at(cls, location: Location) -> "Folder":
        return cls(str(location) if is_uri(location) else str(Path(location).expanduser().resolve()))

    def __str__(self) -> str:
        return self.location

    def __truediv__(self, name: str) -> "Folder":
        path, mark, query = self.location.partition("?") if is_uri(self.location) else (self.location, "", "")
        return Folder(f"{path.rstrip('/')}/{name}{mark}{query}")

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Folder, (self.location,)  # a filesystem would take this machine's credentials along

    @cached_property
    def _root(self) -> tuple[pyarrow.fs.FileSystem, str]:
        return filesystem_of(self.location) if is_uri(self.location) else (pyarrow.fs.LocalFileSystem(), self.location)

    def create(self) -> None:
        """Raise `InputError` unless files can be written here."""
        filesystem, root = self._root
        if isinstance(filesystem, pyarrow.fs.LocalFileSystem):
            private_folder(Path(root))
            return
        try:
            filesystem.create_dir(root)
        except OSError as error:
            raise InputError(f"cannot write to {self}: {error}") from None

    def write(self, name: str, content: bytes) -> None:
        filesystem, root = self._root
        if isinstance(filesystem, pyarrow.fs.LocalFileSystem):
            write_private(private_folder(Path(root)) / name, content)
        else:
            with filesystem.open_output_stream(f"{root}/{name}", compression=None) as file:
                file.write(content)

    def read(self, name: str) -> bytes:
        """Raises `FileNotFoundError`."""
        filesystem, root = self._root
        with filesystem.open_input_stream(f"{root}/{name}", compression=None) as file:
            return file.read()

    def has(self, name: str) -> bool:
        filesystem, root = self._root
        return filesystem.get_file_info(f"{root}/{name}").is_file

    def files(self, within: str) -> list[pyarrow.fs.FileInfo]:
        filesystem, root = self._root
        found = filesystem.get_file_info(pyarrow.fs.FileSelector(f"{root}/{within}", allow_not_found=True))
        return sorted((file for file in found if file.is_file), key=lambda file: file.path)

    def discard(self, name: str) -> None:
        filesystem, root = self._root
        with contextlib.suppress(FileNotFoundError):
            filesystem.delete_file(f"{root}/{name}")


def discard_result(folder: Folder) -> None:
    """An old pass must not outlive a crash."""
    for name in ("result.json", "report.html"):
        folder.discard(name)
