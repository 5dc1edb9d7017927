"""Whether the tables can answer the question at all."""

import numpy as np
import torch
from scipy.stats import mannwhitneyu
from xgboost import XGBClassifier

from raytab.metrics.checks.copies import SIGNIFICANT
from raytab.support.seeds import derive_rng
from raytab.support.settings import Record
from raytab.tables import Table

SHIFT_ROWS = 10_000


class Shift(Record):
    auc: float
    p_value: float
    detected: bool

    def explains(self, auc: float) -> bool:
        """Whether the shift alone could give an attack this AUC. The test's own classifier may miss a little."""
        return self.detected and auc < self.auc + 0.05

    def doubt(self) -> str:
        return (
            f"Training and holdout rows can be told apart without the synthetic table (AUC {self.auc:.3f}, "
            f"p = {self.p_value:.2g}), so the attacks measure that shift as well as leakage. "
            "Use a holdout drawn at random from the same rows, or ignore the columns that differ."
        )


def check_shift(train: Table, holdout: Table, seed: int) -> Shift:
    """A classifier two-sample test. It fits on one half and tests on the other, so its p-value is honest."""
    rng = derive_rng(seed, "shift")
    halves = [np.array_split(rng.permutation(table.values)[:SHIFT_ROWS], 2) for table in (train, holdout)]
    (fit_in, test_in), (fit_out, test_out) = halves
    classifier = XGBClassifier(
        n_estimators=60,
        max_depth=3,
        learning_rate=0.15,
        min_child_weight=min(1, len(fit_out) / 20),
        n_jobs=torch.get_num_threads(),
    )
    classifier.fit(np.vstack([fit_in, fit_out]), np.arange(len(fit_in) + len(fit_out)) < len(fit_in))
    inside, outside = (classifier.predict(rows, output_margin=True) for rows in (test_in, test_out))
    test = mannwhitneyu(inside, outside, alternative="greater", method="asymptotic")
    p = float(np.nan_to_num(test.pvalue, nan=1))
    return Shift(auc=test.statistic / (len(inside) * len(outside)), p_value=p, detected=p < SIGNIFICANT)


def excess_overlap(first: Table, second: Table) -> float:
    """The share of the smaller table's distinct rows that the other holds beyond what duplicates explain.

    0 unless it is far more than a random split of the pooled rows would give.
    """
    keys, counts = np.unique(np.concatenate([first.row_keys, second.row_keys]), return_counts=True)
    in_first, in_second = np.isin(keys, first.row_keys), np.isin(keys, second.row_keys)
    if len(keys) > 1 and np.array_equal(np.sort(first.row_keys), np.sort(second.row_keys)) and counts.min() == 2:
        return 1.0
    p = len(first) / (len(first) + len(second))
    on_both_sides = 1 - p**counts - (1 - p) ** counts
    excess = (in_first & in_second).sum() - on_both_sides.sum()
    significant = excess > max(4 * np.sqrt((on_both_sides * (1 - on_both_sides)).sum()), 3)
    return float(excess / min(in_first.sum(), in_second.sum())) if significant else 0.0


def recoded_columns(train: Table, holdout: Table, synthetic: Table) -> list[str]:
    """Columns whose synthetic values are unlike any real ones. A copy in other units would look safe."""
    doubts = []
    for j, column in enumerate(train.schema.features):
        known = train.values[:, j]
        foreign = [_foreign_share(table.values[:, j], known, column.categorical) for table in (synthetic, holdout)]
        rescaled = not column.categorical and _rescaled(synthetic.values[:, j], known)
        if rescaled or foreign[0] - foreign[1] > (0.2 if column.categorical else 0.5):
            doubts.append(
                f"In the column '{column.name}', the synthetic values are unlike the training values. "
                "If the release uses other units, codes or marks for missing values, the attacks cannot "
                "see through them: audit it in the training table's form."
            )
    return doubts


def _rescaled(values: np.ndarray, known: np.ndarray) -> bool:
    ours, theirs = (
        np.ptp(np.quantile(x[~np.isnan(x)], [0.25, 0.75])) if (~np.isnan(x)).any() else 0 for x in (values, known)
    )
    return bool(ours and theirs and not 0.05 < ours / theirs < 20)


def _foreign_share(values: np.ndarray, known: np.ndarray, categorical: bool) -> float:
    if categorical:
        return float(np.mean(~np.isin(values, known)))
    low, high = np.fmin.reduce(known), np.fmax.reduce(known)
    margin = 1e-3 * max(abs(low), abs(high)) if low == high else 0
    within = (values >= low - margin) & (values <= high + margin)
    return float(np.mean(~(within | (np.isnan(values) & np.isnan(known).any()))))
