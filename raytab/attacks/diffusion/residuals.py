"""The calibrated residuals attack.

A denoiser errs less on a row that it was trained on. But some rows are easy for any model, so the attack also
measures each row under shadow models that never saw it, and looks at the difference.

The errors are summarised for each timestep and column by `ResidualStatistics`. The base score is the mean of their
differences from the shadows', negated. Boosted trees correct it from the row's values and all the statistics.
"""

from collections.abc import Sequence

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from raytab.attacks.diffusion.base import DiffusionAttack, ThroughProxies
from raytab.attacks.diffusion.probes import ResidualStatistics
from raytab.attacks.evidence import Evidence, Release
from raytab.attacks.lab import fetch_features
from raytab.attacks.learning import ShadowFitted, calibration_shadows, learn_from_known, masked_mean
from raytab.support.seeds import derive_seed


class _Residuals(DiffusionAttack):
    noise_pairs: PositiveInt = 16

    def probe(self, evidence: Evidence) -> ResidualStatistics:
        """Return the probe, which has the same noise for the target and the shadows."""
        return ResidualStatistics(self.noise_pairs, self.timesteps, derive_seed(evidence.seed, "noise"))

    def passes_per_row(self) -> int:
        return 2 * self.noise_pairs * self.timestep_count()


class _Calibrated(_Residuals, ShadowFitted):
    calibrators: NonNegativeInt = 3  # the shadows that each release is compared with

    def compute(self, evidence: Evidence, releases: Sequence[Release]) -> list[np.ndarray]:
        calibrators = [calibration_shadows(evidence, release, self.calibrators) for release in releases]
        # A release's candidates are probed under its own model, then under that of each of its calibrators.
        requests = [
            (self.denoiser(evidence, probed), release.candidates)
            for release, shadows in zip(releases, calibrators, strict=True)
            for probed in (release, *shadows)
        ]
        statistics = map(fetch_features, evidence.lab.probe(self.probe(evidence), requests))
        features = []
        for release, shadows in zip(releases, calibrators, strict=True):
            own = next(statistics)
            if shadows:
                under_shadows = [next(statistics) for _ in shadows]
                unseen = [~shadow.trained_on(release.candidates) for shadow in shadows]
                expected = masked_mean(under_shadows, unseen)
                parts = [own, _with_base_score(own - expected)]
            else:
                parts = [_with_base_score(own)]
            features.append(np.hstack([release.candidates.values, *parts], dtype=np.float32))
        return features

    def passes_per_row(self) -> int:
        return (1 + self.calibrators) * super().passes_per_row()


def _with_base_score(statistics: np.ndarray) -> np.ndarray:
    """Append the base score, which is higher where the residuals are lower all round."""
    return np.column_stack([statistics, -statistics.mean(axis=1)])


class WhiteBox(_Calibrated):
    """Calibrated residuals under the target's own model."""

    needs = ("weights", "shadows")


class BlackBox(_Calibrated, ThroughProxies):
    """Calibrated residuals under a proxy, trained on the target's synthetic rows."""


class KnownMembers(_Residuals):
    """Residuals under the target's own model, for a model that raytab cannot train.

    With no shadows there is no calibration. The trees learn from the candidates whose membership is known.
    """

    needs = ("weights", "known_members")

    def score(self, evidence: Evidence) -> np.ndarray:
        request = (self.denoiser(evidence, evidence.target), evidence.candidates)
        statistics = evidence.once_for_target(
            repr(self), lambda: fetch_features(evidence.lab.probe(self.probe(evidence), [request])[0])
        )
        return learn_from_known(evidence, _with_base_score(statistics))
