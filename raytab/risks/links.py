"""Finding the rows that agree best with each query on some of its columns.

Agreement is that of the `linkage` attack, in which a rare value counts for more. Every pair of rows is first compared
coarsely, in whole numbers that are looked up in a table. That gives a shortlist, which is then weighed exactly.
"""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from raytab.attacks import Evidence
from raytab.attacks.model_free.geometry import MAX_REFERENCE_ROWS
from raytab.attacks.model_free.linkage import Ranks, agreement
from raytab.support.caching import cached_property
from raytab.tables import Table

SHORTLIST = 16
_BINS = 48  # of a number
_MOST_LABELS = 256  # further labels share a level with others
_MOST_AGREEMENT = 5.0  # of one column, in the coarse comparison
_LEAST_STEPS = 2.5  # whole numbers for each unit of agreement; if a byte cannot hold that many, two are used
_VECTOR = 64  # NumPy's argmax is many times faster on whole multiples of this
_PAIRS_AT_ONCE = 2**18  # which fit in the processor's cache
Measure = Callable[[Ranks, np.ndarray, Ranks, np.ndarray, int], np.ndarray]


@dataclass(frozen=True)
class Ranked:
    """A target's three tables, as ranks among the real rows."""

    candidates: Ranks
    reference: Ranks
    synthetic: Ranks
    categorical: np.ndarray

    @classmethod
    def of(cls, evidence: Evidence) -> "Ranked":
        """Rank the evidence's tables, once for all risks."""

        def rank() -> Ranked:
            reference = evidence.reference.take(slice(MAX_REFERENCE_ROWS))
            real = Table.concat([evidence.candidates, reference])
            tables = (Ranks.of(table, real) for table in (evidence.candidates, reference, evidence.synthetic))
            return cls(next(tables), next(tables), next(tables), real.schema.categorical)

        return evidence.once_for_target("ranked tables", rank)

    @cached_property
    def entropy(self) -> np.ndarray:
        """How well each column tells the candidates apart."""
        return -np.log(2 * self.candidates.half_share).mean(axis=1)


def closeness(first: Ranks, ours: np.ndarray, second: Ranks, theirs: np.ndarray, column: int) -> np.ndarray:
    """Return minus the gap between two rows' ranks, or -1 for different labels. It takes what `agreement` does."""
    return -np.minimum(np.abs(first.middle[column][ours] - second.middle[column][theirs]), 1)


def weigh(
    queries: Ranks, rows: Ranks, chosen: np.ndarray, columns: Iterable[int], measure: Measure = agreement
) -> np.ndarray:
    """Return each query's agreement with its `chosen` rows, summed over `columns`. Both are queries × rows."""
    columns = list(columns)
    weights = np.zeros(chosen.shape)
    step = max(_PAIRS_AT_ONCE // (4 * chosen.shape[1]), 1)
    for start in range(0, len(chosen), step):
        part = slice(start, start + step)
        ours = np.arange(len(queries))[part, None]
        for column in columns:
            weights[part] += measure(queries, ours, rows, chosen[part], column)
    return weights


def best_of(chosen: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each query's best row, and how far its weight stands above the mean of the shortlist."""
    best = weights.argmax(axis=1)
    queries = np.arange(len(chosen))
    return chosen[queries, best], weights[queries, best] - weights.mean(axis=1)


def shortlists(
    queries: Ranks, rows: Ranks, categorical: np.ndarray, column_sets: Sequence[Sequence[int]]
) -> list[np.ndarray]:
    """Return queries × `SHORTLIST` rows for each set of columns. No column outside a set affects its shortlist.

    The rows are dealt into `SHORTLIST` parts, and each part gives its best row.
    """
    # Columns that are in the same sets are summed once for all of them.
    together: dict[tuple[bool, ...], list[int]] = {}
    members = [set(columns) for columns in column_sets]
    for column in sorted(set.union(*members)):
        together.setdefault(tuple(column in columns for columns in members), []).append(column)
    longest = max(map(len, column_sets))
    dtype = np.uint8 if longest * (_LEAST_STEPS * _MOST_AGREEMENT + 1) <= 255 else np.uint16
    steps = (np.iinfo(dtype).max // longest) / _MOST_AGREEMENT
    coarse = [
        [_Coarse.of(queries, rows, column, categorical[column], steps, dtype) for column in columns]
        for columns in together.values()
    ]
    summands = np.array(list(together)).T

    parts = min(SHORTLIST, len(rows))
    found = [np.empty((len(queries), parts), dtype=np.intp) for _ in column_sets]
    for part in range(parts):
        lookups = [[(each.query_levels, each.against(slice(part, None, parts))) for each in own] for own in coarse]
        step = max(_PAIRS_AT_ONCE // max(len(rows) // parts, _VECTOR), 1)
        for start in range(0, len(queries), step):
            block = slice(start, start + step)
            sums = [_total(table.take(levels[block], axis=0) for levels, table in own) for own in lookups]
            for shortlist, used in zip(found, summands, strict=True):
                first, *others = (total for total, in_set in zip(sums, used, strict=True) if in_set)
                total = _total([first + others[0], *others[1:]]) if others else first
                shortlist[block, part] = total.argmax(axis=1) * parts + part
    return found


def cut_into_levels(middle: np.ndarray, categorical: bool, bins: int, most_labels: int) -> np.ndarray:
    """Return a whole number for each rank: its label's code, or its bin. It is negative for a missing number."""
    return middle // 2 % most_labels if categorical else np.floor(middle * bins)


def _total(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """Add arrays up, in place in the first."""
    return functools.reduce(operator.iadd, arrays)


@dataclass(frozen=True)
class _Coarse:
    """One column cut into levels, with the agreement of every two levels in whole numbers."""

    query_levels: np.ndarray
    row_levels: np.ndarray
    agreements: np.ndarray

    @classmethod
    def of(cls, queries: Ranks, rows: Ranks, column: int, categorical: bool, steps: float, dtype: type) -> "_Coarse":
        middle = np.concatenate([queries.middle[column], rows.middle[column]])
        cut = cut_into_levels(middle, categorical, _BINS, _MOST_LABELS)
        kinds, levels, counts = np.unique(cut, return_inverse=True, return_counts=True)
        shares = counts / len(middle)
        places = 2 * kinds if categorical else np.where(kinds < 0, -2, np.cumsum(shares) - shares / 2)
        between = np.abs(places[:, None] - places) + (shares[:, None] + shares) / 2
        agreements = np.clip(-np.log(between), 0, _MOST_AGREEMENT)
        whole = np.ceil(agreements * steps - 1e-6).astype(dtype)
        return cls(levels[: len(queries)], levels[len(queries) :], whole)

    def against(self, rows: slice) -> np.ndarray:
        """Return levels × rows: the agreement of a query at each level with each of these rows."""
        levels = self.row_levels[rows]
        # The padding is zeros, which never come first among equals.
        padded = np.zeros((len(self.agreements), -(-len(levels) // _VECTOR) * _VECTOR), self.agreements.dtype)
        padded[:, : len(levels)] = self.agreements.take(levels, axis=1)
        return padded
