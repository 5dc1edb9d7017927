"""Which columns a leak goes through."""

from collections.abc import Mapping

import numpy as np

from raytab.metrics.doubts import SIGNIFICANCE
from raytab.metrics.leakage.exposure import detects_leak
from raytab.metrics.leakage.roc import Roc
from raytab.support.settings import Record


class LeakingSubset(Record):
    """Columns that give members away together, and the AUC of a score that uses them alone."""

    columns: tuple[str, ...]
    auc: float


def leaking_subsets(scores: Mapping[tuple[str, ...], np.ndarray], is_member: np.ndarray) -> list[LeakingSubset]:
    """Return the subsets of columns whose variants × people of scores find members, strongest first."""
    tests = sum(map(len, scores.values()))
    found = [
        LeakingSubset(columns=columns, auc=max(Roc.of(variant, is_member).auc for variant in variants))
        for columns, variants in scores.items()
        if detects_leak(variants, is_member, tests, SIGNIFICANCE / tests)
    ]
    named: set[str] = set()
    subsets = []
    for subset in sorted(found, key=lambda subset: -subset.auc):
        if not named.issuperset(subset.columns):
            subsets.append(subset)
            named.update(subset.columns)
    return subsets
