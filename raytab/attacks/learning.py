"""Learning membership from features, with boosted trees.

An attack computes features of each candidate. The last is its *base score*: a membership score that works with no
learning at all. Trees then learn to correct it from rows whose membership is known, which are either the candidates
of the shadow releases or some of the target's own.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from raytab.attacks.base import Attack
from raytab.attacks.evidence import UNKNOWN, Evidence, Release, Shadow
from raytab.support.boosting import xgboost
from raytab.support.seeds import derive_seed

_MOST_SHADOWS = 32  # to learn from; this bounds the driver's memory


@dataclass(frozen=True)
class Trees:
    """Boosted trees that start from the base score, so that they do no worse than it with few rows to learn from."""

    booster: xgboost.Booster
    slope: float  # with `intercept`, it turns the base score into log-odds
    intercept: float

    @classmethod
    def fit(cls, features: np.ndarray, is_member: np.ndarray, seed: int) -> "Trees":
        """Fit to labelled rows × features, whose last column is the base score."""
        base_score = np.nan_to_num(features[:, -1:]).astype(float)
        regression = LogisticRegression().fit(base_score, is_member)
        settings = {
            "objective": "binary:logistic",
            "eta": 0.04,
            "max_depth": 4,
            "lambda": min(30, len(features) / 50),
            "min_child_weight": 2,
            "subsample": 0.7,
            "colsample_bytree": float(np.clip(100 / features.shape[1], 0.1, 0.4)),
            "max_bin": 64,
            "seed": seed,
            "nthread": torch.get_num_threads(),
        }
        margin = regression.decision_function(base_score)
        data = xgboost.QuantileDMatrix(features, is_member, base_margin=margin, max_bin=64)
        # Many features hold more to learn, and take more rounds.
        rounds = int(np.clip(np.sqrt(features.size / 40), 20, 150 if features.shape[1] < 100 else 400))
        return cls(xgboost.train(settings, data, rounds), regression.coef_.item(), regression.intercept_.item())

    def score(self, features: np.ndarray) -> np.ndarray:
        """Return the log-odds that each row is a member."""
        margin = self.slope * np.nan_to_num(features[:, -1]) + self.intercept
        return self.booster.inplace_predict(features, base_margin=margin, predict_type="margin")


class ShadowFitted(Attack):
    """An attack that fits trees to the shadows' features, and applies them to the target's.

    A subclass supplies `compute`.
    """

    @abstractmethod
    def compute(self, evidence: Evidence, releases: Sequence[Release]) -> list[np.ndarray]:
        """Return candidates × features for each release, with the base score last.

        The features of a release must not depend on its own labels, since a target has none.
        """

    def features(self, evidence: Evidence, releases: Sequence[Release]) -> list[np.ndarray]:
        """Return what `compute` does, computing it only once, so that a stacked attack can share it."""
        key = (type(self), repr(self), *(release.name for release in releases))
        return evidence.once(key, lambda: self.compute(evidence, releases))

    def score(self, evidence: Evidence) -> np.ndarray:
        trees = evidence.once((type(self), repr(self)), lambda: self._fit(evidence))
        return trees.score(self.features(evidence, [evidence.target])[0])

    def _fit(self, evidence: Evidence) -> Trees:
        shadows = evidence.shadows[:_MOST_SHADOWS]
        features = np.concatenate(self.features(evidence, shadows))
        labels = np.concatenate([shadow.is_member for shadow in shadows])
        fit = partial(Trees.fit, features, labels, derive_seed(evidence.seed, "trees"))
        return evidence.lab.gather([fit])[0]


def learn_from_known(evidence: Evidence, features: np.ndarray) -> np.ndarray:
    """Score every candidate by trees fitted to those of known membership, or by the base score if there are none."""
    known = evidence.known_members != UNKNOWN
    if not known.any():
        return features[:, -1]
    trees = Trees.fit(features[known], evidence.known_members[known], derive_seed(evidence.seed, "trees"))
    return trees.score(features)


def calibration_shadows(evidence: Evidence, release: Release, most: int) -> list[Shadow]:
    """Choose up to `most` shadows to calibrate `release`, never itself.

    A target gets no more than a shadow can, or the classifier would be trained on noisier features than it scores.
    """
    shadows = evidence.shadows
    # A shadow takes those that follow it, and a target takes the first.
    start = next((index + 1 for index, shadow in enumerate(shadows) if shadow is release), 0)
    return [shadows[(start + step) % len(shadows)] for step in range(min(most, len(shadows) - 1))]


def masked_mean(values: Sequence[np.ndarray], included: Sequence[np.ndarray]) -> np.ndarray:
    """Average rows × features over models, counting a model only for the rows that its mask includes.

    `values` and `included` have an item for each model. A row that no mask includes gets NaN.
    """
    weights = np.array(included, dtype=np.float32)
    with np.errstate(invalid="ignore"):
        return np.einsum("mr,mrf->rf", weights, np.array(values)) / weights.sum(axis=0)[:, None]
