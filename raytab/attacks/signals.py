"""Attacks that compute features of each row under a release, and learn membership from labelled rows."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial

import numpy as np

from raytab.attacks.base import Attack
from raytab.attacks.evidence import UNKNOWN, Evidence, Release, Shadow
from raytab.attacks.trees import Trees
from raytab.seeds import derive_seed

_MOST_SHADOWS = 32  # to learn from, which bounds the driver's memory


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
