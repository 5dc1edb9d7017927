"""Opening a file that may be compressed, and checking its size before any of it is kept."""

import codecs
import contextlib
import io
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self, TextIO

import fsspec

from raytab.support.errors import InputError
from raytab.tables.io import limits

_CHUNK_BYTES = 2**20


@dataclass(frozen=True)
class File:
    """A file that can be read more than once: from the disk, or from memory if it is remote or a pipe."""

    path: Path
    content: bytes | None = None

    @property
    def size(self) -> int:
        """The number of bytes as stored."""
        return self.path.stat().st_size if self.content is None else len(self.content)

    @property
    def compression(self) -> str | None:
        """The compression that the file's suffix names, if any."""
        return fsspec.utils.infer_compression(self.path.name)

    def open(self) -> BinaryIO:
        """Open the bytes as they are stored."""
        return self.path.open("rb") if self.content is None else io.BytesIO(self.content)

    @contextlib.contextmanager
    def unpack(self) -> Iterator[BinaryIO]:
        """Open the bytes, decompressing them if the suffix says to."""
        with self.open() as raw:
            if self.compression == "zip":
                unpacked = _only_member(zipfile.ZipFile(raw), self.path)
            else:
                unpacked = fsspec.compression.compr[self.compression](raw, mode="rb")
            with unpacked:
                yield unpacked

    def chunks(self) -> Iterator[bytes]:
        """Yield the unpacked bytes in pieces, and raise `InputError` as soon as they pass the limit."""
        packed = self.size if self.compression else None
        total = 0
        with self.unpack() as unpacked:
            while chunk := unpacked.read(_CHUNK_BYTES):
                total += len(chunk)
                if packed is not None:
                    limits.check_unpacked(total, packed, str(self.path))
                yield chunk


def _only_member(archive: zipfile.ZipFile, path: Path) -> BinaryIO:
    members = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
    if len(members) != 1:
        raise InputError(f"{path} holds {len(members)} files. Unpack it, and name them with a glob.")
    return archive.open(members[0])  # type: ignore[return-value]


@dataclass(frozen=True)
class TextFile:
    """A file of text that is known to be within the limits on unpacked bytes and on lines."""

    file: File
    encoding: str
    lines: int

    @classmethod
    def survey(cls, file: File, encoding: str) -> Self:
        """Count the lines of `file`, without keeping them. `encoding` applies unless the file is UTF-8."""
        lines = 0
        for chunk in file.chunks():
            lines += count_line_ends(chunk.decode("latin-1"))
            if lines > limits.MAX_LINES:
                raise InputError(f"{file.path} has more than the limit of {limits.MAX_LINES:,} lines, blank or not")
        if encoding != "utf-8-sig" and _is_utf8(file):
            encoding = "utf-8-sig"
        return cls(file, encoding, lines)

    @property
    def path(self) -> Path:
        """The path by which messages name the file."""
        return self.file.path

    @contextlib.contextmanager
    def open(self) -> Iterator[TextIO]:
        """Open the text, with its line ends as they are."""
        with self.file.unpack() as unpacked, io.TextIOWrapper(unpacked, self.encoding, newline="") as text:
            yield text


def _is_utf8(file: File) -> bool:
    try:
        # UTF-16 and ISO 2022 can pass for UTF-8, but are full of NULs and of escapes.
        return not any("\0" in text or "\x1b" in text for text in codecs.iterdecode(file.chunks(), "utf-8"))
    except UnicodeError:
        return False


def count_line_ends(text: str) -> int:
    """Return how many lines end in `text`, in the manner of Unix, Windows or the old Mac."""
    if "\r" not in text:
        return text.count("\n")
    return text.count("\n") + text.count("\r") - text.count("\r\n")
