"""Finding and opening the files that a path or a URI names, on a disk or in object storage."""

import glob
import itertools
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import TypeVar

import pyarrow.fs
from fsspec.utils import glob_translate

from raytab.support.errors import InputError
from raytab.support.folders import is_uri
from raytab.support.storage import outages
from raytab.support.storage.arrow import DiskClient
from raytab.support.storage.base import Client
from raytab.support.storage.uris import client_for
from raytab.tables.io import limits
from raytab.tables.io.formats import refusing_damage
from raytab.tables.io.opening import File

T = TypeVar("T")


class LocalFiles:
    """The files and folders that a pattern matches on this machine."""

    def __init__(self, pattern: str) -> None:
        path = Path(pattern).expanduser()
        self.pattern = str(path)
        found = [self.pattern] if path.exists() else glob.glob(self.pattern, recursive=True)  # noqa: PTH207
        self.matches = sorted(found)

    def is_folder(self, match: str) -> bool:
        """Return whether a match is a folder."""
        return Path(match).is_dir()

    def files_under(self, folder: str) -> list[str]:
        """Return the files at any depth in `folder`."""
        with refusing_damage(folder, "a folder that can be listed"):
            found = pyarrow.fs.LocalFileSystem().get_file_info(pyarrow.fs.FileSelector(folder, recursive=True))
        return [entry.path for entry in found if entry.is_file]

    def file(self, match: str) -> File:
        """Return a match that is not a folder, ready to be read."""
        path = Path(match)
        if path.is_fifo():  # a pipe can be read only once
            return File(path, path.read_bytes())
        if not path.is_file():
            raise InputError(f"cannot read {path}: it is not a file")
        return File(path)

    def filesystem_with(self, paths: list[str]) -> pyarrow.fs.FileSystem:
        """Return a filesystem from which pyarrow can read `paths`."""
        return pyarrow.fs.LocalFileSystem()


class RemoteFiles:
    """The files and folders that a pattern matches in object storage. The methods are those of `LocalFiles`.

    Files are held in memory, so that no private row is left on this machine's disk. The glob is not fsspec's, which
    passes over a folder that it fails to list: an outage would then drop rows in silence.
    """

    def __init__(self, uri: str, client: Client, pattern: str) -> None:
        self._uri = uri
        self._client = client
        self._sizes: dict[str, int] = {}  # of the files that have been listed
        self._folders: set[str] = set()
        self.pattern = pattern
        self.matches = self._glob() if has_wildcard(pattern) else self._exact_match()

    def is_folder(self, match: str) -> bool:
        return match in self._folders

    def files_under(self, folder: str) -> list[str]:
        return [path for path in self._walk(folder, math.inf) if path not in self._folders]

    def file(self, match: str) -> File:
        return File(Path(match), self._read(match))

    def filesystem_with(self, paths: list[str]) -> pyarrow.fs.FileSystem:
        size = sum(self._sizes[path] for path in paths)
        limits.check_unpacked(size, size, self._uri)
        memory, _ = pyarrow.fs.FileSystem.from_uri("mock:///")
        for path in paths:
            memory.create_dir(str(PurePosixPath(path).parent))
            with memory.open_output_stream(path, compression=None) as copy:
                copy.write(self._read(path))
        return memory

    def _exact_match(self) -> list[str]:
        """Look for a file and then for a folder. A role may be allowed to look for only one of them."""
        refusal = None
        try:
            if "/" in self.pattern and self._request(lambda: self._client.has(self.pattern)):
                return [self.pattern]
        except InputError as error:
            refusal = error
        if list(self._walk(self.pattern, 1)):
            self._folders.add(self.pattern)
            return [self.pattern]
        if refusal:
            raise refusal
        return []

    def _glob(self) -> list[str]:
        parts = self.pattern.split("/")
        fixed = list(itertools.takewhile(lambda part: not has_wildcard(part), parts))
        base = "/".join(fixed)
        depth = math.inf if "**" in parts else len(parts) - len(fixed)
        try:
            wanted = re.compile(glob_translate(self.pattern))
        except ValueError as error:
            raise InputError(f"cannot use {self._uri}: {error}") from None
        matches = [path for path in self._walk(base, depth) if wanted.match(path)]
        if matches and self.pattern == f"{base}/**":  # as on a disk, this matches the folder too
            self._folders.add(base)
            matches.append(base)
        return sorted(matches)

    def _walk(self, folder: str, depth: float) -> Iterator[str]:
        """Yield the files and folders down to `depth` levels below `folder`."""
        for entry in self._request(lambda: self._client.entries(folder)):
            path = entry.path.rstrip("/")
            yield path
            if entry.is_file:
                self._sizes[path] = entry.size
                continue
            self._folders.add(path)
            if depth > 1:
                yield from self._walk(path, depth - 1)

    def _read(self, path: str) -> bytes:
        try:
            return self._request(lambda: self._client.read(path))
        except FileNotFoundError:
            raise InputError(f"cannot read {self._uri}: {path} was deleted while the table was being read") from None

    def _request(self, request: Callable[[], T]) -> T:
        return outages.waiting_out(request, "read", self._uri, outages.WAIT_SECONDS)


def has_wildcard(pattern: str) -> bool:
    """Return whether `pattern` is a glob."""
    return bool(re.search(r"[*?[]", pattern))


def find_files(source: str) -> LocalFiles | RemoteFiles:
    """Return the files and folders that a path, a glob or a URI names."""
    if not is_uri(source):
        return LocalFiles(source)
    client, pattern = client_for(source)
    return LocalFiles(pattern) if isinstance(client, DiskClient) else RemoteFiles(source, client, pattern)
