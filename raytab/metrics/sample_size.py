"""How many people an audit needs before a release that leaks nothing is likely to pass."""

import bisect
import math
from collections.abc import Callable

from scipy import special, stats

from raytab.metrics.leakage.success import ERROR_RATE, bonferroni_tail
from raytab.metrics.risks.rates import LEAST_MISS_RATE
from raytab.metrics.verdict import AUC, RISK, Budget

_UNLUCKY = 0.1  # the share of harmless releases whose upper bound may lie beyond the margin
_RISK_ATTEMPTS = 10  # about so many of the risks' attempts have bounds as wide as the widest


def harmless_margin(measure: str, guessing: float, members: int, non_members: int, variants: int) -> float:
    """Return how far above `guessing` the upper bound of a harmless release lies, at most, nine times in ten.

    The bound is the luckiest of `variants` scores, plus its margin of error. Those scores are taken to be
    independent, which errs towards more people.
    """
    noise = math.sqrt(1 / members + 1 / non_members)
    if measure == RISK:  # the widest bound is that of an attacker who misses just the least that counts
        deviations = -special.ndtri(_UNLUCKY / _RISK_ATTEMPTS) - special.ndtri(ERROR_RATE / 2)
        return deviations * noise * math.sqrt((1 - LEAST_MISS_RATE) / LEAST_MISS_RATE)
    tail = bonferroni_tail(variants)
    if measure == AUC:
        return -(special.ndtri(_UNLUCKY / variants) + special.ndtri(tail)) * noise / math.sqrt(12)
    # As in `Roc.tpr_interval`. With no leak, the members above a non-member of a given rank are beta-binomial.
    alarms = min(int(stats.binom.isf(tail / 2, non_members, guessing)), non_members - 1)
    hits = stats.betabinom(members, alarms + 1, non_members - alarms).pmf(range(members + 1)).cumsum()
    lucky = int(hits.searchsorted(1 - _UNLUCKY / variants))
    high = special.betaincinv(lucky + 1, members - lucky, 1 - tail / 2) if lucky < members else 1
    return float(high - guessing)


def harmless_bounds(budget: Budget, members: int, non_members: int, variants: int) -> dict[str, float]:
    """Return, for each measure that `budget` limits, the upper bound that a harmless release is likely to be within."""
    bounds = {}
    for measure in budget.limits:
        guessing = 0.5 if measure == AUC else 0 if measure == RISK else budget.fprs[0]
        bounds[measure] = guessing + harmless_margin(measure, guessing, members, non_members, variants)
    return bounds


def fewest(enough: Callable[[int], bool], least: int, most: int) -> int | None:
    """Return the smallest count from `least` to `most` that is enough, or None if even `most` is not."""
    if most < least or not enough(most):
        return None
    return least + bisect.bisect_left(range(least, most), True, key=enough)
