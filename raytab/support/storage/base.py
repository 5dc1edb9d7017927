"""What a client of a disk or of object storage does, and how it says that it could not."""

from typing import Protocol

from pyarrow.fs import FileInfo


class RefusedError(Exception):
    """The request failed for a reason that waiting will not mend, such as a denied permission."""


class UnavailableError(Exception):
    """The server answered that it cannot serve the request now."""


class NoAnswerError(UnavailableError):
    """No storage server answered. That is an outage, or else the endpoint is wrong."""


class Client(Protocol):
    """Each method makes one attempt. A path in object storage starts with its bucket.

    A client of object storage raises one of the errors above, or `FileNotFoundError` if the server itself says so.
    """

    def read(self, path: str) -> bytes:
        """Return the content of a file, or raise `FileNotFoundError`."""

    def has(self, path: str) -> bool:
        """Return whether a file exists."""

    def info(self, path: str) -> FileInfo | None:
        """Return a file's size and time of writing without reading it, or None if it does not exist."""

    def entries(self, folder: str) -> list[FileInfo]:
        """Return the files and folders directly in a folder. A missing folder has none."""

    def write(self, path: str, content: bytes) -> None:
        """Write or replace a file, which appears whole or not at all."""

    def discard(self, path: str) -> None:
        """Delete a file if it exists."""
