"""MAMA-MIA (Golob et al., 2024), for synthesisers such as MST and PrivBayes that keep a few low-way marginals.

Such a release holds the training rows' counts in the marginals that it picked, so a member's cells are a little fuller
than the reference rows predict. The paper learns which marginals those are by watching the synthesiser's code run. A
release alone shows them too, as the columns that depend on each other most, so this attack needs no code.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd
from pydantic import Field

from raytab.attacks.base import Attack
from raytab.attacks.evidence import Evidence
from raytab.attacks.model_free.geometry import MAX_REFERENCE_ROWS
from raytab.support.seeds import derive_rng
from raytab.tables import Table
from raytab.tables.geometry.ranges import column_ranges, distinct_values

Marginal = tuple[int, ...]  # its columns
_NETWORKS = 4  # that are grown, each from another first column
_NETWORK_ROWS = 5000
_NETWORK_COLUMNS = 64  # a wider table is cut into runs of adjacent columns
_LEAST_GAIN = 0.05  # in nats, for a second parent


class MamaMia(Attack):
    """The sum, over the marginals picked, of a cell's share of the release ÷ its share of the real rows."""

    needs = ("synthetic", "reference")
    bins: int = Field(20, ge=2, le=1000)  # of equal width, for a numeric column that has more values

    def score(self, evidence: Evidence) -> np.ndarray:
        candidates = len(evidence.candidates)
        real = Table.concat([evidence.candidates, evidence.reference.take(slice(MAX_REFERENCE_ROWS))])
        codes = _discretize(real, evidence.synthetic, self.bins)
        released = codes[:, len(real) :]
        scores = np.zeros(candidates)
        for marginal, picks in pick_marginals(released[:, :_NETWORK_ROWS], evidence.seed).items():
            cells = _cells(codes[list(marginal)])
            real_counts = np.bincount(cells[: len(real)])
            released_counts = np.bincount(cells[len(real) :], minlength=len(real_counts))
            own = cells[:candidates]
            scores += picks * released_counts[own] / real_counts[own]
        return scores * len(real) / released.shape[1]


def _discretize(real: Table, synthetic: Table, bins: int) -> np.ndarray:
    """Return columns × rows of codes, for the real rows and then the synthetic ones."""
    codes = []
    for j, (low, high) in enumerate(column_ranges(real.values).T):
        values = np.concatenate([real.values[:, j], synthetic.values[:, j]])
        if not real.schema.features[j].categorical:
            distinct = distinct_values(real.values[:, j])
            few = len(distinct) <= bins
            edges = (distinct[1:] + distinct[:-1]) / 2 if few else np.linspace(low, high, bins + 1)[1:-1]
            values = np.where(np.isnan(values), -1, np.searchsorted(edges, values))
        codes.append(pd.factorize(values)[0])
    return np.array(codes)


def _cells(columns: np.ndarray) -> np.ndarray:
    """Number the combinations of codes that occur in up to three columns × rows."""
    return pd.factorize(np.ravel_multi_index(tuple(columns), columns.max(axis=1) + 1))[0]


def _entropy(columns: np.ndarray) -> float:
    shares = np.bincount(_cells(columns)) / columns.shape[1]
    return float(-shares @ np.log(shares))


def pick_marginals(codes: np.ndarray, seed: int) -> Counter[Marginal]:
    """Count how often each marginal is picked, when Bayesian networks are fitted to columns × rows of codes."""
    rng = derive_rng(seed, "marginals")
    picks: Counter[Marginal] = Counter()
    for run in np.array_split(np.arange(len(codes)), -(-len(codes) // _NETWORK_COLUMNS)):
        roots = np.resize(rng.permutation(len(run)), _NETWORKS)
        for marginal in _grow_networks(codes[run], rng.permuted(codes[run], axis=1), roots):
            picks[tuple(sorted(run[list(marginal)].tolist()))] += 1
    return picks


def _grow_networks(codes: np.ndarray, shuffled: np.ndarray, roots: np.ndarray) -> Iterator[Marginal]:
    """Yield each column with its parents, in a network grown from each root.

    A column's first parent is its link in the spanning tree of greatest mutual information. It takes a second one if
    that tells more about it than a shuffled column would.
    """

    @cache
    def information(child: int, added: int, *given: int) -> float:
        """What `added` tells about `child` beyond the `given` columns, less what it seems to tell when shuffled."""

        def uncertainty(extra: np.ndarray) -> float:
            parents = np.vstack([codes[list(given)], extra])
            return _entropy(np.vstack([parents, codes[child]])) - _entropy(parents)

        return uncertainty(shuffled[added]) - uncertainty(codes[added])

    for root in roots.tolist():
        yield (root,)
        placed = [root]
        while len(placed) < len(codes):
            links = ((child, parent) for child in range(len(codes)) if child not in placed for parent in placed)
            child, parent = max(links, key=lambda link: information(*sorted(link)))
            gains = {other: information(child, other, parent) for other in placed if other != parent}
            second = max(gains, key=gains.__getitem__, default=None)
            yield (child, parent, second) if second is not None and gains[second] > _LEAST_GAIN else (child, parent)
            placed.append(child)
