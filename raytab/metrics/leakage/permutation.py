"""What the best of several attacks scores when nothing leaks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from raytab.metrics.leakage.roc import allowed_alarms

PERMUTATIONS = 999


@dataclass(frozen=True)
class Null:
    """The worst case under each relabelling of the rows."""

    auc: np.ndarray
    tpr: dict[float, np.ndarray]


def relabellings(is_member: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield `PERMUTATIONS` random orders of the labels, in batches of relabellings × people."""
    for size in np.diff(np.linspace(0, PERMUTATIONS, 2 + PERMUTATIONS * len(is_member) // 2**22).astype(int)):
        yield rng.permuted(np.tile(is_member, (size, 1)), axis=1)


def permuted_worst_case(
    scores: np.ndarray, is_member: np.ndarray, fprs: Sequence[float], rng: np.random.Generator
) -> Null:
    """Each permutation is applied to all attacks × rows of `scores` at once, to keep their correlation."""
    m, n = int(is_member.sum()), int((~is_member).sum())
    ranks = rankdata(scores, axis=1)
    descending = np.argsort(-scores, axis=1, kind="stable")
    # For each place in an attack's order, the place where its run of tied scores starts.
    tie_start = np.take_along_axis(rankdata(-scores, method="min", axis=1), descending, axis=1) - 1
    aucs, tprs = [], []
    for labels in relabellings(is_member, rng):
        aucs.append(((labels @ ranks.T).max(axis=1) - m * (m + 1) / 2) / (m * n))
        hits = [_hits(labels, *attack, fprs) for attack in zip(descending, tie_start, strict=True)]
        tprs.append(np.max(hits, axis=0) / m)
    return Null(np.concatenate(aucs), dict(zip(fprs, np.hstack(tprs), strict=True)))


def _hits(labels: np.ndarray, descending: np.ndarray, tie_start: np.ndarray, fprs: Sequence[float]) -> np.ndarray:
    """FPRs × labellings: the members that rank clear of the first false alarm too many."""
    n = int((~labels[0]).sum())
    allowed = np.array([allowed_alarms(fpr, n) for fpr in fprs], dtype=int)
    depth = int(1.5 * (allowed.max(initial=0) + 30) * len(descending) / n)  # nearly always deep enough
    while True:
        members = labels[:, descending[:depth]].cumsum(axis=1, dtype=np.int32)
        alarms = np.arange(1, members.shape[1] + 1, dtype=np.int32) - members
        if alarms[:, -1].min() > allowed.max(initial=0):
            break
        depth *= 2
    stops = tie_start[np.array([(alarms > limit).argmax(axis=1) for limit in allowed], dtype=int)]
    stops = stops.reshape(len(fprs), len(labels)).astype(int)
    return np.where(stops > 0, members[np.arange(len(labels)), stops - 1], 0)


def p_value(observed: float, null: np.ndarray) -> float:
    return float((1 + (null >= observed - 1e-12).sum()) / (1 + len(null)))
