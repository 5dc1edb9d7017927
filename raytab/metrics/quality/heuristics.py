"""The distance heuristics that are often used as privacy measures (Shafieinejad et al., 2026, Appendix E).

They are shown beside the attacks, and never decide a verdict.
"""

from typing import Any

import numpy as np
from scipy.stats import entropy

from raytab.metrics.quality.fidelity import value_range
from raytab.support.settings import Record
from raytab.tables import Table
from raytab.tables.geometry.embedding import Embedding
from raytab.tables.geometry.search import any_in_box, nearest

QUERIES = 5000  # the most rows over which a heuristic is averaged
_SAFE_MARGIN = 0.05


def looks_safe(value: Any, baseline: Any) -> Any:
    """Return whether a heuristic is near enough its baseline to be read as safe. It takes numbers or arrays."""
    return value - baseline < _SAFE_MARGIN


class Heuristic(Record):
    """A heuristic's value, for which higher is riskier, and the value that no leak would give.

    For DCR, `baseline` is the ideal share. For the others, it is the same figure measured on the holdout.
    """

    value: float
    baseline: float

    @property
    def looks_safe(self) -> bool:
        """Whether someone who relied on this heuristic would see no leak."""
        return looks_safe(self.value, self.baseline)


def privacy_heuristics(train: Table, holdout: Table, synthetic: Table) -> dict[str, Heuristic]:
    """Return DCR, NNDR, the hitting rate and EIR, by name.

    Each is averaged over the first `QUERIES` rows, so the tables must be in random order.
    """
    real = Table.concat([train, holdout])
    embed = Embedding.fit(real, "range")
    train_points = embed(train)
    holdout_points = embed(holdout)
    synthetic_points = embed(synthetic)
    queries = synthetic_points[:QUERIES]
    size = min(len(train), len(holdout))  # NNDR and EIR depend on how dense the real table is
    weights = _inverse_entropy(embed, real)
    return {
        "dcr": Heuristic(value=closer_share(queries, train_points, holdout_points), baseline=len(train) / len(real)),
        "nndr": Heuristic(
            value=1 - distance_ratio(queries, train_points[:size]),
            baseline=1 - distance_ratio(queries, holdout_points[:size]),
        ),
        "hitting_rate": Heuristic(value=hitting_rate(train, synthetic), baseline=hitting_rate(holdout, synthetic)),
        "eir": Heuristic(
            value=identifiability(train_points[:size] * weights, synthetic_points * weights),
            baseline=identifiability(holdout_points[:size] * weights, synthetic_points * weights),
        ),
    }


def closer_share(synthetic: np.ndarray, train: np.ndarray, holdout: np.ndarray) -> float:
    """Return DCR (distance to closest record): the share of synthetic rows nearer a training than a holdout row."""
    to_train = nearest(synthetic, train, 1).distance[:, 0]
    to_holdout = nearest(synthetic, holdout, 1).distance[:, 0]
    tied = np.isclose(to_train, to_holdout, rtol=1e-5, atol=0)
    return float(np.where(tied, 0.5, to_train < to_holdout).mean())


def distance_ratio(synthetic: np.ndarray, real: np.ndarray) -> float:
    """Return NNDR (nearest neighbour distance ratio): the mean of the nearest real row's distance ÷ the second's."""
    first, second = nearest(synthetic, real, 2).distance.T
    return float(np.mean(first / np.maximum(second, 1e-16)))


def hitting_rate(real: Table, synthetic: Table) -> float:
    """Return the share of real rows that a synthetic row matches in every category and to 1/30 of each range."""
    low, high = value_range(real.values)
    tolerance = np.where(real.schema.categorical, 0.5, np.maximum((high - low) / 30, 1e-9))
    # In units of the tolerance, a match is a point in a unit box. A missing number matches only another.
    real_points = np.nan_to_num((real.values - low) / tolerance, nan=-1e6)
    synthetic_points = np.nan_to_num((synthetic.values - low) / tolerance, nan=-1e6)
    return float(any_in_box(real_points[:QUERIES], synthetic_points).mean())


def identifiability(real: np.ndarray, synthetic: np.ndarray) -> float:
    """Return EIR (ε-identifiability risk): the share of real rows nearer a synthetic row than any other real row."""
    to_real = nearest(real[:QUERIES], real, 2).distance[:, 1]  # the nearest is the row itself
    to_synthetic = nearest(real[:QUERIES], synthetic, 1).distance[:, 0]
    return float(np.mean(to_synthetic < to_real))


def _inverse_entropy(embed: Embedding, real: Table) -> np.ndarray:
    """Return EIR's weight for each embedded dimension: one over the entropy of its column."""
    entropies = np.array([entropy(np.unique(values, return_counts=True)[1]) for values in real.values.T])
    return np.repeat(1 / np.maximum(entropies, 0.01), embed.widths).astype(np.float32)
