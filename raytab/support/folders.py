"""Folders on a local disk or in object storage, behind one interface."""

import contextlib
import logging
import os
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pyarrow.fs import FileInfo

from raytab.support.errors import InputError
from raytab.support.files import private_folder
from raytab.support.storage import outages
from raytab.support.storage.arrow import DiskClient
from raytab.support.storage.base import Client
from raytab.support.storage.uris import client_for

Location = str | os.PathLike[str]
T = TypeVar("T")
_FAILURES = (OSError, InputError, outages.OutageError)
# How raytab's own JSON, HTML and Markdown are recognised.
_MARKDOWN_SIGNATURE = re.compile(rb"\A## raytab: ")
_SIGNATURES = (
    re.compile(rb'\A\s*\{(?=.*"format":\s*\d)(?=.*"(worst_case|cells_reused|near_copies)":)', re.DOTALL),
    re.compile(rb"<title>raytab: "),
    _MARKDOWN_SIGNATURE,
)
_log = logging.getLogger("raytab")


def is_uri(location: object) -> bool:
    """Return whether `location` is a URI, such as s3://bucket/folder, and not a local path."""
    return isinstance(location, str) and "://" in location


@dataclass(frozen=True)
class Folder:
    """A folder on a disk or in object storage, whose files appear whole or not at all.

    On a disk a file is renamed into place. Object storage needs no rename, since it shows only finished uploads.

    In object storage, a method waits out an outage for `wait_seconds` and then raises `OutageError`, which is a
    `RunError`. An error that waiting cannot mend, such as a denied permission, raises `InputError` at once.
    """

    location: str  # an absolute path or a URI
    wait_seconds: float = field(default=outages.WAIT_SECONDS, compare=False)

    @classmethod
    def at(cls, location: Location) -> "Folder":
        """Return the folder at a URI or a local path. The path is made absolute, and nothing is created."""
        return cls(str(location) if is_uri(location) else str(Path(location).expanduser().resolve()))

    def __str__(self) -> str:
        return self.location

    def __truediv__(self, name: str) -> "Folder":
        if not is_uri(self.location):
            return replace(self, location=f"{self.location.rstrip('/')}/{name}")
        path, mark, query = self.location.partition("?")  # a query holds the filesystem's options, and stays last
        return replace(self, location=f"{path.rstrip('/')}/{name}{mark}{query}")

    def __reduce__(self) -> tuple[Callable[..., "Folder"], tuple[str, float, bool]]:
        # Pickling the cached client would send this machine's credentials along.
        return _received, (self.location, self.wait_seconds, outages.has_answered(self.location))

    @cached_property
    def _root(self) -> tuple[Client, str]:
        return client_for(self.location) if is_uri(self.location) else (DiskClient(), self.location)

    def _request(self, action: str, name: str, call: Callable[[Client, str], T], wait: bool = True) -> T:
        """Return what `call` gives for the client and the path of `name`. `action` is for messages."""
        client, root = self._root
        path = f"{root}/{name}" if name else root
        if isinstance(client, DiskClient):
            return call(client, path)
        return outages.waiting_out(lambda: call(client, path), action, self.location, self.wait_seconds if wait else 0)

    def create(self) -> None:
        """Create the folder if it is missing. Raise `InputError` unless files can be written in it."""
        client, root = self._root
        if isinstance(client, DiskClient):
            private_folder(Path(root))
            return
        # Object storage has no folders to create. A probe file tries each permission that a job will need.
        probe = f"probe-{secrets.token_hex(8)}"
        self.write(probe, b"")
        try:
            self.read(probe)
            self.files(f"{probe}-folder")  # empty, however large this folder is
        except InputError:
            self.try_discard(probe)
            raise
        self.discard(probe)

    def write(self, name: str, content: bytes) -> None:
        """Write or replace the file `name`. On a disk, only its owner can read it."""
        self._write(name, content, wait=True)

    def try_write(self, name: str, content: bytes) -> bool:
        """Make one attempt to write the file `name`, and return whether it worked. A failure is logged."""
        try:
            self._write(name, content, wait=False)
        except _FAILURES as error:
            _log.warning("Going on without %s: %s", name, error)
            return False
        return True

    def _write(self, name: str, content: bytes, wait: bool) -> None:
        client, root = self._root
        if isinstance(client, DiskClient):
            private_folder(Path(root))  # made as the parent of a subfolder, it would be open to others
        self._request("write to", name, lambda client, path: client.write(path, content), wait)

    def read(self, name: str) -> bytes:
        """Return the content of the file `name`, or raise `FileNotFoundError`."""
        return self._request("read", name, lambda client, path: client.read(path))

    def has(self, name: str) -> bool:
        """Return whether the file `name` exists."""
        return self._request("read", name, lambda client, path: client.has(path))

    def info(self, name: str) -> FileInfo | None:
        """Return the size of the file `name` and the time of its writing, or None if it does not exist."""
        return self._request("list", name, lambda client, path: client.info(path))

    def files(self, within: str) -> list[FileInfo]:
        """Return the files directly in the subfolder `within`, sorted by path. A missing subfolder has none."""
        found = self._request("list", within, lambda client, path: client.entries(path))
        return sorted((file for file in found if file.is_file), key=lambda file: file.path)

    def discard(self, name: str) -> None:
        """Delete the file `name` if it exists."""
        self._request("delete from", name, lambda client, path: client.discard(path))

    def try_discard(self, name: str) -> None:
        """Make one attempt to delete the file `name`. A failure leaves the file, and raises nothing."""
        with contextlib.suppress(*_FAILURES):
            self._request("delete from", name, lambda client, path: client.discard(path), wait=False)


def _received(location: str, wait_seconds: float, has_answered: bool) -> Folder:
    """Rebuild a folder that another process sent. A worker that starts during an outage must wait it out too."""
    if has_answered:
        outages.note_answer(location)
    return Folder(location, wait_seconds)


def write_summary(folder: Folder, name: str, markdown: bytes) -> None:
    """Write a Markdown page. If a file of that name is there that raytab did not write, leave it and warn."""
    if folder.has(name) and not _MARKDOWN_SIGNATURE.search(folder.read(name)):
        _log.warning("%s in %s is not raytab's, so it was kept, and no Markdown summary was written.", name, folder)
    else:
        folder.write(name, markdown)


def discard_result(folder: Folder, stem: str | None = None) -> None:
    """Delete an earlier result and its pages, so that their verdict cannot be taken for that of a job that stops.

    `stem` names the files of a command that has its own, such as "compare". A file that raytab did not write stays.
    """
    names = (f"{stem or 'result'}.json", f"{stem or 'report'}.html", f"{stem or 'report'}.md")
    for name, signature in zip(names, _SIGNATURES, strict=True):
        if folder.has(name) and signature.search(folder.read(name)):
            folder.discard(name)
