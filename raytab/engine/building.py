"""Making one model or sample and putting it in the store. This runs wherever the trainer is."""

import time
from collections.abc import Callable

from raytab.engine.store import Shelf, Store
from raytab.generators import Generator, Journal, State, Training, generator_class
from raytab.generators.saving import pack, unpack
from raytab.generators.specs import ModelSpec, SampleSpec, Spec
from raytab.support.errors import RunError
from raytab.tables import Table


class StoreJournal(Journal):
    def __init__(self, store: Store, key: str, interval: float, report: Callable[[float], None]) -> None:
        self._store, self._key, self._interval, self._report = store, key, interval, report
        self._last_saved = time.monotonic()
        self.warnings: list[str] = []

    def resume(self) -> State | None:
        return self._store.get("checkpoints", self._key)

    def checkpoint_due(self) -> bool:
        return time.monotonic() - self._last_saved >= self._interval

    def checkpoint(self, state: State) -> None:
        self._store.put("checkpoints", self._key, state)
        self._last_saved = time.monotonic()

    def report(self, share_done: float) -> None:
        self._report(share_done)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)


def shelf_of(spec: Spec) -> Shelf:
    return "models" if isinstance(spec, ModelSpec) else "samples"


def build(spec: Spec, store: Store, checkpoint_seconds: float, report: Callable[[float], None]) -> None:
    """The spec's inputs must be in the store."""
    if store.get(shelf_of(spec), spec.key):  # another driver got there first
        return
    journal = StoreJournal(store, spec.key, checkpoint_seconds, report)
    if isinstance(spec, ModelSpec):
        training = Training(spec.seed, load_model(store, spec.parent.key) if spec.parent else None, journal)
        state = pack(generator_class(spec.recipe.name).fit(spec.recipe, load_rows(store, spec.rows), training))
    else:
        model = load_model(store, spec.model.key)
        model.recipe = spec.model.recipe  # today's, in the settings that are not part of the key
        state = State({"values": model.sample(spec.size, spec.seed, journal).values})
    if not store.get(shelf_of(spec), spec.key):  # another driver's copy may have been sampled from by now
        store.put(shelf_of(spec), spec.key, State(state.arrays, {**state.facts, "warnings": journal.warnings}))
    store.discard("checkpoints", spec.key)


def load_model(store: Store, key: str) -> Generator:
    return unpack(_entry(store, "models", key))


def load_rows(store: Store, rows: Table | SampleSpec) -> Table:
    if isinstance(rows, Table):
        return rows
    return Table(rows.schema, _entry(store, "samples", rows.key).arrays["values"])


def _entry(store: Store, shelf: Shelf, key: str) -> State:
    if state := store.get(shelf, key):
        return state
    raise RunError(f"{shelf}/{key} has gone from the store {store.folder}. Run the same command to rebuild it.")
