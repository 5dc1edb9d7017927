"""The one nearest-neighbour search, and the Gaussian kernel sums that share its chunks.

Nothing here holds a whole distance matrix.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree

from raytab.support.devices import best_device, spare_bytes

_CPU_CHUNK_BYTES = 2**24
_SPARE = 8
TREE_COLUMNS = 12
_TREE_LABELS = 128


@dataclass(frozen=True)
class Neighbors:
    distance: np.ndarray  # queries × k, nearest first
    index: np.ndarray


def nearest(queries: np.ndarray, rows: np.ndarray, k: int) -> Neighbors:
    """The `k` nearest `rows` to each query, or all of them if there are fewer. A copy is at exactly 0."""
    k = min(k, len(rows))
    # One-hot rows have one entry a column however wide they are, and trees do well on few columns.
    if best_device().type == "cpu" and np.count_nonzero(rows) <= TREE_COLUMNS * len(rows):
        return _search_tree(queries, rows, k, norm=2)
    return _search_chunks(queries, rows, k)


def nearest_mixed(queries: np.ndarray, rows: np.ndarray, categorical: np.ndarray, k: int) -> np.ndarray:
    """The `k` least distances, as the sum of |difference| over numbers plus the count of differing codes."""
    k = min(k, len(rows))
    vocabulary = [np.unique(np.concatenate([queries[:, j], rows[:, j]])) for j in np.flatnonzero(categorical)]
    if best_device().type == "cpu" and len(categorical) <= TREE_COLUMNS and sum(map(len, vocabulary)) <= _TREE_LABELS:

        def one_hot(points: np.ndarray) -> np.ndarray:
            codes = zip(points[:, categorical].T, vocabulary, strict=True)
            return np.hstack([points[:, ~categorical], *((column[:, None] == labels) / 2 for column, labels in codes)])

        return _search_tree(one_hot(queries), one_hot(rows), k, norm=1).distance
    kinds = [
        (_tensor(queries[:, columns]), _tensor(rows[:, columns]), norm)
        for columns, norm in ((~categorical, 1), (categorical, 0))
        if columns.any()
    ]
    distance = np.empty((len(queries), k))
    for part in _chunks(queries, rows):
        chunk, *other = (torch.cdist(x[part], y, p=norm) for x, y, norm in kinds)
        distance[part] = sum(other, chunk).topk(k, largest=False).values.cpu()
    return distance


def count_within(queries: np.ndarray, rows: np.ndarray, radius: float) -> np.ndarray:
    """How many `rows` lie within Euclidean `radius` of each query."""
    # The margin keeps rows at exactly the radius, which discrete data has many of, clear of rounding.
    bound = radius**2 * (1 + 1e-4)
    counts = [chunk.le_(bound).sum(dim=1) for _, chunk in _squared_distances(queries, rows)]
    return torch.cat(counts).cpu().numpy()


def any_in_box(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Whether any of `rows` is within 1 of each query in every coordinate."""
    tree = KDTree(np.unique(rows, axis=0), balanced_tree=False)
    return np.isfinite(tree.query(queries, p=np.inf, distance_upper_bound=1 + 1e-9)[0])


def log_kernel_sum(queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """log Σ exp(−‖query − row‖² / 2) for each query."""
    sums = []
    for _, chunk in _squared_distances(queries, rows):
        closest = chunk.amin(dim=1, keepdim=True)
        # The floor keeps exp out of denormal numbers, which are many times slower.
        terms = torch.add(closest / 2, chunk, alpha=-0.5, out=chunk).clamp_(min=-60).exp_()
        sums.append(terms.sum(dim=1).log().double() - closest[:, 0].double() / 2)
    return torch.cat(sums).cpu().numpy()


def _search_tree(queries: np.ndarray, rows: np.ndarray, k: int, norm: int) -> Neighbors:
    tree = KDTree(rows, leafsize=32, balanced_tree=False)
    distance, index = tree.query(queries, k=range(1, k + 1), p=norm, workers=torch.get_num_threads())
    return Neighbors(distance, index)


def _search_chunks(queries: np.ndarray, rows: np.ndarray, k: int) -> Neighbors:
    """Fast float32 distances pick a shortlist, whose distances are then taken directly."""
    exact = torch.tensor(rows, device=best_device())
    distance, index = np.empty((len(queries), k)), np.empty((len(queries), k), dtype=np.int64)
    for part, chunk in _squared_distances(queries, rows):
        shortlist = chunk.topk(min(k + _SPARE, len(rows)), largest=False, sorted=False).indices
        gaps = exact[shortlist].sub_(torch.tensor(queries[part, None], device=exact.device, dtype=exact.dtype))
        best = torch.linalg.vector_norm(gaps, dim=2).topk(k, largest=False)
        distance[part], index[part] = best.values.cpu(), shortlist.gather(1, best.indices).cpu()
    return Neighbors(distance, index)


def _chunks(queries: np.ndarray, rows: np.ndarray) -> list[slice]:
    size = int(np.clip(spare_bytes(best_device(), _CPU_CHUNK_BYTES) // (4 * len(rows)), 32, 1024))
    return [slice(start, start + size) for start in range(0, len(queries), size)]


def _tensor(points: np.ndarray) -> torch.Tensor:
    return torch.tensor(points, dtype=torch.float32, device=best_device())


def _squared_distances(queries: np.ndarray, rows: np.ndarray) -> Iterator[tuple[slice, torch.Tensor]]:
    """Chunks of the matrix, each as one product. The next chunk overwrites the last."""
    center = np.median(rows[:: max(len(rows) // 1000, 1)], axis=0)
    x, y = _tensor(queries - center), _tensor(rows - center)
    x = torch.column_stack([-2 * x, x.square().sum(dim=1), torch.ones_like(x[:, 0])])
    y = torch.column_stack([y, torch.ones_like(y[:, 0]), y.square().sum(dim=1)])
    parts = _chunks(queries, rows)
    buffer = x.new_empty(len(x[parts[0]]), len(y))
    for part in parts:
        yield part, torch.mm(x[part], y.T, out=buffer[: len(x[part])])
