"""How closely a synthetic table resembles the real one. Definitions follow SDMetrics and SynthEval."""

import warnings
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

from raytab.tables import Table
from raytab.tables.geometry.embedding import Embedding
from raytab.tables.geometry.search import nearest

_LEVELS = np.linspace(0, 1, 30)


def column_distances(real: Table, synthetic: Table) -> np.ndarray:
    """For each column: the KS statistic of numbers, or the total variation distance of categories."""
    distances = []
    for column, a, b in zip(real.schema.features, real.values.T, synthetic.values.T, strict=True):
        if column.categorical:
            distances.append(total_variation(a.astype(int), b.astype(int)))
        else:
            a, b = a[~np.isnan(a)], b[~np.isnan(b)]
            distances.append(_ks(a, b) if len(a) and len(b) else float(len(a) + len(b) > 0))
    return np.array(distances)


def _ks(a: np.ndarray, b: np.ndarray) -> float:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # about the unused p-value
        return float(ks_2samp(a, b, method="asymp").statistic)


def total_variation(a: np.ndarray, b: np.ndarray) -> float:
    codes = pd.factorize(np.concatenate([a, b]))[0]
    weights = np.concatenate([np.full(len(a), 1 / len(a)), np.full(len(b), -1 / len(b))])
    return float(np.abs(np.bincount(codes, weights)).sum() / 2)


def _correlations(table: Table) -> np.ndarray:
    """NaN for a constant column."""
    return pd.DataFrame(table.values).corr().to_numpy()


def pair_trend_similarity(real: Table, synthetic: Table) -> float | None:
    """The mean over column pairs: of correlations for two numbers, else of contingency tables."""
    categorical = real.schema.categorical
    correlation = 1 - np.abs(_correlations(real) - _correlations(synthetic)) / 2
    bins = [_binned(table) for table in (real, synthetic)]
    scores = [
        1 - total_variation(*(codes[i] * 2**32 + codes[j] for codes in bins))
        if categorical[i] or categorical[j]
        else correlation[i, j]
        for i, j in combinations(range(len(categorical)), 2)
    ]
    return float(np.nanmean(scores)) if not np.isnan(scores).all() else None


def bin_edges(values: np.ndarray, count: int) -> np.ndarray:
    """Of equal width. Unlike numpy's, they exist for a column that varies only by rounding."""
    low, high = np.nan_to_num([np.fmin.reduce(values), np.fmax.reduce(values)])
    margin = 0.5 if np.isclose(low, high, rtol=1e-12, atol=0) else 0
    return np.linspace(low - margin, high + margin, count + 1)


def _binned(table: Table) -> list[np.ndarray]:
    """As in SDMetrics, each table's numbers go into ten equal bins over its own range."""
    return [
        values.astype(np.int64) if column.categorical else np.digitize(values, bin_edges(values, 10))
        for column, values in zip(table.schema.features, table.values.T, strict=True)
    ]


def correlation_difference(real: Table, synthetic: Table) -> float:
    """The Frobenius norm of the difference between the numeric columns' correlation matrices."""
    numeric = np.ix_(~real.schema.categorical, ~real.schema.categorical)
    difference = np.nan_to_num(_correlations(real)[numeric]) - np.nan_to_num(_correlations(synthetic)[numeric])
    return float(np.sqrt(2 * np.square(np.triu(difference, 1)).sum()))


def mutual_information_difference(real: np.ndarray, synthetic: np.ndarray) -> float:
    """The same for normalised mutual information. As in SynthEval, each distinct number is a label."""
    return float(np.sqrt(2 * np.square(_mutual_information(real) - _mutual_information(synthetic)).sum()))


def _mutual_information(values: np.ndarray) -> np.ndarray:
    def information(codes: np.ndarray) -> float:
        shares = np.bincount(pd.factorize(codes)[0]) / len(codes)
        return float(-shares @ np.log(shares))

    codes = [pd.factorize(column, use_na_sentinel=False)[0] for column in values.T]
    alone = [information(column) for column in codes]
    return np.array(
        [
            2 - 2 * information(codes[i] * len(values) + codes[j]) / total if (total := alone[i] + alone[j]) else 1
            for i, j in combinations(range(len(codes)), 2)
        ]
    )


def alpha_precision_beta_recall(real: Table, synthetic: Table) -> tuple[float, float]:
    """Fidelity and diversity (Alaa et al., 2022). The tables should be of one size."""
    embed = Embedding.fit(real, "range")
    x, s = embed(real), embed(synthetic)
    real_radii, synthetic_radii = (np.linalg.norm(rows - x.mean(axis=0), axis=1) for rows in (x, s))
    precision = (synthetic_radii[:, None] <= np.quantile(real_radii, _LEVELS)).mean(axis=0)
    match = nearest(x, s, 1)
    covered = match.distance[:, 0] <= nearest(x, x, 2).distance[:, -1]
    match_radii = np.linalg.norm(s[match.index[:, 0]] - s.mean(axis=0), axis=1)
    recall = (covered[:, None] & (match_radii[:, None] <= np.quantile(match_radii, _LEVELS))).mean(axis=0)
    alpha, beta = (float(1 - np.abs(_LEVELS - curve).sum() / _LEVELS.sum()) for curve in (precision, recall))
    return alpha, beta
