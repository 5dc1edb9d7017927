"""The content-addressed store: keys to finished models and samples, checkpoints and studies' cells.

An entry is one file: a SHA-256 digest, then safetensors whose `facts` tensor is JSON. So publishing is
atomic on a disk (a rename) and on object storage (one PUT), and a damaged entry reads as absent.
"""

import hashlib
import json
from dataclasses import dataclass
from typing import Literal

import numpy as np
import safetensors.numpy

from raytab.errors import InputError
from raytab.folders import Folder, Location
from raytab.generators import State

FORMAT = 1
Shelf = Literal["models", "samples", "checkpoints", "cells"]
_FACTS = "__facts__"
_DIGEST_BYTES = 32


@dataclass(frozen=True)
class Store:
    folder: Folder

    @classmethod
    def at(cls, location: Location) -> "Store":
        return cls(Folder.at(location))

    def put(self, shelf: Shelf, key: str, state: State) -> None:
        facts = json.dumps({"format": FORMAT, "facts": state.facts}).encode()
        arrays = {name: np.asarray(array, order="C") for name, array in state.arrays.items()}
        body = safetensors.numpy.save({**arrays, _FACTS: np.frombuffer(facts, dtype=np.uint8)})
        self.folder.write(f"{shelf}/{key}", hashlib.sha256(body).digest() + body)

    def get(self, shelf: Shelf, key: str) -> State | None:
        try:
            content = self.folder.read(f"{shelf}/{key}")
        except FileNotFoundError:
            return None
        digest, body = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
        if hashlib.sha256(body).digest() != digest:
            return None
        arrays = safetensors.numpy.load(body)
        header = json.loads(arrays.pop(_FACTS).tobytes())
        if header["format"] > FORMAT:
            raise InputError(f"the store {self.folder} has format {header['format']}. Upgrade raytab to use it.")
        return State(arrays, header["facts"])

    def discard(self, shelf: Shelf, key: str) -> None:
        self.folder.discard(f"{shelf}/{key}")
