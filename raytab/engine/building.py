"""Building one model or sample into the store, and reading it back. Both labs call this, wherever they train."""

import os
import time
from collections.abc import Callable
from functools import partial

from raytab.engine.store import UNKNOWN_DEVICE, BuildRecord, EntryKind, Store
from raytab.generators import Generator, Journal, State, Training, generator_class
from raytab.generators.saving import pack, unpack
from raytab.generators.specs import DerivedRows, ModelSpec, SampleSpec, Spec, StepSpec
from raytab.support.devices import best_device, device_name
from raytab.support.errors import RunError
from raytab.tables import Table


class StoreJournal(Journal):
    """A journal that saves a checkpoint to the store every `interval` seconds, and keeps the generator's warnings."""

    def __init__(self, store: Store, key: str, interval: float, report: Callable[[float], None]) -> None:
        self._store = store
        self._key = key
        self._interval = interval
        self._report = report
        self._last_saved = time.monotonic()
        self.warnings: list[str] = []

    def resume(self) -> State | None:
        return self._store.get("checkpoints", self._key)

    def checkpoint_due(self) -> bool:
        return time.monotonic() - self._last_saved >= self._interval

    def checkpoint(self, state: State) -> None:
        self._store.try_put("checkpoints", self._key, state)  # training goes on through an outage of the store
        self._last_saved = time.monotonic()

    def report(self, share_done: float) -> None:
        self._report(share_done)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)


def entry_kind(spec: Spec) -> EntryKind:
    """Return the part of the store in which the product of `spec` is kept."""
    if isinstance(spec, StepSpec):
        return spec.entry_kind
    return "models" if isinstance(spec, ModelSpec) else "samples"


def build(spec: Spec, store: Store, checkpoint_seconds: float, report: Callable[[float], None]) -> None:
    """Train a model or draw a sample, and put it in the store, which must already hold the spec's inputs.

    The work resumes from a checkpoint if there is one. `report` is called with the share that is done.
    """
    kind = entry_kind(spec)
    if store.build_record(kind, spec.key):  # another driver got there first
        return
    journal = StoreJournal(store, spec.key, checkpoint_seconds, report)
    if isinstance(spec, StepSpec):
        state = spec.build(partial(stored_entry, store), journal)
    else:
        state = _train(spec, store, journal) if isinstance(spec, ModelSpec) else _sample(spec, store, journal)
    if not store.build_record(kind, spec.key):  # keep another driver's copy, which may have been sampled from by now
        store.put_with_receipt(kind, spec.key, state, BuildRecord(journal.warnings, _device_used(spec)))
    store.discard("checkpoints", spec.key)


def _device_used(spec: Spec) -> str:
    """Name the device on which this process builds `spec`. Other people's code may or may not use a GPU that it has."""
    if spec.gpu_use == "torch":
        return device_name(best_device())
    has_no_gpu = os.environ.get("CUDA_VISIBLE_DEVICES") == ""
    return "cpu" if spec.gpu_use == "never" or has_no_gpu else UNKNOWN_DEVICE


def _train(spec: ModelSpec, store: Store, journal: Journal) -> State:
    if isinstance(spec.parent, ModelSpec):
        parent: Generator | None = stored_model(store, spec.parent.key)
    else:
        parent = spec.parent.generator if spec.parent else None
    generator = generator_class(spec.recipe.name)
    training = Training(spec.seed, parent, journal, spec.first_timesteps)
    model = generator.fit(spec.recipe, stored_rows(store, spec.rows), training)
    return pack(model)


def _sample(spec: SampleSpec, store: Store, journal: Journal) -> State:
    model = stored_model(store, spec.model.key)
    model.recipe = spec.model.recipe  # settings that are not part of the key may have changed since it was stored
    return State({"values": model.sample(spec.size, spec.seed, journal).values})


def stored_model(store: Store, key: str) -> Generator:
    """Load the model with this key. Raise `RunError` if the store does not have it."""
    return unpack(_required_entry(store, "models", key))


def stored_rows(store: Store, rows: Table | SampleSpec | DerivedRows) -> Table:
    """Load a sample's rows from the store. A table is returned as it is."""
    if isinstance(rows, Table):
        return rows
    if isinstance(rows, DerivedRows):
        return rows.load(partial(stored_entry, store))
    return Table(rows.schema, _required_entry(store, "samples", rows.key).arrays["values"])


def stored_entry(store: Store, spec: Spec) -> State:
    """Load what was built for `spec`. Raise `RunError` if the store does not have it."""
    return _required_entry(store, entry_kind(spec), spec.key)


def _required_entry(store: Store, kind: EntryKind, key: str) -> State:
    state = store.get(kind, key)
    if not state:
        store.discard_receipt(key)  # a disk can damage a file and leave its size and time as they were
        raise RunError(
            f"{kind}/{key} is damaged, or has gone from the store {store.folder}. Run the same command to rebuild it."
        )
    return state
