"""Scoring an attack that knows some candidates' membership, so that no candidate is scored on its own label."""

from collections.abc import Callable

import numpy as np
from scipy.stats import rankdata

from raytab.attacks.evidence import UNKNOWN
from raytab.support.seeds import derive_rng

_MOST_FOLDS = 8
_MOST_CROSS_FITS = 4
_FEWEST_IN_FOLD = 200
ScoreKnowing = Callable[[np.ndarray], np.ndarray]  # takes `known_members`, and scores every candidate


def assign_folds(people: np.ndarray, is_member: np.ndarray, seed: int) -> np.ndarray:
    """Return each candidate's fold. A person is in one fold, and every fold has the same share of members."""
    sides = [is_member, ~is_member]
    numbered = [np.unique(people[side], return_inverse=True) for side in sides]
    fewest_people = min(len(distinct) for distinct, _ in numbered)
    count = np.clip(2 * fewest_people // _FEWEST_IN_FOLD, 1, _MOST_FOLDS)
    rng = derive_rng(seed, "folds")
    folds = np.empty(len(people), dtype=int)
    for side, (distinct, person) in zip(sides, numbered, strict=True):
        folds[side] = rng.permutation(len(distinct))[person] % count
    return folds


def score_from_earlier_folds(score: ScoreKnowing, folds: np.ndarray, is_member: np.ndarray) -> np.ndarray:
    """Score each fold knowing the labels of earlier folds only.

    In ordinary cross-fitting, every pair of folds learns from each other. That doubles the variance of the
    AUC when nothing leaks, and the p-values would be wrong.
    """
    scores = np.empty(len(folds))
    for fold in np.unique(folds):
        known = np.where(folds < fold, is_member, UNKNOWN)
        scores[folds == fold] = _uniform_ranks(score(known)[folds == fold])
    return scores


def score_from_other_folds(score: ScoreKnowing, folds: np.ndarray, is_member: np.ndarray) -> np.ndarray:
    """Score each part knowing all the other parts' labels, as an attacker who has finished learning would.

    The first folds learn little, so `score_from_earlier_folds` understates that attacker. These scores are used
    for upper bounds only.
    """
    parts = folds % _MOST_CROSS_FITS
    scores = np.empty(len(parts))
    for part in np.unique(parts):
        known = np.where(parts != part, is_member, UNKNOWN)
        scores[parts == part] = _uniform_ranks(score(known)[parts == part])
    return scores


def _uniform_ranks(scores: np.ndarray) -> np.ndarray:
    """Put one fold's scores on a scale that all folds share, since each fold's model has its own."""
    return (rankdata(scores) - 0.5) / len(scores)
