"""One table as seen from the candidates: the neighbours and densities that model-free attacks share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from raytab.attacks.base import Attack
from raytab.attacks.evidence import Evidence
from raytab.tables import Table
from raytab.tables.geometry.embedding import Embedding
from raytab.tables.geometry.search import Neighbors, count_within, log_kernel_sum, nearest

MAX_REFERENCE_ROWS = 20_000
_RIDGE = 1e-3  # one-hot, constant and collinear columns make a covariance singular


class Kde:
    """A Gaussian kernel density with full covariance and Silverman's bandwidth, in log space."""

    def __init__(self, rows: np.ndarray) -> None:
        n, d = rows.shape
        self._mean = rows.mean(axis=0, dtype=float).astype(rows.dtype)
        centered = (part - self._mean.astype(float) for part in np.array_split(rows, 1 + n // 10_000))
        covariance = sum(part.T @ part for part in centered) / max(n - 1, 1)
        variances, axes = np.linalg.eigh(covariance + _RIDGE * np.eye(d))
        widths = np.sqrt(variances) * (n * (d + 2) / 4) ** (-1 / (d + 4))
        self._whitening = (axes / widths).astype(rows.dtype)
        self._log_norm = np.log(n) + np.log(widths).sum() + d / 2 * np.log(2 * np.pi)
        self._rows = self.whiten(rows)

    def whiten(self, points: np.ndarray) -> np.ndarray:
        """Coordinates in which the kernel is a standard normal."""
        return (points - self._mean) @ self._whitening

    def log_kernel_sum(self, points: np.ndarray) -> np.ndarray:
        return log_kernel_sum(self.whiten(points), self._rows)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return self.log_kernel_sum(points) - self._log_norm


@dataclass(eq=False)
class View:
    candidates: np.ndarray
    rows: np.ndarray
    depth: int = 20  # the first search goes this deep, so that later ones are free
    _found: Neighbors | None = None

    def nearest(self, k: int) -> Neighbors:
        if self._found is None or self._found.index.shape[1] < min(k, len(self.rows)):
            self._found = nearest(self.candidates, self.rows, max(k, self.depth))
        return Neighbors(self._found.distance[:, :k], self._found.index[:, :k])

    @property
    def closest(self) -> np.ndarray:
        return self.nearest(1).distance[:, 0]

    def share_within(self, radius: float) -> np.ndarray:
        inside = self.nearest(self.depth).distance <= radius * (1 + 1e-6)
        counts = inside.sum(axis=1)
        if (crowded := inside[:, -1]).any():
            counts[crowded] = np.maximum(counts[crowded], count_within(self.candidates[crowded], self.rows, radius))
        return counts / len(self.rows)

    @cached_property
    def kde(self) -> Kde:
        return Kde(self.rows)

    @cached_property
    def log_density(self) -> np.ndarray:
        return self.kde.log_density(self.candidates)


def matched_size(synthetic_rows: int) -> int:
    """About as many reference rows as there are synthetic ones, so that the two densities compare."""
    return min(max(synthetic_rows, 100), MAX_REFERENCE_ROWS)


def matched_reference(evidence: Evidence) -> Table:
    return evidence.reference.take(slice(matched_size(len(evidence.synthetic))))


def synthetic_view(evidence: Evidence) -> View:
    return _view(evidence, "synthetic", evidence.synthetic, depth=200)


def reference_view(evidence: Evidence) -> View:
    return _view(evidence, "reference", matched_reference(evidence), depth=20)


def _view(evidence: Evidence, role: str, table: Table, depth: int) -> View:
    # Scaled by the candidates, which are real: wild synthetic values would flatten a column.
    embed = evidence.once_for_target("embedding", lambda: Embedding.fit(evidence.candidates))
    points = evidence.once_for_target("points", lambda: embed(evidence.candidates))
    return evidence.once_for_target(role, lambda: View(points, embed(table), depth))


class OnSynthetic(Attack):
    family = "geometry"


class OnSyntheticAndReference(OnSynthetic):
    needs = ("synthetic", "reference")
