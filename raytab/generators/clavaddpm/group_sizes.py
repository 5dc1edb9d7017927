"""How many children a parent has, given its label.

The paper keeps the exact frequencies, and so releases the size of a rare family as it is. Here the sizes are sorted
and averaged in blocks of several parents. A common size fills whole blocks and is kept, and a rare one is blurred.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from raytab.generators.clavaddpm.clustering import FEWEST_PARENTS, UNLINKED

_MOST_BLOCKS = 200  # for one label
_REDRAWS = 30  # rounds in which the sizes are brought nearer to a total


@dataclass(frozen=True)
class GroupSizes:
    """The distribution of the number of children, for each label of one link."""

    labels: np.ndarray  # of each block
    means: np.ndarray  # of each block's sizes; within a label, they rise

    @classmethod
    def fit(cls, labels: np.ndarray, sizes: np.ndarray) -> Self:
        """Return the distribution, from each parent's label and number of children."""
        block_labels: list[int] = []
        means: list[float] = []
        for label in np.setdiff1d(labels, [UNLINKED]):
            own = np.sort(sizes[labels == label])
            count = int(np.clip(len(own) // FEWEST_PARENTS, 1, _MOST_BLOCKS))
            block_labels += [label] * count
            means += [block.mean() for block in np.array_split(own, count)]
        return cls(np.array(block_labels, dtype=np.int64), np.array(means, dtype=float))

    def draw(self, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return a number of children for each label. It lies within the real range of that label."""
        sizes = np.zeros(len(labels))
        for label in np.unique(self.labels):
            means = self.means[self.labels == label]
            own = labels == label
            positions = rng.uniform(-0.5, len(means) - 0.5, own.sum())
            sizes[own] = np.interp(positions, np.arange(len(means)), means)
        return np.floor(sizes + rng.random(len(sizes))).astype(int)  # rounding at random keeps the mean

    def toward(self, total: int, sizes: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return `sizes` with some drawn again, so that they add up to `total`, or as nearly as the labels allow."""
        sizes = sizes.copy()
        for _ in range(_REDRAWS):
            gap = total - sizes.sum()
            if not gap:
                break
            changes = self.draw(labels, rng) - sizes
            steps = np.sign(gap) * changes
            helpful = rng.permutation(np.flatnonzero((steps > 0) & (steps <= abs(gap))))
            taken = helpful[np.cumsum(steps[helpful]) <= abs(gap)]
            sizes[taken] += changes[taken]
        return sizes
