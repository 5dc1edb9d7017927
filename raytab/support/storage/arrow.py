"""Clients that work through pyarrow: for disks, for Google Cloud Storage, and for any other scheme that it knows."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyarrow.fs import FileInfo, FileSelector, FileSystem, LocalFileSystem

from raytab.support.files import write_private
from raytab.support.storage.base import NoAnswerError, RefusedError, UnavailableError

# pyarrow gives the status of a request to Google Cloud Storage only within the text of its error.
_PASSING_STATUS = re.compile(r"cloud::Status\((UNAVAILABLE|DEADLINE_EXCEEDED|RESOURCE_EXHAUSTED|INTERNAL|DATA_LOSS)")


class ArrowClient:
    """A client of a remote filesystem of pyarrow's."""

    def __init__(self, filesystem: FileSystem) -> None:
        self._filesystem = filesystem

    def read(self, path: str) -> bytes:
        with self._sorting_errors(), self._filesystem.open_input_stream(path, compression=None) as file:
            return file.read()

    def has(self, path: str) -> bool:
        with self._sorting_errors():
            return self._filesystem.get_file_info(path).is_file

    def entries(self, folder: str) -> list[FileInfo]:
        with self._sorting_errors():
            return self._filesystem.get_file_info(FileSelector(folder, allow_not_found=True))

    def write(self, path: str, content: bytes) -> None:
        try:
            with self._sorting_errors(), self._filesystem.open_output_stream(path, compression=None) as file:
                file.write(content)
        except FileNotFoundError as error:
            raise RefusedError(f"there is no such bucket ({error})") from None

    def discard(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError), self._sorting_errors():
            self._filesystem.delete_file(path)

    @contextlib.contextmanager
    def _sorting_errors(self) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, MemoryError):
            raise
        except (OSError, pa.ArrowException) as error:
            reason = str(error)
            if "CURL error" in reason:
                raise NoAnswerError(reason) from None
            if _PASSING_STATUS.search(reason):
                raise UnavailableError(reason) from None
            raise RefusedError(reason) from None


class DiskClient(ArrowClient):
    """A client of this machine's disks. It writes files that only their owner can read."""

    def __init__(self) -> None:
        super().__init__(LocalFileSystem())

    def write(self, path: str, content: bytes) -> None:
        write_private(Path(path), content)

    @contextlib.contextmanager
    def _sorting_errors(self) -> Iterator[None]:
        yield  # the operating system's own errors are clear, and none is worth waiting for
