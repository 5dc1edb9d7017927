"""Whether training and holdout rows differ in themselves, so that an attack could succeed with no leak."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from scipy.stats import mannwhitneyu

from raytab.metrics.doubts import SIGNIFICANCE, Doubt
from raytab.metrics.leakage.roc import Roc
from raytab.metrics.leakage.success import Success, bonferroni_tail, success_of
from raytab.metrics.verdict import quote_columns
from raytab.support.boosting import xgboost
from raytab.support.seeds import derive_rng
from raytab.support.settings import Record
from raytab.tables import Table

ROW_COUNT = "rows per person"  # stands among the columns of a shift
_NAMED_SHARE = 0.1  # of the classifier's separation of the tables, for a column to be named
_LARGEST = 1e30  # XGBoost works in float32, and refuses a number that overflows it


class Shift(Record):
    """How well a classifier tells members from non-members without the release."""

    auc: float
    p_value: float
    detected: bool
    success: Success | None = None  # its figure on every measure, with bounds
    columns: tuple[str, ...] = ()  # in which the tables differ, most first; empty unless detected

    def doubt(self) -> Doubt:
        where = f"They differ in {quote_columns(self.columns)}. " if self.columns else ""
        message = (
            f"Training and holdout rows can be told apart without the synthetic table (AUC {self.auc:.3f}, "
            f"p = {self.p_value:.2g}), so the attacks measure that shift as well as leakage. {where}"
            "Use a holdout drawn at random from the same rows, or ignore the columns that differ."
        )
        return Doubt(code="shift", title="the training and holdout tables differ", message=message)


def check_shift(
    table: Table, person: np.ndarray, is_member: np.ndarray, levels: Mapping[str, float], seed: int
) -> Shift:
    """Run a classifier two-sample test on the rows that the attacks score, with the person as the unit.

    It fits on half of the people and tests on the others, so its p-value is honest.
    """
    rng = derive_rng(seed, "shift")
    sides = [rng.permutation(np.unique(person[side])) for side in (is_member, ~is_member)]
    if min(map(len, sides)) < 2:
        return Shift(auc=0.5, p_value=1, detected=False)
    fitted = np.isin(person, np.concatenate([people[::2] for people in sides]))
    # The number of a person's rows is a feature, since it alone raises their highest score.
    features = np.column_stack([table.values.clip(-_LARGEST, _LARGEST), np.bincount(person)[person]])
    classifier = xgboost.XGBClassifier(
        n_estimators=60,
        max_depth=3,
        learning_rate=0.15,
        min_child_weight=min(1, (fitted & ~is_member).sum() / 20),
        n_jobs=torch.get_num_threads(),
    )
    classifier.fit(features[fitted], is_member[fitted])
    margins = classifier.predict(features[~fitted], output_margin=True)
    _, first, tested = np.unique(person[~fitted], return_index=True, return_inverse=True)
    roc = Roc.of(np.bincount(tested, margins) / np.bincount(tested), is_member[~fitted][first])
    test = mannwhitneyu(roc.members, roc.non_members, alternative="greater", method="asymptotic")
    p_value = float(np.nan_to_num(test.pvalue, nan=1))
    success = success_of(roc, levels, bonferroni_tail(1))
    detected = p_value < SIGNIFICANCE
    names = [*table.schema.names, ROW_COUNT]
    columns = _shifted_columns(classifier, features[~fitted], is_member[~fitted], names) if detected else ()
    return Shift(auc=roc.auc, p_value=p_value, detected=detected, success=success, columns=columns)


def _shifted_columns(classifier: Any, features: np.ndarray, is_member: np.ndarray, names: list[str]) -> tuple[str, ...]:
    """Share out the gap between members' and non-members' scores among the columns, and name those with most of it."""
    contributions = classifier.get_booster().predict(xgboost.DMatrix(features), pred_contribs=True)[:, :-1]
    gaps = contributions[is_member].mean(axis=0) - contributions[~is_member].mean(axis=0)
    least = min(_NAMED_SHARE * gaps.clip(min=0).sum(), gaps.max() / 2)
    return tuple(names[j] for j in np.argsort(-gaps, kind="stable") if gaps[j] >= least > 0)
