"""The interface through which jobs have their work done, and the lab that works in this process."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Self, TypeVar

import numpy as np

from raytab.attacks.lab import BLOCK_ROWS, Block, Probe, ProbeRequest
from raytab.engine import building
from raytab.engine.resources import Resources
from raytab.engine.store import Store
from raytab.generators import Denoising
from raytab.generators.specs import ModelSpec, SampleSpec, Spec, with_inputs
from raytab.support.errors import InputError, RunError, describe
from raytab.tables import Table

Progress = Callable[[str, float, int], None]  # a stage, how much of it is done, and its total
T = TypeVar("T")


def no_progress(stage: str, done: float, total: int) -> None:
    pass


class BaseLab(ABC):
    """Builds models and samples into a store, and does the attacks' heavy work. A subclass decides where."""

    def __init__(self, store: Store, resources: Resources | None = None, progress: Progress = no_progress) -> None:
        self.store, self.resources, self.progress = store, resources or Resources(), progress
        self.built: set[str] = set()  # the keys that this lab had to make
        self._failures: dict[str, str] = {}

    @property
    @abstractmethod
    def parallelism(self) -> int:
        """How many callers the lab can usefully serve at once."""

    def quietly(self) -> Self:
        """The same lab with no progress display, so that it can be sent to a trial."""
        quiet = copy.copy(self)
        quiet.progress, quiet.built = no_progress, set()
        return quiet

    def missing(self, specs: Iterable[Spec]) -> list[Spec]:
        return [spec for spec in with_inputs(specs) if not self.store.get(building.shelf_of(spec), spec.key)]

    def build(self, specs: Iterable[Spec]) -> list[Spec]:
        """Make whichever of these the store lacks, and return those that were made."""
        if missing := self.missing(specs):
            self._failures |= self._build_all(missing)
        made = [spec for spec in missing if spec.key not in self._failures]
        self.built |= {spec.key for spec in made}
        return made

    @abstractmethod
    def _build_all(self, specs: list[Spec]) -> dict[str, str]:
        """Build `specs`, and return the reason for each failure by key."""

    def _report(self, specs: list[Spec], shares: dict[str, float]) -> None:
        for stage, kind in (("Training", ModelSpec), ("Sampling", SampleSpec)):
            if keys := [spec.key for spec in specs if isinstance(spec, kind)]:
                self.progress(stage, sum(shares.get(key, 0) for key in keys), len(keys))

    def require(self, specs: Iterable[Spec]) -> None:
        for spec in with_inputs(specs):
            if spec.key in self._failures:
                raise RunError(f"{spec.name} failed: {self._failures[spec.key]}")

    def warnings(self, specs: Iterable[Spec]) -> list[str]:
        """What the generators had to say while making these."""
        return [
            f"{spec.name}: {warning}"
            for spec in with_inputs(specs)
            if (state := self.store.get(building.shelf_of(spec), spec.key))
            for warning in state.facts["warnings"]
        ]

    def rows(self, rows: Table | SampleSpec) -> Table:
        if isinstance(rows, SampleSpec):
            self.require([rows])
        return building.load_rows(self.store, rows)

    @abstractmethod
    def probe(self, probe: Probe, requests: Sequence[ProbeRequest]) -> list[list[Block]]:
        """Return each request's features, in blocks that are fetched when they are called."""

    @abstractmethod
    def gather(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """Return the results of independent calls."""


class LocalLab(BaseLab):
    """Does all the work in this process, without Ray."""

    @property
    def parallelism(self) -> int:
        return 1

    def _build_all(self, specs: list[Spec]) -> dict[str, str]:
        failures: dict[str, str] = {}
        shares: dict[str, float] = {}

        def report(key: str, share: float) -> None:
            shares[key] = share
            self._report(specs, shares)

        for spec in specs:
            try:
                if not any(needed.key in failures for needed in spec.inputs):
                    building.build(spec, self.store, self.resources.checkpoint_seconds, partial(report, spec.key))
                else:
                    failures[spec.key] = "one of its inputs failed"
            except InputError:
                raise
            except Exception as error:  # the other models are still worth having
                failures[spec.key] = describe(error)
            report(spec.key, 1)
        return failures

    def probe(self, probe: Probe, requests: Sequence[ProbeRequest]) -> list[list[Block]]:
        features: list[list[Block]] = []
        for model, rows in requests:
            denoiser = load_denoiser(self.store, model.key) if isinstance(model, ModelSpec) else model
            features.append([partial(np.asarray, probe(denoiser, block)) for block in split_blocks(rows)])
        return features

    def gather(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        return [call() for call in calls]


def split_blocks(rows: Table) -> list[Table]:
    return [rows.take(slice(start, start + BLOCK_ROWS)) for start in range(0, len(rows), BLOCK_ROWS)]


def load_denoiser(store: Store, key: str) -> Denoising:
    model = building.load_model(store, key)
    if not isinstance(model, Denoising):
        raise RunError(f"{model.recipe.name} is not a diffusion model, so it has no loss features")
    return model
