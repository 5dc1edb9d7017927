"""Calibrated residuals: how a denoiser errs on a row, against how denoisers that never saw it do."""

from collections.abc import Sequence

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from raytab.attacks.diffusion.base import DiffusionAttack, ThroughProxies
from raytab.attacks.diffusion.probes import ResidualStatistics
from raytab.attacks.evidence import Evidence, Release
from raytab.attacks.lab import fetch_features
from raytab.attacks.learning import ShadowFitted, learn_from_known, masked_mean, other_shadows
from raytab.support.seeds import derive_seed


class _Residuals(DiffusionAttack):
    noise_pairs: PositiveInt = 16

    def probe(self, evidence: Evidence) -> ResidualStatistics:
        return ResidualStatistics(self.noise_pairs, self.timesteps, derive_seed(evidence.seed, "noise"))

    def passes_per_row(self) -> int:
        return 2 * self.noise_pairs * len(self.timesteps or range(7))


class _Calibrated(_Residuals, ShadowFitted):
    calibrators: NonNegativeInt = 3

    def compute(self, evidence: Evidence, releases: Sequence[Release]) -> list[np.ndarray]:
        panels = [other_shadows(evidence, release, self.calibrators) for release in releases]
        requests = [
            (self.denoiser(evidence, judge), release.candidates)
            for release, panel in zip(releases, panels, strict=True)
            for judge in (release, *panel)
        ]
        statistics = map(fetch_features, evidence.lab.probe(self.probe(evidence), requests))
        features = []
        for release, panel in zip(releases, panels, strict=True):
            own, others = next(statistics), [next(statistics) for _ in panel]
            if panel:
                expected = masked_mean(others, [~shadow.trained_on(release.candidates) for shadow in panel])
                own = np.hstack([own, _with_unlearned(own - expected)])
            else:
                own = _with_unlearned(own)
            features.append(np.hstack([release.candidates.values, own], dtype=np.float32))
        return features

    def passes_per_row(self) -> int:
        return (1 + self.calibrators) * super().passes_per_row()


def _with_unlearned(statistics: np.ndarray) -> np.ndarray:
    """Members have lower residuals all round."""
    return np.column_stack([statistics, -statistics.mean(axis=1)])


class WhiteBox(_Calibrated):
    needs = ("weights", "shadows")


class BlackBox(_Calibrated, ThroughProxies):
    pass


class KnownMembers(_Residuals):
    """White-box without shadows, for a model that raytab cannot train."""

    needs = ("weights", "known_members")

    def score(self, evidence: Evidence) -> np.ndarray:
        request = (self.denoiser(evidence, evidence.target), evidence.candidates)
        statistics = evidence.once_for_target(
            repr(self), lambda: fetch_features(evidence.lab.probe(self.probe(evidence), [request])[0])
        )
        return learn_from_known(evidence, _with_unlearned(statistics))
