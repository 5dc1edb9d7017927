"""Made-up attack scores, and their measurement."""

import numpy as np

from raytab.metrics.leakage.findings import membership_findings
from raytab.metrics.leakage.people import PersonScores
from raytab.metrics.leakage.success import fpr_levels, highest, measure_attacks
from raytab.metrics.leakage.worst_case import measure_worst_case


def labels(rows):
    return np.arange(2 * rows) < rows


def normal(rows, shift=0.0, attacks=1, seed=0):
    """Attacks × rows of scores, with `rows` members first, whose scores are higher by `shift`."""
    return np.random.default_rng(seed).normal(size=(attacks, 2 * rows)) + shift * labels(rows)


def people(scores, is_member=None, fully_trained=None):
    is_member = labels(len(scores[0]) // 2) if is_member is None else is_member
    named = {str(index): np.asarray(row, dtype=float) for index, row in enumerate(scores)}
    return PersonScores.pool(named, np.arange(len(is_member)), is_member, fully_trained)


def worst_case(scores, fprs=(), **options):
    pooled = people(scores)
    return measure_worst_case(pooled, measure_attacks(pooled, fpr_levels(fprs)), 0, **options)


def success(scores, fprs=()):
    return highest(measure_attacks(people(scores), fpr_levels(fprs)).values())


def findings(scores, fprs=(), shift=None, **options):
    rows = len(scores[0]) // 2
    return membership_findings(success(scores, fprs), rows, rows, "row", shift, **options)
