"""Attacks that compute features of each row under a release, and learn membership from labelled rows."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
import xgboost

from raytab.attacks.base import Attack
from raytab.attacks.evidence import UNKNOWN, Evidence, Release
from raytab.seeds import derive_seed

_MOST_CELLS = 2**26  # of features to learn from; shadows past this still calibrate


def fit_trees(features: np.ndarray, is_member: np.ndarray, seed: int, rounds: int = 300) -> xgboost.Booster:
    settings = {
        "objective": "binary:logistic",
        "eta": 12 / rounds,
        "max_depth": 4 if len(features) < 50_000 else 6,
        "subsample": 0.8,
        "colsample_bytree": min(0.5, max(60 / features.shape[1], 0.1)),
        "min_child_weight": min(10, len(features) / 200),
        "max_bin": 64,
        "seed": seed,
        "nthread": torch.get_num_threads(),
    }
    return xgboost.train(settings, xgboost.QuantileDMatrix(features, is_member, max_bin=64), rounds)


def tree_scores(trees: xgboost.Booster, features: np.ndarray) -> np.ndarray:
    return trees.inplace_predict(features, predict_type="margin")


class ShadowFitted(Attack):
    """Boosted trees, fitted on the shadows' features and applied to the target's."""

    @abstractmethod
    def compute(self, evidence: Evidence, releases: Sequence[Release]) -> list[np.ndarray]:
        """Candidates × features for each release. No feature may use a release's own labels."""

    def features(self, evidence: Evidence, releases: Sequence[Release]) -> list[np.ndarray]:
        """As `compute`, but shared with any stacked attack."""
        return evidence.once(
            (repr(self), *(release.name for release in releases)), lambda: self.compute(evidence, releases)
        )

    def score(self, evidence: Evidence) -> np.ndarray:
        trees = evidence.once(repr(self), lambda: self._fit(evidence))
        return tree_scores(trees, self.features(evidence, [evidence.target])[0])

    def _fit(self, evidence: Evidence) -> xgboost.Booster:
        features = self.features(evidence, evidence.shadows)
        each = _MOST_CELLS // (features[0].shape[1] * len(features))
        labels = np.concatenate([shadow.is_member[:each] for shadow in evidence.shadows])
        rows = np.concatenate([part[:each] for part in features])
        return evidence.lab.gather([partial(fit_trees, rows, labels, derive_seed(evidence.seed, "trees"))])[0]


def learn_from_known(evidence: Evidence, features: np.ndarray, unlearned: np.ndarray) -> np.ndarray:
    """Scores from trees fitted on the candidates whose membership is known, or `unlearned` if none is."""
    known = evidence.known_members != UNKNOWN
    if not known.any():
        return unlearned
    trees = fit_trees(features[known], evidence.known_members[known], derive_seed(evidence.seed, "trees"), rounds=100)
    return tree_scores(trees, features)
