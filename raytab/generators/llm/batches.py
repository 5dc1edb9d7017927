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
    number: int
    examples: np.ndarray  # positions among the training rows
    rows: int
    seed: int


@dataclass(frozen=True)
class Outcome:
    values: np.ndarray
    dropped_rows: int
    unusable_replies: int


def plan(training_rows: int, batch_size: int, rows: int, seed: int) -> Iterator[Batch]:
    """Each batch asks for as many rows as it shows, and all rows are shown before any is shown again."""
    numbers = itertools.count()
    for sweep in itertools.count():
        order = derive_rng(seed, "order", sweep).permutation(training_rows)
        for examples in np.array_split(order, math.ceil(training_rows / batch_size)):
            if rows <= 0:
                return
            number = next(numbers)
            yield Batch(number, examples, min(len(examples), rows), derive_seed(seed, "batch", number))
            rows -= len(examples)


def pack_outcomes(outcomes: dict[int, Outcome]) -> State:
    """A batch that gave no rows is left out, so that a rerun tries it again."""
    paid = {str(number): outcome for number, outcome in outcomes.items() if len(outcome.values)}
    return State(
        {number: np.ascontiguousarray(outcome.values) for number, outcome in paid.items()},
        {number: [outcome.dropped_rows, outcome.unusable_replies] for number, outcome in paid.items()},
    )


def unpack_outcomes(state: State) -> dict[int, Outcome]:
    return {int(number): Outcome(values, *state.facts[number]) for number, values in state.arrays.items()}
