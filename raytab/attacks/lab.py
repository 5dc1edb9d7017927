"""The heavy work that an attack can ask for. The engine decides where it runs."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from raytab.generators import Denoising, State
from raytab.generators.specs import ModelSpec, SampleSpec, Spec
from raytab.tables import Table

BLOCK_ROWS = 250
Probe = Callable[[Denoising, Table], np.ndarray]  # takes a model and rows, and returns rows × features
Block = Callable[[], np.ndarray]  # fetches the features of up to BLOCK_ROWS consecutive rows
ProbeRequest = tuple[ModelSpec | Denoising, Table]  # a model, and the rows to probe it with
T = TypeVar("T")


class Lab(Protocol):
    """What an attack may ask of the engine. The labs in `raytab.engine` implement it."""

    @property
    def parallelism(self) -> int:
        """The number of callers that the lab can usefully serve at once."""

    def require(self, specs: Iterable[Spec]) -> None:
        """Raise `RunError`, with the model's name, if any of these could not be built."""

    def rows(self, rows: Table | SampleSpec) -> Table:
        """Return the rows of a sample that has been built. A table is returned as it is."""

    def read(self, spec: Spec) -> State:
        """Return the store's entry for a spec that has been built."""

    def probe(self, probe: Probe, requests: Sequence[ProbeRequest]) -> list[list[Block]]:
        """Apply `probe` to each request, and return each one's features as blocks.

        The features are computed next to the model, and stay there until a block is called.
        """

    def gather(self, calls: Sequence[Callable[[], T]], gpu: bool = False) -> list[T]:
        """Make independent calls, perhaps in other processes, and return their results in order.

        With `gpu`, each call gets part of a GPU if there is one. Such a call must read no block: use `learn`.
        """

    def learn(self, call: Callable[[], T], blocks: Sequence[Block]) -> T:
        """Make one call that reads `blocks` and trains with torch, on a GPU if there is one, and return its result.

        The call may be abandoned and made again, if a block is lost and has to be computed anew.
        """


def fetch_features(blocks: Iterable[Block]) -> np.ndarray:
    """Return all of a request's features as one array. Use it only where they are few enough to fit in memory."""
    return np.concatenate([block() for block in blocks])
