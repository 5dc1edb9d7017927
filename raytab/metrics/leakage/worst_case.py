"""Each attack's success, and the worst case beside its chance level."""

from collections.abc import Iterable, Mapping

import numpy as np

from raytab.metrics.leakage.permutation import p_value, permuted_worst_case
from raytab.metrics.leakage.roc import Interval, Roc
from raytab.metrics.quality.fidelity import bin_edges
from raytab.support.seeds import derive_rng
from raytab.support.settings import Record
from raytab.tables import Table

FPRS = (0.0, 0.001, 0.01, 0.1)
CONFIDENCE = 0.95
SIGNIFICANT = 0.05  # for the worst case's p-value
_RARE = 0.05
_FEWEST_RARE_ROWS = 5


class Success(Record):
    """Intervals hold for all of a job's attacks together. TPRs are keyed by FPR, as in "0.01"."""

    auc: float
    auc_ci: Interval
    tpr_at_fpr: dict[str, float]
    tpr_ci: dict[str, Interval]


class RareRows(Record):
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
    epsilon_lower_bound: float
    rare_rows: RareRows | None
    members: int
    non_members: int


def fpr_key(fpr: float) -> str:
    return f"{fpr:g}"


def measure(
    scores: Mapping[str, np.ndarray],
    is_member: np.ndarray,
    rare: np.ndarray,
    seed: int,
    fprs: Iterable[float] = (),
) -> tuple[dict[str, Success], WorstCase]:
    """`fprs` are reported besides the usual four."""
    levels = {fpr_key(fpr): fpr for fpr in sorted({*FPRS, *fprs})}
    tail = (1 - CONFIDENCE) / (2 * len(scores))  # Bonferroni
    rocs = {name: Roc.of(score, is_member) for name, score in scores.items()}
    each = {
        name: Success(
            auc=roc.auc,
            auc_ci=roc.auc_interval(tail),
            tpr_at_fpr={key: roc.tpr(fpr) for key, fpr in levels.items()},
            tpr_ci={key: roc.tpr_interval(fpr, tail) for key, fpr in levels.items()},
        )
        for name, roc in rocs.items()
    }
    matrix = np.stack(list(scores.values()))
    null = permuted_worst_case(matrix, is_member, list(levels.values()), derive_rng(seed, "chance"))
    strongest = max(each, key=lambda name: each[name].auc)
    tprs = {key: max(success.tpr_at_fpr[key] for success in each.values()) for key in levels}
    non_members = int((~is_member).sum())
    epsilon_tail = (1 - CONFIDENCE) / (len(scores) * len(FPRS))
    return each, WorstCase(
        attack=strongest,
        auc=each[strongest].auc,
        auc_ci=_highest([success.auc_ci for success in each.values()]),
        chance_auc=null.auc.mean(),
        p_value=p_value(each[strongest].auc, null.auc),
        tpr_at_fpr=tprs,
        tpr_ci={key: _highest([success.tpr_ci[key] for success in each.values()]) for key in levels},
        chance_tpr={key: null.tpr[fpr].mean() for key, fpr in levels.items()},
        tpr_p_value={key: p_value(tprs[key], null.tpr[fpr]) for key, fpr in levels.items()},
        unresolved_fprs=tuple(key for key, fpr in levels.items() if fpr * non_members < 1),
        epsilon_lower_bound=max(roc.epsilon_low(fpr, epsilon_tail) for roc in rocs.values() for fpr in FPRS),
        rare_rows=_among_rare_rows(list(scores), matrix[:, rare], is_member[rare], seed),
        members=int(is_member.sum()),
        non_members=non_members,
    )


def _highest(intervals: list[Interval]) -> Interval:
    return max(low for low, _ in intervals), max(high for _, high in intervals)


def _among_rare_rows(names: list[str], scores: np.ndarray, is_member: np.ndarray, seed: int) -> RareRows | None:
    if min(is_member.sum(), (~is_member).sum()) < _FEWEST_RARE_ROWS:
        return None
    aucs = [Roc.of(score, is_member).auc for score in scores]
    null = permuted_worst_case(scores, is_member, [], derive_rng(seed, "rare")).auc
    best = int(np.argmax(aucs))
    return RareRows(
        attack=names[best],
        auc=aucs[best],
        chance_auc=null.mean(),
        p_value=p_value(aucs[best], null),
        rows=len(is_member),
    )


def rare_rows(table: Table) -> np.ndarray:
    """Rows with a category, or one of 20 equal-width bins, that at most 5% of rows share."""
    rare = np.zeros(len(table), dtype=bool)
    for column, values in zip(table.schema.features, table.values.T, strict=True):
        present = ~np.isnan(values)
        if not column.categorical:
            values = np.where(present, np.digitize(values, bin_edges(values, 20)[1:-1]), 20)
        rare |= np.bincount(values.astype(int))[values.astype(int)] <= _RARE * len(table)
    return rare


def row_risk(scores: Mapping[str, np.ndarray], is_member: np.ndarray) -> np.ndarray:
    """For each row, the share of non-members that stand out less, each under the attack that exposes it most.

    Comparing like with like cancels the luck of many attacks: with no leak, risk is uniform on [0, 1].
    Attacks count in proportion to their TPR at 1% FPR, or the weak ones would drown the strong.
    """
    alarms, non_members = [], int((~is_member).sum())
    for score in scores.values():
        roc = Roc.of(score, is_member)
        others_as_high = non_members - np.searchsorted(roc.non_members, score) - ~is_member
        alarms.append((others_as_high + 1) / (roc.tpr(0.01) + 0.01))
    standing = -np.min(alarms, axis=0) - 1e-6 * np.log(alarms).mean(axis=0)  # the mean breaks ties
    return np.searchsorted(np.sort(standing[~is_member]), standing) / non_members
