"""The interface through which jobs have their work done, and the lab that works in this process."""

import contextlib
import copy
import importlib
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from raytab.attacks.lab import BLOCK_ROWS, Block, Probe, ProbeRequest
from raytab.engine import building
from raytab.engine.resources import Resources
from raytab.engine.store import BuildRecord, Store
from raytab.generators import Denoising, State
from raytab.generators.specs import ModelSpec, SampleSpec, Spec, with_inputs
from raytab.support.devices import broken_gpu_warning
from raytab.support.errors import InputError, RunError, describe
from raytab.support.locks import KeyLocks
from raytab.tables import Table

Progress = Callable[[str, float, int], None]  # called with a stage's name, the amount done, and the total
TrialResult = dict[str, Any]  # JSON; it has "error" if the trial failed, and "objective" in a search
Trial = Callable[[dict[str, Any]], TrialResult]  # called with a point of the grid or of the search space
T = TypeVar("T")
_being_built = KeyLocks()


def no_progress(stage: str, done: float, total: int) -> None:
    """Ignore a report of progress."""


def attempt_trial(trial: Trial, point: dict[str, Any]) -> TrialResult:
    """Return the trial's result at `point`. A failure is recorded in it, so that the other trials go on."""
    try:
        return trial(point)
    except Exception as error:
        return {"error": describe(error)}


class BaseLab(ABC):
    """A lab builds models and samples into a store, and does the attacks' heavy work. A subclass decides where."""

    def __init__(self, store: Store, resources: Resources | None = None, progress: Progress = no_progress) -> None:
        self.store = store
        self.resources = resources or Resources()
        self.progress = progress
        self.built: set[str] = set()  # the keys that this lab had to make
        self._failures: dict[str, str] = {}  # the reason for each key that could not be made

    @property
    @abstractmethod
    def parallelism(self) -> int:
        """The number of callers that the lab can usefully serve at once."""

    def without_progress(self) -> Self:
        """Return a copy that shows no progress, and so can be sent to another process."""
        quiet = copy.copy(self)
        quiet.progress = no_progress
        quiet.built = set()
        return quiet

    def relaying_warnings(self) -> contextlib.AbstractContextManager[None]:
        """In another process than the driver, return a context in which raytab's warnings reach the driver."""
        return contextlib.nullcontext()

    def missing(self, specs: Iterable[Spec]) -> list[Spec]:
        """Return those of `specs` and their inputs that the store lacks, each after its inputs."""
        return [spec for spec in with_inputs(specs) if not self._record(spec)]

    def build(self, specs: Iterable[Spec]) -> list[Spec]:
        """Make whichever of `specs` and their inputs the store lacks, and return those that were made.

        One that fails does not stop the rest. Its error is raised when `require` or `rows` asks for it.
        """
        missing = self.missing(specs)
        if missing:
            self._failures |= self._build_all(missing)
        made = [spec for spec in missing if spec.key not in self._failures]
        self.built |= {spec.key for spec in made}
        return made

    @abstractmethod
    def _build_all(self, specs: list[Spec]) -> dict[str, str]:
        """Build `specs`, and return the reason for each failure by key."""

    def _report(self, specs: list[Spec], shares: dict[str, float]) -> None:
        """Show the progress of training and of sampling. `shares` has the share done of each key."""
        for stage, kind in (("Training", "models"), ("Sampling", "samples")):
            keys = [spec.key for spec in specs if building.entry_kind(spec) == kind]
            if keys:
                self.progress(stage, sum(shares.get(key, 0) for key in keys), len(keys))

    def require(self, specs: Iterable[Spec]) -> None:
        """Raise `RunError` if any of `specs` or their inputs failed to build."""
        for spec in with_inputs(specs):
            if spec.key in self._failures:
                raise RunError(f"{spec.name} failed: {self._failures[spec.key]}")

    def warnings(self, specs: Iterable[Spec]) -> list[str]:
        """Return the warnings about machines, and those that generators gave while making `specs` and their inputs."""
        given = [f"{spec.name}: {warning}" for spec, record in self._built(specs) for warning in record.warnings]
        return [*self._machine_warnings(), *given]

    def _machine_warnings(self) -> list[str]:
        warning = broken_gpu_warning()
        return [warning] if warning else []

    def devices(self, specs: Iterable[Spec]) -> dict[str, str]:
        """Return, by name, the device on which each of `specs` and their inputs was made."""
        return {spec.name: record.device for spec, record in self._built(specs)}

    def _built(self, specs: Iterable[Spec]) -> Iterator[tuple[Spec, BuildRecord]]:
        """Yield those of `specs` and their inputs that the store has, each with its record."""
        for spec in with_inputs(specs):
            if record := self._record(spec):
                yield spec, record

    def _record(self, spec: Spec) -> BuildRecord | None:
        return self.store.build_record(building.entry_kind(spec), spec.key)

    def rows(self, rows: Table | SampleSpec) -> Table:
        """Return the rows of a sample that has been built. A table is returned as it is."""
        if isinstance(rows, SampleSpec):
            self.require([rows])
        return building.stored_rows(self.store, rows)

    def read(self, spec: Spec) -> State:
        """Return the store's entry for a spec that has been built."""
        self.require([spec])
        return building.stored_entry(self.store, spec)

    @abstractmethod
    def probe(self, probe: Probe, requests: Sequence[ProbeRequest]) -> list[list[Block]]:
        """Return each request's features, in blocks that are fetched when they are called."""

    @abstractmethod
    def gather(self, calls: Sequence[Callable[[], T]], gpu: bool = False) -> list[T]:
        """Make independent calls, and return their results in order. With `gpu`, each may use a GPU."""

    @abstractmethod
    def learn(self, call: Callable[[], T], blocks: Sequence[Block]) -> T:
        """Make one call that reads `blocks` and trains with torch, and return its result."""

    @abstractmethod
    def run_trials(
        self, trial: Trial, points: Sequence[dict[str, Any]], concurrency: int, report: Callable[[int], None]
    ) -> list[TrialResult]:
        """Call `trial` at each point, at most `concurrency` at a time, and return the results in the points' order.

        `report` is called with the number of trials that have ended.
        """


class LocalLab(BaseLab):
    """A lab that does all its work in this process, without Ray."""

    @property
    def parallelism(self) -> int:
        return 1

    def build(self, specs: Iterable[Spec]) -> list[Spec]:
        specs = list(specs)
        # Without the locks, two trials would both train a model that they share.
        with _being_built.holding(spec.key for spec in self.missing(specs)):
            return super().build(specs)

    def _build_all(self, specs: list[Spec]) -> dict[str, str]:
        failures: dict[str, str] = {}
        shares: dict[str, float] = {}

        def report(key: str, share: float) -> None:
            shares[key] = share
            self._report(specs, shares)

        for spec in specs:
            try:
                if any(needed.key in failures for needed in spec.inputs):
                    failures[spec.key] = "one of its inputs failed"
                else:
                    building.build(spec, self.store, self.resources.checkpoint_seconds, partial(report, spec.key))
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
            features.append([partial(np.asarray, probe(denoiser, block)) for block in _split_into_blocks(rows)])
        return features

    def gather(self, calls: Sequence[Callable[[], T]], gpu: bool = False) -> list[T]:
        return [call() for call in calls]

    def learn(self, call: Callable[[], T], blocks: Sequence[Block]) -> T:
        return call()

    def run_trials(
        self, trial: Trial, points: Sequence[dict[str, Any]], concurrency: int, report: Callable[[int], None]
    ) -> list[TrialResult]:
        if concurrency == 1:
            return _collected(map(partial(attempt_trial, trial), points), report)
        # CatBoost imports polars if it is there, and scikit-learn fails in any thread that finds it half imported.
        with contextlib.suppress(ImportError):
            importlib.import_module("polars")
        threads = ThreadPoolExecutor(concurrency)
        # Threads undo each other's warning filters. Python's warnings are not shown from Ray's trials either.
        with warnings.catch_warnings(action="ignore"):
            try:
                return _collected(threads.map(partial(attempt_trial, trial), points), report)
            finally:
                # A trial that outlived Ctrl-C would write real rows into a temporary store that has been removed.
                threads.shutdown(wait=True, cancel_futures=True)


def _collected(results: Iterable[TrialResult], report: Callable[[int], None]) -> list[TrialResult]:
    collected = []
    for result in results:
        collected.append(result)
        report(len(collected))
    return collected


def _split_into_blocks(rows: Table) -> list[Table]:
    return [rows.take(slice(start, start + BLOCK_ROWS)) for start in range(0, len(rows), BLOCK_ROWS)]


def load_denoiser(store: Store, key: str) -> Denoising:
    """Load a stored model, and raise `RunError` unless it is a diffusion model."""
    model = building.stored_model(store, key)
    if not isinstance(model, Denoising):
        raise RunError(f"{model.recipe.name} is not a diffusion model, so it has no loss features")
    return model
