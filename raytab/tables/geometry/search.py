"""Exact nearest-neighbour search, counts within a radius, and Gaussian kernel sums.

On a CPU, points with few columns are searched with a k-d tree. Otherwise the distances are computed for one chunk of
queries at a time, so the whole distance matrix is never held.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree

from raytab.support.devices import best_device, spare_bytes

_CPU_CHUNK_BYTES = 2**24
_SHORTLIST_MARGIN = 8  # rows shortlisted beyond k, because rounding can misorder near ties
TREE_COLUMNS = 12  # the most columns for which a k-d tree is used
_TREE_LABELS = 128  # and the most labels among them, since each becomes a coordinate


@dataclass(frozen=True)
class Neighbors:
    """The distances to each query's nearest rows, and those rows' positions. Both are queries × k, nearest first."""

    distance: np.ndarray
    index: np.ndarray


def nearest(queries: np.ndarray, rows: np.ndarray, k: int) -> Neighbors:
    """Return the `k` nearest `rows` to each query, or all of them if there are fewer.

    Distances are Euclidean, and that of an exact copy is exactly 0.
    """
    k = min(k, len(rows))
    # One-hot rows have one entry a column however wide they are, and trees do well on few columns.
    if best_device().type == "cpu" and np.count_nonzero(rows) <= TREE_COLUMNS * len(rows):
        return _search_tree(queries, rows, k, norm=2)
    return _search_chunks(queries, rows, k)


def nearest_mixed(queries: np.ndarray, rows: np.ndarray, categorical: np.ndarray, k: int) -> np.ndarray:
    """Return the `k` smallest distances from each query to `rows`, as queries × k.

    A distance is the sum of absolute differences between numbers, plus 1 for each differing code in the columns
    that the mask `categorical` marks.
    """
    k = min(k, len(rows))
    vocabulary = [np.unique(np.concatenate([queries[:, j], rows[:, j]])) for j in np.flatnonzero(categorical)]
    suits_a_tree = len(categorical) <= TREE_COLUMNS and sum(map(len, vocabulary)) <= _TREE_LABELS
    if best_device().type == "cpu" and suits_a_tree:
        query_points = _half_one_hot(queries, categorical, vocabulary)
        row_points = _half_one_hot(rows, categorical, vocabulary)
        return _search_tree(query_points, row_points, k, norm=1).distance
    return _search_mixed_chunks(queries, rows, categorical, k)


def count_within(queries: np.ndarray, rows: np.ndarray, radius: float) -> np.ndarray:
    """Return how many `rows` lie within Euclidean `radius` of each query."""
    # The margin keeps rows at exactly the radius, which discrete data has many of, clear of rounding.
    bound = radius**2 * (1 + 1e-4)
    counts = [chunk.le_(bound).sum(dim=1) for _, chunk in _squared_distances(queries, rows)]
    return torch.cat(counts).cpu().numpy()


def any_in_box(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return, for each query, whether any of `rows` is within 1 of it in every coordinate."""
    tree = KDTree(np.unique(rows, axis=0), balanced_tree=False)
    distance, _ = tree.query(queries, p=np.inf, distance_upper_bound=1 + 1e-9)
    return np.isfinite(distance)


def log_kernel_sum(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return log Σ exp(−‖query − row‖² / 2) for each query, where the sum is over `rows`."""
    sums = []
    for _, chunk in _squared_distances(queries, rows):
        closest = chunk.amin(dim=1, keepdim=True)
        # The floor keeps exp out of denormal numbers, which are many times slower.
        terms = torch.add(closest / 2, chunk, alpha=-0.5, out=chunk).clamp_(min=-60).exp_()
        sums.append(terms.sum(dim=1).log().double() - closest[:, 0].double() / 2)
    return torch.cat(sums).cpu().numpy()


def _half_one_hot(points: np.ndarray, categorical: np.ndarray, vocabulary: list[np.ndarray]) -> np.ndarray:
    """Replace codes by one-hot vectors of height ½, between which the L1 distance is 0 or 1."""
    parts = [points[:, ~categorical]]
    for codes, labels in zip(points[:, categorical].T, vocabulary, strict=True):
        parts.append((codes[:, None] == labels) / 2)
    return np.hstack(parts)


def _search_mixed_chunks(queries: np.ndarray, rows: np.ndarray, categorical: np.ndarray, k: int) -> np.ndarray:
    # The "0-norm" counts the coordinates that differ.
    kinds = [
        (_tensor(queries[:, columns]), _tensor(rows[:, columns]), norm)
        for columns, norm in ((~categorical, 1), (categorical, 0))
        if columns.any()
    ]
    distance = np.empty((len(queries), k))
    for part in _chunks(queries, rows):
        first, *others = (torch.cdist(x[part], y, p=norm) for x, y, norm in kinds)
        total = sum(others, first)
        distance[part] = total.topk(k, largest=False).values.cpu()
    return distance


def _search_tree(queries: np.ndarray, rows: np.ndarray, k: int, norm: int) -> Neighbors:
    tree = KDTree(rows, leafsize=32, balanced_tree=False)
    distance, index = tree.query(queries, k=range(1, k + 1), p=norm, workers=torch.get_num_threads())
    return Neighbors(distance, index)


def _search_chunks(queries: np.ndarray, rows: np.ndarray, k: int) -> Neighbors:
    """Shortlist rows by the fast but inexact `_squared_distances`, then measure the shortlist by subtraction."""
    exact = torch.tensor(rows, device=best_device())
    distance = np.empty((len(queries), k))
    index = np.empty((len(queries), k), dtype=np.int64)
    for part, chunk in _squared_distances(queries, rows):
        shortlist = chunk.topk(min(k + _SHORTLIST_MARGIN, len(rows)), largest=False, sorted=False).indices
        gaps = exact[shortlist].sub_(torch.tensor(queries[part, None], device=exact.device, dtype=exact.dtype))
        best = torch.linalg.vector_norm(gaps, dim=2).topk(k, largest=False)
        distance[part] = best.values.cpu()
        index[part] = shortlist.gather(1, best.indices).cpu()
    return Neighbors(distance, index)


def _chunks(queries: np.ndarray, rows: np.ndarray) -> list[slice]:
    size = int(np.clip(spare_bytes(best_device(), _CPU_CHUNK_BYTES) // (4 * len(rows)), 32, 1024))
    return [slice(start, start + size) for start in range(0, len(queries), size)]


def _tensor(points: np.ndarray) -> torch.Tensor:
    return torch.tensor(points, dtype=torch.float32, device=best_device())


def _squared_distances(queries: np.ndarray, rows: np.ndarray) -> Iterator[tuple[slice, torch.Tensor]]:
    """Yield slices of the queries, each with its squared distances to all rows. Each chunk overwrites the last."""
    # Centring keeps the norms small, so that less is lost when they cancel in float32.
    center = np.median(rows[:: max(len(rows) // 1000, 1)], axis=0)
    x = _tensor(queries - center)
    y = _tensor(rows - center)
    # With two more columns each, one matrix product gives −2x·y + ‖x‖² + ‖y‖².
    x = torch.column_stack([-2 * x, x.square().sum(dim=1), torch.ones_like(x[:, 0])])
    y = torch.column_stack([y, torch.ones_like(y[:, 0]), y.square().sum(dim=1)])
    parts = _chunks(queries, rows)
    buffer = x.new_empty(len(x[parts[0]]), len(y))
    for part in parts:
        yield part, torch.mm(x[part], y.T, out=buffer[: len(x[part])])
