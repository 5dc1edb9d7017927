"""How well each attack did, with bounds that hold for all attacks together."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from raytab.metrics.leakage.people import PersonScores
from raytab.metrics.leakage.roc import Interval, Roc
from raytab.support.settings import Record

FPRS = (0.0, 0.001, 0.01, 0.1)
ERROR_RATE = 0.05  # of all the bounds on one measure together, and for the worst case's p-value
# Cross-fitting can double a variance. At this tail, a bound that is √2 too narrow still fails only 2.5% of the time.
_CROSS_FITTED_TAIL = 0.0028


class Success(Record):
    """An AUC and TPRs with their bounds. TPRs are keyed by FPR, as in "0.01"."""

    auc: float
    auc_ci: Interval
    tpr_at_fpr: dict[str, float]
    tpr_ci: dict[str, Interval]


def fpr_key(fpr: float) -> str:
    return f"{fpr:g}"


def fpr_levels(extra: Iterable[float] = ()) -> dict[str, float]:
    """Return the usual FPRs and `extra`, in ascending order and by key."""
    return {fpr_key(fpr): fpr for fpr in sorted({*FPRS, *extra})}


def bonferroni_tail(tests: int) -> float:
    """Return how often each end of an interval may fail, when so many intervals must hold together."""
    return ERROR_RATE / (2 * tests)


def success_of(roc: Roc, levels: Mapping[str, float], tail: float) -> Success:
    """Measure one set of scores. Each end of each interval fails with probability `tail`."""
    return Success(
        auc=roc.auc,
        auc_ci=roc.auc_interval(tail),
        tpr_at_fpr={key: roc.tpr(fpr) for key, fpr in levels.items()},
        tpr_ci={key: roc.tpr_interval(fpr, tail) for key, fpr in levels.items()},
    )


def highest(successes: Iterable[Success]) -> Success:
    """Return the worst case: the greatest of each figure, and of each of its bounds."""
    each = list(successes)
    keys = each[0].tpr_at_fpr
    return Success(
        auc=max(success.auc for success in each),
        auc_ci=_highest_interval([success.auc_ci for success in each]),
        tpr_at_fpr={key: max(success.tpr_at_fpr[key] for success in each) for key in keys},
        tpr_ci={key: _highest_interval([success.tpr_ci[key] for success in each]) for key in keys},
    )


def measure_attacks(scores: PersonScores, levels: Mapping[str, float], subgroups: int = 1) -> dict[str, Success]:
    """Measure each attack. The bounds hold for all attacks, and for `subgroups` such measurements, together."""
    tail = bonferroni_tail(scores.variants * subgroups)
    each = {name: _best_variant(variants, scores.is_member, levels, tail) for name, variants in scores.forward.items()}
    for name, variants in scores.fully_trained.items():
        trained = _best_variant(variants, scores.is_member, levels, min(tail, _CROSS_FITTED_TAIL))
        each[name] = _with_upper_bounds(each[name], highest([each[name], trained]))
    return each


def measure_opposites(scores: PersonScores, levels: Mapping[str, float]) -> dict[str, Success]:
    """Measure each attack's opposite, which takes a low score for a sign of membership.

    Only the highest of the upper bounds is used. It holds whenever that of the one truly strongest opposite does,
    so it needs no correction for their number (an intersection-union test). The lower bounds do need one.
    """
    opposites = {}
    for name, variants in scores.opposite.items():
        corrected = _best_variant(variants, scores.is_member, levels, bonferroni_tail(scores.variants))
        alone = _best_variant(variants, scores.is_member, levels, bonferroni_tail(1))
        opposites[name] = _with_upper_bounds(corrected, alone)
    return opposites


def _best_variant(variants: np.ndarray, is_member: np.ndarray, levels: Mapping[str, float], tail: float) -> Success:
    return highest(success_of(Roc.of(scores, is_member), levels, tail) for scores in variants)


def _with_upper_bounds(success: Success, other: Success) -> Success:
    """Return `success` with the upper bounds of `other`."""
    return Success(
        auc=success.auc,
        auc_ci=(success.auc_ci[0], other.auc_ci[1]),
        tpr_at_fpr=success.tpr_at_fpr,
        tpr_ci={key: (low, other.tpr_ci[key][1]) for key, (low, _) in success.tpr_ci.items()},
    )


def _highest_interval(intervals: Sequence[Interval]) -> Interval:
    return max(low for low, _ in intervals), max(high for _, high in intervals)
