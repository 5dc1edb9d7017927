"""The neighbour searches and densities that the distance and density attacks share, so that each is done once."""

from dataclasses import dataclass

import numpy as np

from raytab.attacks.base import Attack
from raytab.attacks.evidence import Evidence
from raytab.support.caching import cached_property
from raytab.tables import Table
from raytab.tables.geometry.embedding import Embedding
from raytab.tables.geometry.search import Neighbors, count_within, log_kernel_sum, nearest

MAX_REFERENCE_ROWS = 20_000
_RIDGE = 1e-3  # one-hot, constant and collinear columns make a covariance singular


class Kde:
    """A Gaussian kernel density estimate over `rows`, with full covariance and Silverman's bandwidth."""

    def __init__(self, rows: np.ndarray) -> None:
        n, d = rows.shape
        self._mean = rows.mean(axis=0, dtype=float).astype(rows.dtype)
        # The covariance is summed in float64, a part at a time to bound memory.
        centered = (part - self._mean.astype(float) for part in np.array_split(rows, 1 + n // 10_000))
        covariance = sum(part.T @ part for part in centered) / max(n - 1, 1)
        variances, axes = np.linalg.eigh(covariance + _RIDGE * np.eye(d))
        silverman_factor = (n * (d + 2) / 4) ** (-1 / (d + 4))
        widths = np.sqrt(variances) * silverman_factor
        self._whitening = (axes / widths).astype(rows.dtype)
        self._log_norm = np.log(n) + np.log(widths).sum() + d / 2 * np.log(2 * np.pi)
        self._rows = self.whiten(rows)

    def whiten(self, points: np.ndarray) -> np.ndarray:
        """Return the points in coordinates in which the kernel is a standard normal."""
        return (points - self._mean) @ self._whitening

    def log_kernel_sum(self, points: np.ndarray) -> np.ndarray:
        """Return the log of the sum of the kernels at each point, which is its log density before normalising."""
        return log_kernel_sum(self.whiten(points), self._rows)

    def log_density(self, points: np.ndarray) -> np.ndarray:
        """Return the log density at each point."""
        return self.log_kernel_sum(points) - self._log_norm


@dataclass(eq=False)
class View:
    """The candidates and one table's rows, both embedded, with the neighbours and densities found so far."""

    candidates: np.ndarray
    rows: np.ndarray
    depth: int = 20  # the first search finds this many neighbours, so that later ones are free
    _found: Neighbors | None = None

    def nearest(self, k: int) -> Neighbors:
        """Return each candidate's `k` nearest rows, searching only if no earlier search went as deep."""
        if self._found is None or self._found.index.shape[1] < min(k, len(self.rows)):
            self._found = nearest(self.candidates, self.rows, max(k, self.depth))
        return Neighbors(self._found.distance[:, :k], self._found.index[:, :k])

    @property
    def closest(self) -> np.ndarray:
        """The distance from each candidate to its nearest row."""
        return self.nearest(1).distance[:, 0]

    def share_within(self, radius: float) -> np.ndarray:
        """Return the share of the rows that lie within `radius` of each candidate."""
        inside = self.nearest(self.depth).distance <= radius * (1 + 1e-6)
        counts = inside.sum(axis=1)
        crowded = inside[:, -1]  # every neighbour found is inside, so there may be more
        if crowded.any():
            counts[crowded] = np.maximum(counts[crowded], count_within(self.candidates[crowded], self.rows, radius))
        return counts / len(self.rows)

    @cached_property
    def kde(self) -> Kde:
        """The density estimate of the rows."""
        return Kde(self.rows)

    @cached_property
    def log_density(self) -> np.ndarray:
        """The rows' log density at each candidate."""
        return self.kde.log_density(self.candidates)


def matched_size(synthetic_rows: int) -> int:
    """Return how many reference rows to use: about as many as the synthetic ones, so that their densities compare."""
    return min(max(synthetic_rows, 100), MAX_REFERENCE_ROWS)


def matched_reference(evidence: Evidence) -> Table:
    """Return the reference, cut to about the size of the synthetic table."""
    return evidence.reference.take(slice(matched_size(len(evidence.synthetic))))


def synthetic_view(evidence: Evidence) -> View:
    """Return the view of the synthetic rows that all attacks on this target share."""
    return _view(evidence, "synthetic", evidence.synthetic, depth=200)


def reference_view(evidence: Evidence) -> View:
    """Return the view of the reference rows that all attacks on this target share."""
    return _view(evidence, "reference", matched_reference(evidence), depth=20)


def _view(evidence: Evidence, role: str, table: Table, depth: int) -> View:
    # Scaled by the candidates, which are real: wild synthetic values would flatten a column.
    embed = evidence.once_for_target("embedding", lambda: Embedding.fit(evidence.candidates))
    points = evidence.once_for_target("points", lambda: embed(evidence.candidates))
    return evidence.once_for_target(role, lambda: View(points, embed(table), depth))


class OnSynthetic(Attack):
    """An attack that uses the view of the synthetic rows. Being of one family, such attacks run in one process."""

    family = "geometry"


class OnSyntheticAndReference(OnSynthetic):
    """An attack that also uses the view of the reference rows."""

    needs = ("synthetic", "reference")
