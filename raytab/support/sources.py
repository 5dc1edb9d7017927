"""Digests of source code, which change even when a version number does not."""

import hashlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path


@cache
def package_digest() -> str:
    """Return a digest of raytab's own source."""
    return files_digest(sorted(Path(__file__).parents[1].rglob("[!.]*.py")))


def files_digest(files: Iterable[Path]) -> str:
    """Return a digest of the content of `files`, in their order."""
    digest = hashlib.sha256()
    for path in files:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()
