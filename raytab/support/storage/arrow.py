"""Clients that work through pyarrow: for disks, for Google Cloud Storage, and for any other scheme that it knows."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from pyarrow.fs import FileInfo, FileSelector, FileSystem, FileType, LocalFileSystem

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
        return self.info(path) is not None

    def info(self, path: str) -> FileInfo | None:
        with self._sorting_errors():
            found = self._filesystem.get_file_info(path)
        return found if found.is_file else None

    def entries(self, folder: str) -> list[FileInfo]:
        is_gcs = self._filesystem.type_name == "gcs"
        with self._sorting_errors():
            found = self._filesystem.get_file_info(FileSelector(folder, allow_not_found=True, recursive=is_gcs))
        if not is_gcs:
            return found
        # There pyarrow lists a folder only if an object marks it, so the folders are taken from the files' paths.
        entries = {}
        for entry in found:
            name, is_deeper, _ = entry.path.removeprefix(f"{folder}/").partition("/")
            entries[name] = FileInfo(f"{folder}/{name}", FileType.Directory) if is_deeper else entry
        return list(entries.values())

    def write(self, path: str, content: bytes) -> None:
        try:
            with self._sorting_errors(), self._filesystem.open_output_stream(path, compression=None) as file:
                file.write(content)
        except FileNotFoundError:
            raise RefusedError("there is no such bucket") from None

    def discard(self, path: str) -> None:
        with contextlib.suppress(FileNotFoundError), self._sorting_errors():
            self._filesystem.delete_file(path)

    @contextlib.contextmanager
    def _sorting_errors(self) -> Iterator[None]:
        try:
            yield
        except MemoryError:
            raise
        except (OSError, pa.ArrowException) as error:
            reason = str(error).partition(" error_info=")[0]  # the rest is the client's own bookkeeping
            if isinstance(error, FileNotFoundError) and "bucket does not exist" not in reason:
                raise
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
