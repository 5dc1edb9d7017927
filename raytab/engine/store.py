"""The content-addressed store: keys to finished models and samples, checkpoints and studies' cells.

An entry is one file: a SHA-256 digest, then safetensors whose `facts` tensor is JSON. So publishing is
atomic on a disk (a rename) and on object storage (one PUT), and a damaged entry reads as absent.
"""

import contextlib
import hashlib
import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow.fs
import safetensors.numpy

from raytab.errors import InputError
from raytab.files import private_folder, write_private
from raytab.generators import State

FORMAT = 1
Shelf = Literal["models", "samples", "checkpoints", "cells"]
_FACTS = "__facts__"
_DIGEST_BYTES = 32


@dataclass(frozen=True)
class Store:
    location: str  # an absolute path or a URI

    @classmethod
    def at(cls, location: str | os.PathLike[str]) -> "Store":
        return cls(str(location) if "://" in str(location) else str(Path(location).expanduser().resolve()))

    @cached_property
    def _root(self) -> tuple[pyarrow.fs.FileSystem, str]:
        if "://" not in self.location:
            return pyarrow.fs.LocalFileSystem(), self.location
        return pyarrow.fs.FileSystem.from_uri(self.location)

    def _path(self, shelf: Shelf, key: str) -> str:
        return f"{self._root[1]}/{shelf}/{key}"

    def put(self, shelf: Shelf, key: str, state: State) -> None:
        facts = json.dumps({"format": FORMAT, "facts": state.facts}).encode()
        arrays = {name: np.asarray(array, order="C") for name, array in state.arrays.items()}
        body = safetensors.numpy.save({**arrays, _FACTS: np.frombuffer(facts, dtype=np.uint8)})
        content = hashlib.sha256(body).digest() + body
        filesystem, root = self._root
        if isinstance(filesystem, pyarrow.fs.LocalFileSystem):
            private_folder(Path(root))
            write_private(Path(self._path(shelf, key)), content)
        else:
            with filesystem.open_output_stream(self._path(shelf, key)) as file:
                file.write(content)

    def get(self, shelf: Shelf, key: str) -> State | None:
        try:
            with self._root[0].open_input_stream(self._path(shelf, key)) as file:
                digest, body = file.read(_DIGEST_BYTES), file.read()
        except FileNotFoundError:
            return None
        if hashlib.sha256(body).digest() != digest:
            return None
        arrays = safetensors.numpy.load(body)
        header = json.loads(arrays.pop(_FACTS).tobytes())
        if header["format"] > FORMAT:
            raise InputError(f"the store {self.location} has format {header['format']}. Upgrade raytab to use it.")
        return State(arrays, header["facts"])

    def discard(self, shelf: Shelf, key: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._root[0].delete_file(self._path(shelf, key))
