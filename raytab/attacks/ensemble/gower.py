"""The Ensemble attack's distance features."""

import numpy as np

from raytab.tables import Table
from raytab.tables.geometry.search import nearest_mixed

_MEANS_OF = (5, 10, 20, 30, 40, 50)
_DEEPEST_COUNT = 1000


def gower_distances(candidates: Table, synthetic: Table, k: int, scale: Table | None = None) -> np.ndarray:
    """To the k nearest: the mean over columns of |difference| ÷ range, or of whether a category differs.

    Ranges are those of `scale`, or else of both tables. A missing number lies one range below the least.
    """
    values = (scale or Table.concat([candidates, synthetic])).values
    low, high = np.nan_to_num([np.fmin.reduce(values), np.fmax.reduce(values)])
    categorical = candidates.schema.categorical
    span = np.where(categorical | (high == low), 1, high - low)
    queries, rows = (np.nan_to_num((t.values - low * ~categorical) / span, nan=-1) for t in (candidates, synthetic))
    distances = nearest_mixed(queries, rows, categorical, k) / len(categorical)
    return distances[:, np.minimum(np.arange(k), len(rows) - 1)]


def gower_features(candidates: Table, synthetic: Table) -> np.ndarray:
    """Nearest; nearest ÷ second; the means of the nearest 5 to 50; the count within the median nearest."""
    scale = Table.concat([candidates, synthetic])
    distances = gower_distances(candidates, synthetic, max(_MEANS_OF), scale)
    radius = np.median(distances[:, 0])
    counts = (distances[:, : len(synthetic)] < radius).sum(axis=1)
    crowded = np.flatnonzero(counts == max(_MEANS_OF))
    for part in np.array_split(crowded, 1 + len(crowded) // 5000) if len(crowded) else ():
        deeper = gower_distances(candidates.take(part), synthetic, min(_DEEPEST_COUNT, len(synthetic)), scale)
        counts[part] = (deeper < radius).sum(axis=1)
    ratio = distances[:, 0] / np.maximum(distances[:, 1], 1e-12)
    return np.column_stack([distances[:, 0], ratio, *(distances[:, :k].mean(axis=1) for k in _MEANS_OF), counts])
