"""Nearest-neighbour search whose time grows with the number of queries alone, at the price of some misses."""

import numpy as np
from sklearn.cluster import MiniBatchKMeans

from raytab.tables.geometry.search import TREE_COLUMNS, nearest

EXACT_ROWS = 30_000
_CLUSTER_ROWS = 2500
_PROBES = 8


def nearest_distances(queries: np.ndarray, rows: np.ndarray, k: int, exact_rows: int = EXACT_ROWS) -> np.ndarray:
    """Return the Euclidean distances from each query to its `k` nearest rows, or to all if there are fewer.

    The search is exact up to `exact_rows` rows, and wherever a tree serves. Past that, the rows are clustered, and a
    query is compared with those of its nearest clusters. An equal row is always among them.
    """
    k = min(k, len(rows))
    if len(rows) <= exact_rows or np.count_nonzero(rows) <= TREE_COLUMNS * len(rows):
        return nearest(queries, rows, k).distance
    count = max(len(rows) // _CLUSTER_ROWS, 2 * _PROBES)
    centers = MiniBatchKMeans(count, n_init=1, random_state=0).fit(rows).cluster_centers_
    cluster = nearest(rows, centers, 1).index[:, 0]
    used = np.unique(cluster)
    probed = used[nearest(queries, centers[used], _PROBES).index]
    best = np.full((len(queries), k), np.inf)
    for number in used:
        asking = np.flatnonzero((probed == number).any(axis=1))
        if len(asking):
            found = nearest(queries[asking], rows[cluster == number], k).distance
            best[asking] = np.sort(np.hstack([best[asking], found]), axis=1)[:, :k]
    return best
