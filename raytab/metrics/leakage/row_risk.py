"""How far each row stands out, over all attacks."""

from collections.abc import Iterable

import numpy as np

from raytab.metrics.leakage.roc import Roc


def row_risk(attacks: Iterable[np.ndarray], is_member: np.ndarray) -> np.ndarray:
    """Return, for each row, the share of non-members that stand out less, under the attack that exposes each most.

    Comparing like with like cancels the luck of many attacks: with no leak, risk is uniform on [0, 1].
    Attacks count in proportion to their TPR at 1% FPR, or the weak ones would drown the strong.
    """
    non_members = int((~is_member).sum())
    alarms = []
    for scores in attacks:
        roc = Roc.of(scores, is_member)
        others_as_high = non_members - np.searchsorted(roc.non_members, scores) - ~is_member
        alarms.append((others_as_high + 1) / (roc.tpr(0.01) + 0.01))
    standing = -np.min(alarms, axis=0) - 1e-6 * np.log(alarms).mean(axis=0)  # the mean breaks ties
    return np.searchsorted(np.sort(standing[~is_member]), standing) / non_members
