"""How far the attacker's rows are from the target's (Shafieinejad et al., 2026, Tables 1 and 2)."""

import numpy as np
from scipy.stats import ks_2samp

from raytab.metrics.leakage.permutation import p_value
from raytab.metrics.quality.fidelity import correlation_difference, mutual_information_difference
from raytab.support.seeds import derive_rng
from raytab.support.settings import Record
from raytab.tables import Table

_PERMUTATIONS = 1000
_ALPHA = 0.05  # the level at which a column's marginals count as different


class Divergence(Record):
    """Three measures of how the attacker's rows differ from the target's. Lower means more alike."""

    correlation_difference: float
    mutual_information_difference: float  # among categorical columns
    differing_columns: float  # the share whose marginals differ significantly


def measure_divergence(target: Table, attacker: Table, seed: int) -> Divergence:
    """Compare equally many of the first rows of each table. The tables must be in random order."""
    equal = slice(min(len(target), len(attacker)))
    target = target.take(equal)
    attacker = attacker.take(equal)
    categorical = target.schema.categorical
    rng = derive_rng(seed, "divergence")
    p_values = []
    for is_category, a, b in zip(categorical, target.values.T, attacker.values.T, strict=True):
        if is_category:
            p_values.append(_total_variation_p_value(a.astype(int), b.astype(int), rng))
        else:  # missing numbers sort first
            p_values.append(ks_2samp(*np.nan_to_num([a, b], nan=-np.inf), method="asymp").pvalue)
    return Divergence(
        correlation_difference=correlation_difference(target, attacker),
        mutual_information_difference=mutual_information_difference(
            target.values[:, categorical], attacker.values[:, categorical]
        ),
        differing_columns=np.mean(np.array(p_values) < _ALPHA),
    )


def _total_variation_p_value(a: np.ndarray, b: np.ndarray, rng: np.random.Generator) -> float:
    """Return the p-value of a permutation test on the total variation between two equal samples of codes.

    Permuting the pooled rows is the same as drawing one side's counts from a hypergeometric distribution.
    """
    pooled = np.bincount(np.concatenate([a, b]))
    permuted = rng.multivariate_hypergeometric(pooled, len(a), _PERMUTATIONS)
    observed = np.bincount(a, minlength=len(pooled))
    return p_value(np.abs(2 * observed - pooled).sum(), np.abs(2 * permuted - pooled).sum(axis=1))
