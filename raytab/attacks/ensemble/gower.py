"""The Ensemble attack's distance features."""

import numpy as np

from raytab.metrics.quality.fidelity import value_range
from raytab.tables import Table
from raytab.tables.geometry.search import nearest_mixed

_MEANS_OF = (5, 10, 20, 30, 40, 50)  # numbers of neighbours
_DEEPEST_COUNT = 1000  # the count of near rows stops here
_RECOUNT_ROWS = 5000  # at a time, to bound memory


def gower_distances(candidates: Table, synthetic: Table, k: int, scale: Table | None = None) -> np.ndarray:
    """Return the Gower distances from each candidate to its `k` nearest synthetic rows.

    That distance is a mean over columns: of |difference| ÷ range for a number, and of whether the labels differ for a
    category. Ranges are those of `scale`, or else of both tables. A missing number lies one range below the least.
    """
    values = (scale or Table.concat([candidates, synthetic])).values
    low, high = value_range(values)
    categorical = candidates.schema.categorical
    span = np.where(categorical | (high == low), 1, high - low)
    origin = low * ~categorical
    queries = np.nan_to_num((candidates.values - origin) / span, nan=-1)
    rows = np.nan_to_num((synthetic.values - origin) / span, nan=-1)
    distances = nearest_mixed(queries, rows, categorical, k) / len(categorical)
    return distances[:, np.minimum(np.arange(k), len(rows) - 1)]  # with too few rows, the farthest is repeated


def gower_features(candidates: Table, synthetic: Table) -> np.ndarray:
    """Return nine features of each candidate's Gower distances to the synthetic rows.

    They are the nearest distance, its ratio to the second nearest, the means of the nearest 5 to 50, and the number of
    rows within a radius. The radius is the median of the candidates' nearest distances.
    """
    scale = Table.concat([candidates, synthetic])
    distances = gower_distances(candidates, synthetic, max(_MEANS_OF), scale)
    radius = np.median(distances[:, 0])
    counts = (distances[:, : len(synthetic)] < radius).sum(axis=1)
    # Where every neighbour found is within the radius there may be more, so those rows are searched more deeply.
    crowded = np.flatnonzero(counts == max(_MEANS_OF))
    if len(crowded):
        for part in np.array_split(crowded, 1 + len(crowded) // _RECOUNT_ROWS):
            deeper = gower_distances(candidates.take(part), synthetic, min(_DEEPEST_COUNT, len(synthetic)), scale)
            counts[part] = (deeper < radius).sum(axis=1)
    ratio = distances[:, 0] / np.maximum(distances[:, 1], 1e-12)
    means = [distances[:, :k].mean(axis=1) for k in _MEANS_OF]
    return np.column_stack([distances[:, 0], ratio, *means, counts])
