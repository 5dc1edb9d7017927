"""Verbatim reuse of training rows, which duplicates can hide from an AUC."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import binom, hypergeom

from raytab.support.settings import Record
from raytab.tables import Table

SIGNIFICANT = 0.01
_INCONCEIVABLE = 1e-6  # expected chance matches, were columns independent; the margin is for their dependence


class Copies(Record):
    train_share: float  # of synthetic rows that equal a training row
    holdout_share: float  # the same for holdout rows; smaller by chance alone if the holdout is smaller
    train_rows: int  # training rows that appear in the synthetic table
    holdout_rows: int
    p_value: float
    excess: bool

    def doubt(self) -> str:
        tested = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"
        why = tested if self.p_value < SIGNIFICANT else "real rows this distinctive never coincide"
        return (
            f"{self.train_rows:,} training rows appear verbatim in the synthetic table, against "
            f"{self.holdout_rows:,} holdout rows. That is more than chance explains ({why})."
        )


def check_copies(releases: Sequence[tuple[Table, Table, Table]]) -> Copies:
    """Over every row of each (train, holdout, synthetic)."""

    def found(needles: int, haystack: int) -> np.ndarray:
        return np.concatenate([np.isin(tables[needles].row_keys, tables[haystack].row_keys) for tables in releases])

    train, holdout = found(0, 2), found(1, 2)
    p, distinctive = excess_p_value(train, holdout), False
    if train.any() and not holdout.any():  # a small holdout gives Fisher's test little to go on
        p = min(p, _collision_p_value(releases))
        distinctive = any(_copies_a_distinctive_row(*tables) for tables in releases)
    return Copies(
        train_share=found(2, 0).mean(),
        holdout_share=found(2, 1).mean(),
        train_rows=int(train.sum()),
        holdout_rows=int(holdout.sum()),
        p_value=p,
        excess=p < SIGNIFICANT or distinctive,
    )


def excess_p_value(train: np.ndarray, holdout: np.ndarray) -> float:
    """Fisher's exact test: with no leak, which real rows reappear is independent of which trained."""
    total = len(train) + len(holdout)
    return float(hypergeom.sf(train.sum() - 1, total, train.sum() + holdout.sum(), len(train)))


def _collision_p_value(releases: Sequence[tuple[Table, Table, Table]]) -> float:
    """Whether synthetic rows match training rows more often than real rows match each other."""
    matches = pairs = real_matches = real_pairs = 0
    for train, holdout, synthetic in releases:
        repeats = np.unique(np.concatenate([train.row_keys, holdout.row_keys]), return_counts=True)[1]
        real_matches += int((repeats * (repeats - 1)).sum()) // 2
        real_pairs += int(repeats.sum()) * (int(repeats.sum()) - 1) // 2 + len(holdout) * len(synthetic)
        matches += len(np.intersect1d(train.row_keys, synthetic.row_keys))
        pairs += len(train) * len(synthetic)
    return float(binom.sf(matches - 1, matches + real_matches, pairs / (pairs + real_pairs)))


def _copies_a_distinctive_row(train: Table, holdout: Table, synthetic: Table) -> bool:
    """Where no two real rows coincide, one copy of a row with rare values is too many, though no test could say so."""
    real = Table.concat([train, holdout])
    if len(np.unique(real.row_keys)) < len(real):
        return False
    copied = np.isin(real.row_keys, synthetic.row_keys)
    log_matches = np.full(copied.sum(), np.log(len(train) * len(synthetic)))
    for values in real.values.T:
        _, value, counts = np.unique(values, return_inverse=True, return_counts=True)
        log_matches += np.log(counts[value[copied]] / len(real))
    return bool((log_matches < np.log(_INCONCEIVABLE)).any())
