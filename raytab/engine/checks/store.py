"""Checking that a machine shares the driver's store."""

import contextlib
import secrets
from collections.abc import Iterator
from dataclasses import dataclass

from raytab.engine.checks.check import Check
from raytab.support.errors import InputError, RunError, describe
from raytab.support.folders import Folder


@dataclass(frozen=True)
class StoreMarker:
    """An empty file that the driver has just put in the store. A node that cannot see it does not share the store."""

    folder: Folder
    name: str

    def check(self, writing: bool) -> Check:
        """Check that this machine sees the marker and, with `writing`, that it can write to the store."""
        try:
            if not self.folder.has(self.name):
                message = (
                    f"raytab does not see the store {self.folder}. "
                    "Give --store a path that every node shares, or an s3:// or gs:// URI."
                )
                return Check(subject="store", status="problem", message=message)
            if writing:
                self.folder.create()
        except (InputError, RunError, OSError) as error:
            return Check(subject="store", status="problem", message=f"the store cannot be used: {describe(error)}")
        return Check(subject="store", status="ok", message=f"{self.folder} is shared.")


@contextlib.contextmanager
def marking_store(folder: Folder) -> Iterator[StoreMarker]:
    """Put a marker in the store's folder for the length of the block."""
    marker = StoreMarker(folder, f"marker-{secrets.token_hex(8)}")
    folder.write(marker.name, b"")
    try:
        yield marker
    finally:
        folder.try_discard(marker.name)  # a leftover marker is harmless, and must not fail a finished job
