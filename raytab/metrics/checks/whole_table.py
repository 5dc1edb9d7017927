"""Whether a release holds a whole training table, whose rows are too commonplace for the copy check to tell."""

import numpy as np
from scipy.stats import poisson

from raytab.metrics.doubts import Doubt
from raytab.tables import Table

_CHANCE = 1e-3


def copies_whole_table(train: Table, holdout: Table, synthetic: Table, fixed_size: bool) -> list[Doubt]:
    """Return a doubt if the release has each training row exactly as often as the training table has, and no other.

    With `fixed_size`, a harmless release would have as many rows too. A table whose rows come in the same
    proportions in the holdout, such as one that only lists months, says nothing about anyone.
    """
    keys, counts = np.unique(train.row_keys, return_counts=True)
    if len(train) != len(synthetic) or not np.array_equal(np.repeat(keys, counts), np.sort(synthetic.row_keys)):
        return []
    unseen_keys, unseen = np.unique(holdout.row_keys, return_counts=True)
    if np.array_equal(keys, unseen_keys) and np.array_equal(counts * len(holdout), unseen * len(train)):
        return []
    log_chance = poisson.logpmf(counts, counts).sum() - fixed_size * poisson.logpmf(len(train), len(train))
    if log_chance > np.log(_CHANCE):
        return []
    message = (
        f"The synthetic table has the {len(train):,} training rows and no others, whatever their order and keys. "
        "Synthesise it too, or leave it out."
    )
    return [Doubt(code="copies", title="a whole table is copied", message=message)]
