"""How well models that learn from the synthetic table do on real holdout rows."""

import importlib.util
import warnings
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, r2_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from raytab.metrics.leakage.roc import Roc
from raytab.support.boosting import xgboost
from raytab.tables import Table
from raytab.tables.geometry.embedding import Embedding

_TREES = 30
_MOST_CLASSES = 10
_MOST_EFFICACY_CLASSES = 50


def column_efficacy(train: Table, holdout: Table, synthetic: Table, target: int, seed: int) -> float | None:
    """Return how much better a forest predicts one column when it learns from synthetic rows than from real ones.

    The score is macro F1 for a category and R² for a number, on the holdout. Returns None if the holdout has only one
    value in that column, or another table has none.
    """
    embed = Embedding.fit(train, "range")
    categorical = train.schema.features[target].categorical

    def examples(table: Table) -> tuple[np.ndarray, np.ndarray]:
        y = table.values[:, target]
        if categorical:
            y = _merge_rare_labels(y, train.values[:, target], _MOST_EFFICACY_CLASSES)
        present = ~np.isnan(y)
        return _predictors(embed, table, target)[present], y[present]

    x_test, y_test = examples(holdout)
    x_synthetic, y_synthetic = examples(synthetic)
    x_real, y_real = examples(train)
    if len(np.unique(y_test)) < 2 or not len(y_synthetic) or not len(y_real):
        return None

    def score(x: np.ndarray, y: np.ndarray) -> float:
        forest = RandomForestClassifier if categorical else RandomForestRegressor
        predicted = forest(_TREES, max_features="sqrt", random_state=seed).fit(x, y).predict(x_test)
        return f1_score(y_test, predicted, average="macro") if categorical else r2_score(y_test, predicted)

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # many classes among few rows
        return float(score(x_synthetic, y_synthetic) - score(x_real, y_real))


def downstream_auc(train: Table, holdout: Table, source: Table, target: int, seed: int) -> dict[str, float]:
    """Train several classifiers on `source` to predict `target`, and return each one's macro AUC on the holdout.

    `train` sets the classes and the scaling. The result is empty if the holdout has only one class.
    """
    embed = Embedding.fit(train)
    y_test = classes_of(holdout, train, target)
    if len(np.unique(y_test)) < 2:
        return {}
    x_test = _predictors(embed, holdout, target)
    x = _predictors(embed, source, target)
    classes, y = np.unique(classes_of(source, train, target), return_inverse=True)
    aucs = {}
    for name, classifier in _classifiers(seed).items():
        probabilities = np.zeros((len(x_test), len(classes)))  # with nothing to learn from, a classifier is at chance
        if len(classes) > 1 and np.ptp(x, axis=0).any():
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                probabilities = np.nan_to_num(classifier.fit(x, y).predict_proba(x_test))
        # The sum is over one column, or over none if `source` lacks the class.
        rocs = [Roc.of(probabilities[:, classes == label].sum(axis=1), y_test == label) for label in np.unique(y_test)]
        aucs[name] = float(np.mean([roc.auc for roc in rocs]))
    return aucs


def classes_of(table: Table, train: Table, target: int) -> np.ndarray:
    """Return the target column of `table` as classes. A numeric one is cut at the median of `train`."""
    values = table.values[:, target]
    real = train.values[:, target]
    if train.schema.features[target].categorical:
        return _merge_rare_labels(values, real, _MOST_CLASSES)
    if np.isnan(real).all():
        return np.isnan(values)
    median = np.nanmedian(real)
    return values > median if (real > median).any() else values >= median


def _predictors(embed: Embedding, table: Table, target: int) -> np.ndarray:
    """Return the embedded rows without the target column."""
    is_target = np.repeat(np.arange(len(embed.widths)), embed.widths) == target
    return embed(table)[:, ~is_target]


def _merge_rare_labels(codes: np.ndarray, real: np.ndarray, most: int) -> np.ndarray:
    """Keep the `most` commonest labels of `real`, and make the rest one class. Cost grows with the classes."""
    commonest = np.argsort(-np.bincount(real.astype(int)), kind="stable")[:most]
    return np.where(np.isin(codes, commonest), codes, -1)


def _classifiers(seed: int) -> dict[str, Any]:
    threads = torch.get_num_threads()
    classifiers = {
        "logistic_regression": LogisticRegression(),
        "naive_bayes": GaussianNB(),
        "decision_tree": DecisionTreeClassifier(random_state=seed),
        "random_forest": RandomForestClassifier(random_state=seed),
        "xgboost": xgboost.XGBClassifier(random_state=seed, n_jobs=threads),
    }
    if importlib.util.find_spec("catboost"):
        from catboost import CatBoostClassifier

        classifiers["catboost"] = CatBoostClassifier(
            200, random_seed=seed, thread_count=threads, verbose=False, allow_writing_files=False
        )
    return classifiers
