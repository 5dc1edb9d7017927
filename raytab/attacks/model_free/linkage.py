"""Record linkage after Fellegi and Sunter (1969), in which an agreement counts by its rarity.

Two rows agree on a column by minus the log of the share of real values that lie between theirs, both included. So
equal rare values count for much, and a column on which they differ widely counts for nothing, where it would
dominate a distance. A candidate scores its best link in the release, less its usual best link among real rows.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch

from raytab.attacks.base import Attack
from raytab.attacks.evidence import Evidence
from raytab.attacks.model_free.geometry import matched_reference
from raytab.support.seeds import derive_rng
from raytab.tables import Table

_REFERENCE_LINKS = 4
_ALL_PAIRS_ROWS = 1024  # a table this small is searched in full
_ALL_PAIRS_CELLS = 2e8  # and so is any, while pairs × columns are this few
_ORDERS = 24
_WINDOW = 8
_FINE_BINS = 2**14
_BIN_COUNTS = (_FINE_BINS, 4, 16, 8)  # taken in turn by the orders
_CELLS_AT_ONCE = 200_000  # which fit in the processor's cache
_MISSING = -2.0


@dataclass(frozen=True)
class Ranks:
    """Columns × rows: each value's place among the real values."""

    middle: np.ndarray  # from 0 to 1 for numbers; labels and missing values are set over 1 apart
    half_share: np.ndarray  # half the share of real rows that have the same value

    @classmethod
    def of(cls, table: Table, real: Table) -> "Ranks":
        """Rank `table` among the values of `real`."""
        middle = np.empty(table.values.T.shape, dtype=np.float32)
        half_share = np.empty_like(middle)
        for j, column in enumerate(table.schema.features):
            precision = float if column.whole else np.float32  # as a release may have been stored
            with np.errstate(over="ignore"):
                values = table.values[:, j].astype(precision)
                ascending = np.sort(real.values[:, j].astype(precision))
            below = np.searchsorted(ascending, values, "left")
            through = np.searchsorted(ascending, values, "right")
            place = 2 * values if column.categorical else (below + through) / (2 * len(real))
            middle[j] = np.where(np.isnan(values), _MISSING, place)
            half_share[j] = np.maximum(through - below, 1) / (2 * len(real))
        return cls(middle, half_share)

    def __len__(self) -> int:
        return self.middle.shape[1]

    def take(self, rows: np.ndarray | slice) -> "Ranks":
        """Return the rows that an array of positions or a slice selects."""
        return Ranks(self.middle[:, rows], self.half_share[:, rows])


def agreement(first: Ranks, ours: np.ndarray, second: Ranks, theirs: np.ndarray, column: int) -> np.ndarray:
    """Return how well rows `ours` of `first` agree with rows `theirs` of `second`. The two arrays broadcast."""
    between = first.middle[column][ours] - second.middle[column][theirs]
    np.abs(between, out=between)
    between += first.half_share[column][ours]
    between += second.half_share[column][theirs]
    np.minimum(between, 1, out=between)
    return np.negative(np.log(between, out=between), out=between)


def best_links(
    candidates: Ranks, rows: Ranks, neighbors: np.ndarray | None, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each candidate's mean weight over its `count` best links, and the row of its best.

    `neighbors` has the rows to try for each candidate, in ascending order. With None, every row is tried.
    """
    width = len(rows) if neighbors is None else neighbors.shape[1]
    count = min(count, len(rows))
    parts = min(1 + len(candidates) * width // _CELLS_AT_ONCE, len(candidates))

    def link(ours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        theirs = np.arange(len(rows))[None] if neighbors is None else neighbors[ours[:, 0]].astype(np.intp)
        weights = np.zeros((len(ours), width), dtype=np.float32)
        for column in range(len(rows.middle)):
            weights += agreement(candidates, ours, rows, theirs, column)
        weights[:, 1:] *= theirs[:, 1:] != theirs[:, :-1]  # a row that two orders found counts once
        mean = np.partition(weights, -count, axis=1)[:, -count:].mean(axis=1)
        return mean, np.take_along_axis(theirs, weights.argmax(axis=1)[:, None], axis=1)[:, 0]

    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        means, best = zip(*threads.map(link, np.array_split(np.arange(len(candidates))[:, None], parts)), strict=True)
    return np.concatenate(means), np.concatenate(best)


def sorted_neighbors(candidates: Ranks, rows: Ranks, categorical: np.ndarray, seed: int) -> np.ndarray:
    """Return the rows that lie beside each candidate in several random sort orders, which makes the work linear."""
    rng = derive_rng(seed, "linkage orders")
    entropy = -np.log(2 * candidates.half_share).mean(axis=1) + 1e-6
    found = []
    for order in range(_ORDERS):
        # Columns that tell rows apart tend to come first.
        columns = np.argsort(rng.exponential(size=len(entropy)) / entropy)
        bins = _BIN_COUNTS[order % len(_BIN_COUNTS)]
        ours, theirs = _sort_keys((candidates, rows), columns, categorical, bins, rng)
        ascending = np.argsort(theirs, kind="stable")
        start = np.clip(np.searchsorted(theirs[ascending], ours) - _WINDOW // 2, 0, len(rows) - _WINDOW)
        found.append(ascending[start[:, None] + np.arange(_WINDOW)].astype(np.int32))
    return np.sort(np.hstack(found), axis=1)


def _sort_keys(
    tables: tuple[Ranks, Ranks], columns: np.ndarray, categorical: np.ndarray, bins: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return keys that sort rows by each column's bin in turn, and then finely, for as many digits as fit."""
    keys = np.zeros(sum(map(len, tables)), dtype=np.int64)
    capacity = 1
    coarse_then_fine = [(j, bins) for j in columns] + [(j, _FINE_BINS) for j in columns]
    for j, count in coarse_then_fine:
        middle = np.concatenate([table.middle[j] for table in tables])
        # A random offset gives close values that one order parts another chance to share a bin.
        digits = (middle / 2 if categorical[j] else np.maximum(middle * count + rng.random() + 1, 0)).astype(np.int64)
        radix = int(digits.max()) + 1
        capacity *= radix
        if capacity >= 2**63:
            break
        keys = keys * radix + digits
    return np.split(keys, [len(tables[0])])


class Linkage(Attack):
    """A candidate's best link among the synthetic rows, less the mean of its four best among the reference rows."""

    needs = ("synthetic", "reference")

    def score(self, evidence: Evidence) -> np.ndarray:
        return _link(evidence)[0]

    def scores_by_columns(self, evidence: Evidence) -> dict[tuple[str, ...], np.ndarray]:
        names = evidence.candidates.schema.names
        return {(name,): scores for name, scores in zip(names, _link(evidence)[1], strict=True)}


def _link(evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    """Return the candidates' scores, and columns × candidates: each column's part in the best links' difference."""

    def link() -> tuple[np.ndarray, np.ndarray]:
        reference = matched_reference(evidence)
        real = Table.concat([evidence.candidates, reference])
        candidates = Ranks.of(evidence.candidates, real)
        released = _links_into(Ranks.of(evidence.synthetic, real), candidates, 1, evidence)
        usual = _links_into(Ranks.of(reference, real), candidates, _REFERENCE_LINKS, evidence)
        return released[0] - usual[0], released[1] - usual[1]

    return evidence.once_for_target("links", link)


def _links_into(rows: Ranks, candidates: Ranks, count: int, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
    neighbors = None
    if len(rows) > _ALL_PAIRS_ROWS and len(rows) * candidates.middle.size > _ALL_PAIRS_CELLS:
        neighbors = sorted_neighbors(candidates, rows, evidence.candidates.schema.categorical, evidence.seed)
    weights, best = best_links(candidates, rows, neighbors, count)
    ours = np.arange(len(candidates))
    return weights, np.array([agreement(candidates, ours, rows, best, j) for j in range(len(rows.middle))])
