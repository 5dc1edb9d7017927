"""An attacker who fits boosted trees to the release, from the known columns to the secret."""

from typing import Any

import numpy as np
import torch

from raytab.attacks import Evidence
from raytab.risks.inference.guesses import Guesses, Questions, commonest_values
from raytab.risks.links import Ranked
from raytab.support.boosting import xgboost

_TREES = 180  # which the secrets share, so a secret that is named alone gets the strongest attacker
_FEWEST_TREES = 12
_FEWEST_ROUNDS = 3
_MOST_ROWS = 20_000
_MOST_FEATURES = 24
_FEW_VALUES = 10  # a number with no more is guessed as a label is


def boosted_trees(evidence: Evidence, questions: Questions) -> dict[int, Guesses]:
    """Guess each secret: a label by classifying, and a number by regressing on its rank."""
    ranked = Ranked.of(evidence)
    fitted = ranked.synthetic.middle[:, :_MOST_ROWS].T
    with np.errstate(all="ignore"):  # a constant column has no correlation
        correlation = np.nan_to_num(np.abs(np.corrcoef(fitted, rowvar=False)))
    trees = max(_TREES // len(questions), _FEWEST_TREES)
    guesses = {}
    for secret, known in questions.items():
        features = sorted(known, key=lambda j: -correlation[secret, j])[:_MOST_FEATURES]
        released = evidence.synthetic.values[:_MOST_ROWS, secret]
        labels = ranked.categorical[secret] or len(np.unique(released)) <= _FEW_VALUES
        guess = _classify if labels else _regress
        guesses[secret] = guess(fitted[:, features], released, ranked.candidates.middle[features].T, trees)
    return guesses


def _classify(features: np.ndarray, released: np.ndarray, candidates: np.ndarray, trees: int) -> Guesses:
    """Choose among the commonest labels. Each round takes a tree for each, or one tree if there are two."""
    values, classes = commonest_values(released, trees // _FEWEST_ROUNDS)
    if len(values) == 1:
        return Guesses(np.full(len(candidates), values[0]))
    if len(values) == 2:
        second = _predict(features, classes, candidates, trees, {"objective": "binary:logistic"})
        chances = np.column_stack([1 - second, second])
    else:
        kept = classes >= 0
        objective = {"objective": "multi:softprob", "num_class": len(values)}
        chances = _predict(features[kept], classes[kept], candidates, trees // len(values), objective)
    return Guesses(values[chances.argmax(axis=1)], chances.max(axis=1))


def _regress(features: np.ndarray, released: np.ndarray, candidates: np.ndarray, trees: int) -> Guesses:
    present = ~np.isnan(released)
    ascending = np.sort(released[present])
    ranks = (np.searchsorted(ascending, released[present]) + np.searchsorted(ascending, released[present], "right")) / 2
    predicted = _predict(features[present], ranks, candidates, trees, {"objective": "reg:squarederror"})
    return Guesses(ascending[predicted.astype(int).clip(0, len(ascending) - 1)], exact=False)


def _predict(
    features: np.ndarray, target: np.ndarray, candidates: np.ndarray, rounds: int, objective: dict[str, Any]
) -> np.ndarray:
    threads = torch.get_num_threads()
    settings = {"max_depth": 6, "eta": max(0.3, 2 / rounds), "max_bin": 64, "nthread": threads}
    rows = xgboost.QuantileDMatrix(features, target, max_bin=64, nthread=threads)
    return xgboost.train(settings | objective, rows, rounds).inplace_predict(candidates)
