"""The heavy work that an attack can ask for. The engine decides where it runs."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from raytab.generators import Denoising
from raytab.generators.specs import ModelSpec, SampleSpec, Spec
from raytab.tables import Table

BLOCK_ROWS = 250
Probe = Callable[[Denoising, Table], np.ndarray]  # a model and rows, to rows × features
Block = Callable[[], np.ndarray]  # fetches the features of up to BLOCK_ROWS consecutive rows
ProbeRequest = tuple[ModelSpec | Denoising, Table]
T = TypeVar("T")


class Lab(Protocol):
    @property
    def parallelism(self) -> int:
        """How many callers it can usefully serve at once."""

    def require(self, specs: Iterable[Spec]) -> None:
        """Raise `RunError`, with the model's name, if any of these could not be built."""

    def rows(self, rows: Table | SampleSpec) -> Table: ...

    def probe(self, probe: Probe, requests: Sequence[ProbeRequest]) -> list[list[Block]]:
        """Each request's features, made next to its model and left there until a block is called."""

    def gather(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """The results of independent calls."""


def fetch_features(blocks: Iterable[Block]) -> np.ndarray:
    """All of a request's features at once. Only for narrow ones."""
    return np.concatenate([block() for block in blocks])
