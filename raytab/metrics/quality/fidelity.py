"""How closely a synthetic table resembles the real one. Definitions follow SDMetrics and SynthEval."""

import warnings
from collections.abc import Iterable
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp

from raytab.tables import Table
from raytab.tables.geometry.embedding import Embedding
from raytab.tables.geometry.search import nearest

_QUANTILES = np.linspace(0, 1, 30)  # at which α-precision and β-recall are evaluated


def column_distances(real: Table, synthetic: Table) -> np.ndarray:
    """Return a distance for each column: the KS statistic of numbers, or the total variation of categories."""
    distances = []
    for column, a, b in zip(real.schema.features, real.values.T, synthetic.values.T, strict=True):
        if column.categorical:
            distances.append(total_variation(a.astype(int), b.astype(int)))
        else:
            distances.append(ks_statistic(a[~np.isnan(a)], b[~np.isnan(b)]))
    return np.array(distances)


def ks_statistic(a: np.ndarray, b: np.ndarray) -> float:
    """Return the greatest gap between two samples' distribution functions."""
    if not (len(a) and len(b)):  # two empty columns agree, and one empty column is as far off as can be
        return float(len(a) + len(b) > 0)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # about the unused p-value
        return float(ks_2samp(a, b, method="asymp").statistic)


def total_variation(a: np.ndarray, b: np.ndarray) -> float:
    """Return the total variation distance between two samples of codes."""
    codes = pd.factorize(np.concatenate([a, b]))[0]
    weights = np.concatenate([np.full(len(a), 1 / len(a)), np.full(len(b), -1 / len(b))])
    return float(np.abs(np.bincount(codes, weights)).sum() / 2)


def _correlations(table: Table) -> np.ndarray:
    """Return the matrix of Pearson's correlations, with NaN for a constant column."""
    return pd.DataFrame(table.values).corr().to_numpy()


def pair_trend_similarity(
    real: Table, synthetic: Table, pairs: Iterable[tuple[int, int]] | None = None
) -> float | None:
    """Return how alike the tables are in pairs of columns, from 0 to 1, or None if no pair can be compared.

    Two numeric columns are compared by their correlation, and any other pair by its contingency table. `pairs` has
    the positions of the columns to compare; by default, every pair is.
    """
    categorical = real.schema.categorical
    correlation_similarity = 1 - np.abs(_correlations(real) - _correlations(synthetic)) / 2
    real_bins = _binned(real)
    synthetic_bins = _binned(synthetic)
    scores = []
    for i, j in pairs or combinations(range(len(categorical)), 2):
        if categorical[i] or categorical[j]:
            real_pairs = real_bins[i] * 2**32 + real_bins[j]  # one code for each pair of codes
            synthetic_pairs = synthetic_bins[i] * 2**32 + synthetic_bins[j]
            scores.append(1 - total_variation(real_pairs, synthetic_pairs))
        else:
            scores.append(correlation_similarity[i, j])
    return float(np.nanmean(scores)) if not np.isnan(scores).all() else None


def value_range(values: np.ndarray) -> np.ndarray:
    """Return the least and the greatest along the first axis, ignoring NaN. Both are 0 where all are NaN."""
    return np.nan_to_num([np.fmin.reduce(values), np.fmax.reduce(values)])


def bin_edges(values: np.ndarray, count: int) -> np.ndarray:
    """Return the edges of `count` bins of equal width over `values`.

    Unlike numpy's, they exist for a column that varies only by rounding.
    """
    low, high = value_range(values)
    margin = 0.5 if np.isclose(low, high, rtol=1e-12, atol=0) else 0
    return np.linspace(low - margin, high + margin, count + 1)


def _binned(table: Table) -> list[np.ndarray]:
    """Return each column as codes. As in SDMetrics, numbers go into ten equal bins over the table's own range."""
    return [
        values.astype(np.int64) if column.categorical else np.digitize(values, bin_edges(values, 10))
        for column, values in zip(table.schema.features, table.values.T, strict=True)
    ]


def correlation_difference(real: Table, synthetic: Table) -> float:
    """Return the Frobenius norm of the difference between the numeric columns' correlation matrices."""
    numeric = np.ix_(~real.schema.categorical, ~real.schema.categorical)
    difference = np.nan_to_num(_correlations(real)[numeric]) - np.nan_to_num(_correlations(synthetic)[numeric])
    return float(np.sqrt(2 * np.square(np.triu(difference, 1)).sum()))


def mutual_information_difference(real: np.ndarray, synthetic: np.ndarray) -> float:
    """Return the Frobenius norm of the difference between the matrices of normalised mutual information.

    As in SynthEval, each distinct number counts as a label.
    """
    return float(np.sqrt(2 * np.square(_mutual_information(real) - _mutual_information(synthetic)).sum()))


def _mutual_information(values: np.ndarray) -> np.ndarray:
    """Return the normalised mutual information of each pair of columns."""
    codes = [pd.factorize(column, use_na_sentinel=False)[0] for column in values.T]
    entropies = [_entropy(column) for column in codes]
    by_pair = []
    for i, j in combinations(range(len(codes)), 2):
        separate = entropies[i] + entropies[j]
        joint = _entropy(codes[i] * len(values) + codes[j])
        by_pair.append(2 - 2 * joint / separate if separate else 1)
    return np.array(by_pair)


def _entropy(codes: np.ndarray) -> float:
    shares = np.bincount(pd.factorize(codes)[0]) / len(codes)
    return float(-shares @ np.log(shares))


def alpha_precision_beta_recall(real: Table, synthetic: Table) -> tuple[float, float]:
    """Return α-precision and β-recall (Alaa et al., 2022), each 1 at best. The tables should be of one size.

    α-precision measures fidelity: whether synthetic rows lie as far from the centre as real rows do. β-recall measures
    diversity: whether each real row has a synthetic row as near as its nearest real one.
    """
    embed = Embedding.fit(real, "range")
    real_points = embed(real)
    synthetic_points = embed(synthetic)

    centre = real_points.mean(axis=0)
    real_radii = np.linalg.norm(real_points - centre, axis=1)
    synthetic_radii = np.linalg.norm(synthetic_points - centre, axis=1)
    precision = (synthetic_radii[:, None] <= np.quantile(real_radii, _QUANTILES)).mean(axis=0)

    match = nearest(real_points, synthetic_points, 1)
    covered = match.distance[:, 0] <= nearest(real_points, real_points, 2).distance[:, -1]
    match_radii = np.linalg.norm(synthetic_points[match.index[:, 0]] - synthetic_points.mean(axis=0), axis=1)
    recall = (covered[:, None] & (match_radii[:, None] <= np.quantile(match_radii, _QUANTILES))).mean(axis=0)
    return _closeness_to_diagonal(precision), _closeness_to_diagonal(recall)


def _closeness_to_diagonal(curve: np.ndarray) -> float:
    return float(1 - np.abs(_QUANTILES - curve).sum() / _QUANTILES.sum())
