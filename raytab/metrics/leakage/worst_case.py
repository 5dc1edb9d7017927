"""The worst case over all attacks, beside what it would be with no leak."""

from collections.abc import Mapping

import numpy as np

from raytab.metrics.leakage.people import PersonScores
from raytab.metrics.leakage.permutation import p_value, permuted_worst_case
from raytab.metrics.leakage.roc import Roc
from raytab.metrics.leakage.success import ERROR_RATE, FPRS, Success, highest
from raytab.support.seeds import derive_rng
from raytab.support.settings import Record

_FEWEST_RARE = 5


class RareRows(Record):
    """The worst-case AUC among some of the rows, or of the people in a grouped job."""

    attack: str
    auc: float
    chance_auc: float
    p_value: float
    rows: int


class WorstCase(Success):
    """Each figure is the maximum over attacks; `attack` has the highest AUC."""

    attack: str
    chance_auc: float
    p_value: float
    chance_tpr: dict[str, float]
    tpr_p_value: dict[str, float]
    unresolved_fprs: tuple[str, ...]  # too small for this many non-members to measure
    epsilon_lower_bound: float | None  # None under a shift, since membership was then not random
    rare_rows: RareRows | None  # those with any rare value, as Byun et al. define them
    unusual_rows: RareRows | None = None  # the most unusual 5%
    members: int
    non_members: int


def measure_worst_case(
    scores: PersonScores,
    attacks: Mapping[str, Success],
    seed: int,
    *,
    rare: np.ndarray | None = None,
    unusual: np.ndarray | None = None,
    shifted: bool = False,
) -> WorstCase:
    """Return the worst of `attacks`, with chance levels and p-values from permuting the labels of `scores`.

    `rare` and `unusual` mark the people who get figures of their own.
    """
    worst = highest(attacks.values())
    levels = {key: float(key) for key in worst.tpr_at_fpr}
    matrix = np.vstack(list(scores.forward.values()))
    null = permuted_worst_case(matrix, scores.is_member, list(levels.values()), derive_rng(seed, "chance"))
    return WorstCase(
        **dict(worst),
        attack=max(attacks, key=lambda name: attacks[name].auc),
        chance_auc=null.auc.mean(),
        p_value=p_value(worst.auc, null.auc),
        chance_tpr={key: null.tpr[fpr].mean() for key, fpr in levels.items()},
        tpr_p_value={key: p_value(worst.tpr_at_fpr[key], null.tpr[fpr]) for key, fpr in levels.items()},
        unresolved_fprs=tuple(key for key, fpr in levels.items() if fpr * scores.non_members < 1),
        epsilon_lower_bound=None if shifted else _epsilon_lower_bound(matrix, scores.is_member),
        rare_rows=None if rare is None else _among(scores.take(rare), derive_rng(seed, "rare")),
        unusual_rows=None if unusual is None else _among(scores.take(unusual), derive_rng(seed, "unusual")),
        members=scores.members,
        non_members=scores.non_members,
    )


def _epsilon_lower_bound(matrix: np.ndarray, is_member: np.ndarray) -> float:
    tail = ERROR_RATE / (len(matrix) * len(FPRS))  # Bonferroni, since the best attack and FPR are chosen
    rocs = (Roc.of(scores, is_member) for scores in matrix)
    return max(roc.epsilon_low(fpr, tail) for roc in rocs for fpr in FPRS)


def _among(scores: PersonScores, rng: np.random.Generator) -> RareRows | None:
    if min(scores.members, scores.non_members) < _FEWEST_RARE:
        return None
    aucs = {
        name: max(Roc.of(variant, scores.is_member).auc for variant in variants)
        for name, variants in scores.forward.items()
    }
    best = max(aucs, key=aucs.__getitem__)
    null = permuted_worst_case(np.vstack(list(scores.forward.values())), scores.is_member, [], rng).auc
    return RareRows(
        attack=best,
        auc=aucs[best],
        chance_auc=null.mean(),
        p_value=p_value(aucs[best], null),
        rows=len(scores.is_member),
    )
