"""Distance heuristics (Shafieinejad et al., 2026, Appendix E). They are shown, and never decide a verdict."""

import numpy as np
from scipy.stats import entropy

from raytab.support.settings import Record
from raytab.tables import Table
from raytab.tables.geometry.embedding import Embedding
from raytab.tables.geometry.search import any_in_box, nearest

QUERIES = 5000
SAFE_MARGIN = 0.05


class Heuristic(Record):
    """Higher means riskier. `baseline` is what no leak would give: the ideal for DCR, else the holdout's."""

    value: float
    baseline: float

    @property
    def looks_safe(self) -> bool:
        return self.value - self.baseline < SAFE_MARGIN


def privacy_heuristics(train: Table, holdout: Table, synthetic: Table) -> dict[str, Heuristic]:
    """Averaged over the first `QUERIES` rows, so the tables must be in random order."""
    real = Table.concat([train, holdout])
    embed = Embedding.fit(real, "range")
    inside, outside, released = embed(train), embed(holdout), embed(synthetic)
    size = min(len(train), len(holdout))  # these two depend on how dense the real table is
    weights = _inverse_entropy(embed, real)
    return {
        "dcr": Heuristic(value=closer_share(released[:QUERIES], inside, outside), baseline=len(train) / len(real)),
        "nndr": Heuristic(
            value=1 - distance_ratio(released[:QUERIES], inside[:size]),
            baseline=1 - distance_ratio(released[:QUERIES], outside[:size]),
        ),
        "hitting_rate": Heuristic(value=hitting_rate(train, synthetic), baseline=hitting_rate(holdout, synthetic)),
        "eir": Heuristic(
            value=identifiability(inside[:size] * weights, released * weights),
            baseline=identifiability(outside[:size] * weights, released * weights),
        ),
    }


def closer_share(synthetic: np.ndarray, train: np.ndarray, holdout: np.ndarray) -> float:
    """DCR: the share of synthetic rows that are nearer a training row than a holdout row."""
    inside, outside = (nearest(synthetic, rows, 1).distance[:, 0] for rows in (train, holdout))
    return float(np.where(np.isclose(inside, outside, rtol=1e-5, atol=0), 0.5, inside < outside).mean())


def distance_ratio(synthetic: np.ndarray, real: np.ndarray) -> float:
    """NNDR: the mean of nearest ÷ second nearest."""
    first, second = nearest(synthetic, real, 2).distance.T
    return float(np.mean(first / np.maximum(second, 1e-16)))


def hitting_rate(real: Table, synthetic: Table) -> float:
    """The share of real rows that a synthetic row matches in all categories and 1/30 of each numeric range."""
    low, high = np.nan_to_num([np.fmin.reduce(real.values), np.fmax.reduce(real.values)])
    tolerance = np.where(real.schema.categorical, 0.5, np.maximum((high - low) / 30, 1e-9))
    rows, released = (np.nan_to_num((table.values - low) / tolerance, nan=-1e6) for table in (real, synthetic))
    return float(any_in_box(rows[:QUERIES], released).mean())


def identifiability(real: np.ndarray, synthetic: np.ndarray) -> float:
    """EIR: the share of real rows that are nearer a synthetic row than any other real row."""
    to_real = nearest(real[:QUERIES], real, 2).distance[:, 1]
    return float(np.mean(nearest(real[:QUERIES], synthetic, 1).distance[:, 0] < to_real))


def _inverse_entropy(embed: Embedding, real: Table) -> np.ndarray:
    entropies = np.array([entropy(np.unique(values, return_counts=True)[1]) for values in real.values.T])
    return np.repeat(1 / np.maximum(entropies, 0.01), embed.widths).astype(np.float32)
