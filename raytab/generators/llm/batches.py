"""The requests that make up one sample, and the record of those that are finished."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from raytab.generators.base import State
from raytab.support.seeds import derive_rng, derive_seed


@dataclass(frozen=True)
class Batch:
    """One request to the model: the real rows to show it, and the number of new rows to ask for."""

    number: int
    examples: np.ndarray  # positions among the training rows
    rows: int
    seed: int


@dataclass(frozen=True)
class BatchResult:
    """The valid rows that a batch gave over all its attempts, and counts of what was discarded."""

    values: np.ndarray
    dropped_rows: int
    unusable_replies: int


def plan_batches(training_rows: int, batch_size: int, rows: int, seed: int) -> Iterator[Batch]:
    """Yield the batches that make `rows` synthetic rows from a table of `training_rows` rows.

    Each batch asks for as many rows as it shows, and all rows are shown before any is shown again.
    """
    numbers = itertools.count()
    for sweep in itertools.count():
        order = derive_rng(seed, "order", sweep).permutation(training_rows)
        for examples in np.array_split(order, math.ceil(training_rows / batch_size)):
            if rows <= 0:
                return
            number = next(numbers)
            yield Batch(number, examples, min(len(examples), rows), derive_seed(seed, "batch", number))
            rows -= len(examples)


def pack_results(results: dict[int, BatchResult]) -> State:
    """Return finished batches as a checkpoint. One that gave no rows is left out, so that a rerun tries it again."""
    state = State()
    for number, result in results.items():
        if len(result.values):
            state.arrays[str(number)] = np.ascontiguousarray(result.values)
            state.facts[str(number)] = [result.dropped_rows, result.unusable_replies]
    return state


def unpack_results(state: State) -> dict[int, BatchResult]:
    """Return the finished batches in a checkpoint, by their numbers."""
    return {int(number): BatchResult(values, *state.facts[number]) for number, values in state.arrays.items()}
