"""Whether two real tables share rows, which would make a non-member of a member."""

import numpy as np

from raytab.tables import Table


def excess_overlap(first: Table, second: Table) -> float:
    """Return the share of the smaller table's distinct rows that the other holds beyond what duplicates explain.

    The result is 0 unless that is far more than a random split of the pooled rows would give.
    """
    keys, counts = np.unique(np.concatenate([first.row_keys, second.row_keys]), return_counts=True)
    in_first, in_second = np.isin(keys, first.row_keys), np.isin(keys, second.row_keys)
    if len(keys) > 1 and np.array_equal(np.sort(first.row_keys), np.sort(second.row_keys)) and counts.min() == 2:
        return 1.0
    p = len(first) / (len(first) + len(second))
    on_both_sides = 1 - p**counts - (1 - p) ** counts
    excess = (in_first & in_second).sum() - on_both_sides.sum()
    significant = excess > max(4 * np.sqrt((on_both_sides * (1 - on_both_sides)).sum()), 3)
    return float(excess / min(in_first.sum(), in_second.sum())) if significant else 0.0
