"""The SHA-256 digests of the files that a table was read from, as `sha256sum` gives them."""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence

from raytab.support.errors import InputError
from raytab.support.settings import Record
from raytab.tables.io.matches import Matches
from raytab.tables.io.opening import File


class FileDigest(Record):
    """One file, and the digest of its bytes as they are stored, so before any decompression."""

    path: str
    sha256: str
    partition: str = ""  # the `key=value` folders above a Parquet file, which are values of its rows too
    unread_sheets: tuple[str, ...] = ()  # of a workbook
    table: str = ""  # the linked table that it holds, or a part of


class InputTable(Record):
    """One of a job's tables, and the files that it was read from."""

    role: str  # "train", "holdout", "reference", "population", "synthetic", "synthetic 2"…
    name: str | None  # the path, glob or URI as it was given; None for a table in memory
    rows: int
    files: tuple[FileDigest, ...]  # empty for a table in memory


def printable(path: str | os.PathLike[str]) -> str:
    """Return a path as text that JSON can hold. A name on disk need not be valid UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def digest_of(file: File, partition: str = "") -> FileDigest:
    """Return the digest that a file has now, or raise `InputError` if it cannot be read."""
    try:
        with file.open() as content:
            sha256 = hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
    except OSError as error:
        raise InputError(f"cannot read {file.path}: {error.strerror}") from None
    return FileDigest(path=printable(file.path), sha256=sha256, partition=printable(partition))


def digest_files(source: str) -> list[FileDigest]:
    """Return the digest of each file of the table that a path, a glob, a folder or a URI names."""
    matches = Matches(source, source)
    return list(map(digest_of, matches.files, matches.partitions))


@contextlib.contextmanager
def unchanged(files: Sequence[File], partitions: Sequence[str]) -> Iterator[list[FileDigest]]:
    """Yield the digests of `files`, and raise `InputError` if one of them changes before the block ends.

    Readers open a file several times, so only this ties a digest to the rows that were read. The times of change
    reveal a file that was altered and put back, and the second digest one on a disk whose clock is coarse.
    """
    stamps = list(map(_stamp, files))
    digests = list(map(digest_of, files, partitions))
    yield digests
    for file, stamp, digest in zip(files, stamps, digests, strict=True):
        if file.content is None and (digest_of(file).sha256 != digest.sha256 or _stamp(file) != stamp):
            raise InputError(f"{file.path} changed while it was being read. Run again once it is written.")


def _stamp(file: File) -> tuple[int, int] | None:
    if file.content is not None:
        return None
    try:
        status = file.path.stat()
    except OSError:
        return None  # reading it gives the message
    return status.st_ino, status.st_ctime_ns
