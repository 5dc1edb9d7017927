"""Attacks that compute features of each row under a release, and learn membership from labelled rows."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
import xgboost
from sklearn.linear_model import LogisticRegression

from raytab.attacks.base import Attack
from raytab.attacks.evidence import UNKNOWN, Evidence, Release, Shadow
from raytab.support.seeds import derive_seed

_MOST_SHADOWS = 32  # to learn from, which bounds the driver's memory


@dataclass(frozen=True)
class Trees:
    """Starting from the unlearned score, they do no worse than it when there are few rows to learn from."""

    booster: xgboost.Booster
    slope: float
    intercept: float

    @classmethod
    def fit(cls, features: np.ndarray, is_member: np.ndarray, seed: int) -> "Trees":
        unlearned = np.nan_to_num(features[:, -1:]).astype(float)
        line = LogisticRegression().fit(unlearned, is_member)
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
        data = xgboost.QuantileDMatrix(features, is_member, base_margin=line.decision_function(unlearned), max_bin=64)
        # Many features hold more to learn, and take more rounds.
        rounds = int(np.clip(np.sqrt(features.size / 40), 20, 150 if features.shape[1] < 100 else 400))
        return cls(xgboost.train(settings, data, rounds), line.coef_.item(), line.intercept_.item())

    def score(self, features: np.ndarray) -> np.ndarray:
        margin = self.slope * np.nan_to_num(features[:, -1]) + self.intercept
        return self.booster.inplace_predict(features, base_margin=margin, predict_type="margin")


class ShadowFitted(Attack):
    """Boosted trees, fitted on the shadows' features and applied to the target's."""

    @abstractmethod
    def compute(self, evidence: Evidence, releases: Sequence[Release]) -> list[np.ndarray]:
        """Candidates × features for each release, the last an unlearned score. None may use its labels."""

    def features(self, evidence: Evidence, releases: Sequence[Release]) -> list[np.ndarray]:
        """As `compute`, but shared with any stacked attack."""
        key = (type(self), repr(self), *(release.name for release in releases))
        return evidence.once(key, lambda: self.compute(evidence, releases))

    def score(self, evidence: Evidence) -> np.ndarray:
        trees = evidence.once((type(self), repr(self)), lambda: self._fit(evidence))
        return trees.score(self.features(evidence, [evidence.target])[0])

    def _fit(self, evidence: Evidence) -> Trees:
        shadows = evidence.shadows[:_MOST_SHADOWS]
        features = np.concatenate(self.features(evidence, shadows))
        labels = np.concatenate([shadow.is_member for shadow in shadows])
        return evidence.lab.gather([partial(Trees.fit, features, labels, derive_seed(evidence.seed, "trees"))])[0]


def learn_from_known(evidence: Evidence, features: np.ndarray) -> np.ndarray:
    """Scores from trees fitted on the candidates whose membership is known; with none, the unlearned score."""
    known = evidence.known_members != UNKNOWN
    if not known.any():
        return features[:, -1]
    return Trees.fit(features[known], evidence.known_members[known], derive_seed(evidence.seed, "trees")).score(
        features
    )


def other_shadows(evidence: Evidence, release: Release, most: int) -> list[Shadow]:
    """Equally many for a shadow and for a target, so that their features are alike."""
    shadows = evidence.shadows
    start = next((index + 1 for index, shadow in enumerate(shadows) if shadow is release), 0)
    return [shadows[(start + step) % len(shadows)] for step in range(min(most, len(shadows) - 1))]


def masked_mean(values: Sequence[np.ndarray], included: Sequence[np.ndarray]) -> np.ndarray:
    """Over models, of each one's rows × features, where its mask has the row; NaN where none does."""
    weights = np.array(included, dtype=np.float32)
    with np.errstate(invalid="ignore"):
        return np.einsum("mr,mrf->rf", weights, np.array(values)) / weights.sum(axis=0)[:, None]
