"""Pairing the rows of two versions of a table, each of which was sampled for a different parent table.

The paper gives each row in turn the nearest unused row, which leaves the last rows with whatever remains. Here both
versions are halved along the same coordinate until the parts are small, and each part is paired at the least cost.
"""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

_MOST_SOLVED_ROWS = 512  # an exact pairing takes time in proportion to the cube of this


def match(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return, for each of `points`, the position of a nearby one of `others`, none of which is used twice.

    There must be at least as many `others` as `points`. Both should be in random order, which breaks ties.
    """
    if not points.size:
        return np.arange(len(points))
    if len(points) <= _MOST_SOLVED_ROWS:
        return linear_sum_assignment(cdist(points, others, "sqeuclidean"))[1]
    widest = points.var(axis=0).argmax()
    partners = np.empty(len(points), dtype=int)
    for own, other in zip(_halves(points[:, widest]), _halves(others[:, widest]), strict=True):
        partners[own] = other[match(points[own], others[other])]
    return partners


def _halves(values: np.ndarray) -> list[np.ndarray]:
    """Return the positions of the lower and of the upper half of `values`, each in its original order."""
    return [np.sort(half) for half in np.array_split(np.argsort(values, kind="stable"), 2)]
