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
from xgboost import XGBClassifier

from raytab.metrics.leakage.roc import Roc
from raytab.tables import Table
from raytab.tables.geometry.embedding import Embedding

_TREES = 30
_MOST_CLASSES = 10
_MOST_EFFICACY_CLASSES = 50


def _predictors(embed: Embedding, table: Table, target: int) -> np.ndarray:
    own = np.repeat(np.arange(len(embed.widths)), embed.widths) == target
    return embed(table)[:, ~own]


def _commonest(codes: np.ndarray, real: np.ndarray, most: int) -> np.ndarray:
    """Labels outside the real table's commonest become one class, since cost grows with the classes."""
    return np.where(np.isin(codes, np.argsort(-np.bincount(real.astype(int)), kind="stable")[:most]), codes, -1)


def column_efficacy(train: Table, holdout: Table, synthetic: Table, target: int, seed: int) -> float | None:
    """A forest's macro F1 or R² for one column when it learns from synthetic rows, minus from real ones."""
    embed, categorical = Embedding.fit(train, "range"), train.schema.features[target].categorical
    data = []
    for table in (holdout, synthetic, train):
        y = table.values[:, target]
        if categorical:
            y = _commonest(y, train.values[:, target], _MOST_EFFICACY_CLASSES)
        data.append((_predictors(embed, table, target)[~np.isnan(y)], y[~np.isnan(y)]))
    (x_test, y_test), *sources = data
    if len(np.unique(y_test)) < 2 or not all(len(y) for _, y in sources):
        return None
    forest = RandomForestClassifier if categorical else RandomForestRegressor
    model = forest(_TREES, max_features="sqrt", random_state=seed)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # many classes among few rows
        predictions = [model.fit(x, y).predict(x_test) for x, y in sources]
        scores = [f1_score(y_test, p, average="macro") if categorical else r2_score(y_test, p) for p in predictions]
    return float(scores[0] - scores[1])


def downstream_auc(train: Table, holdout: Table, source: Table, target: int, seed: int) -> dict[str, float]:
    """Each classifier's macro ROC AUC on the holdout, having learnt `target` from `source`."""
    embed = Embedding.fit(train)
    y_test, y = (classes_of(table, train, target) for table in (holdout, source))
    if len(np.unique(y_test)) < 2:
        return {}
    learnt, codes = np.unique(y, return_inverse=True)
    x_test, x = (_predictors(embed, table, target) for table in (holdout, source))
    aucs = {}
    for name, classifier in _classifiers(seed).items():
        belief = np.zeros((len(x_test), len(learnt)))  # with nothing to learn from, a classifier is at chance
        if len(learnt) > 1 and np.ptp(x, axis=0).any():
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                belief = np.nan_to_num(classifier.fit(x, codes).predict_proba(x_test))
        rocs = [Roc.of(belief[:, learnt == label].sum(axis=1), y_test == label) for label in np.unique(y_test)]
        aucs[name] = float(np.mean([roc.auc for roc in rocs]))
    return aucs


def classes_of(table: Table, train: Table, target: int) -> np.ndarray:
    """The target column as classes. A numeric one is cut at the training rows' median."""
    values, real = table.values[:, target], train.values[:, target]
    if train.schema.features[target].categorical:
        return _commonest(values, real, _MOST_CLASSES)
    if np.isnan(real).all():
        return np.isnan(values)
    median = np.nanmedian(real)
    return values > median if (real > median).any() else values >= median


def _classifiers(seed: int) -> dict[str, Any]:
    threads = torch.get_num_threads()
    classifiers = {
        "logistic_regression": LogisticRegression(),
        "naive_bayes": GaussianNB(),
        "decision_tree": DecisionTreeClassifier(random_state=seed),
        "random_forest": RandomForestClassifier(random_state=seed),
        "xgboost": XGBClassifier(random_state=seed, n_jobs=threads),
    }
    if importlib.util.find_spec("catboost"):
        from catboost import CatBoostClassifier

        classifiers["catboost"] = CatBoostClassifier(
            200, random_seed=seed, thread_count=threads, verbose=False, allow_writing_files=False
        )
    return classifiers
