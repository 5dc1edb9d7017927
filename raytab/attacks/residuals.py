"""Calibrated residuals: how a denoiser errs on a row, against how denoisers that never saw it do."""

from collections.abc import Sequence

import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from raytab.attacks.diffusion import DiffusionAttack, ThroughProxies
from raytab.attacks.evidence import Evidence, Release, Shadow
from raytab.attacks.lab import collect
from raytab.attacks.probes import ResidualStatistics
from raytab.attacks.signals import ShadowFitted, learn_from_known
from raytab.seeds import derive_seed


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
        statistics = map(collect, evidence.lab.probe(self.probe(evidence), requests))
        features = []
        for release, panel in zip(releases, panels, strict=True):
            own, others = next(statistics), [next(statistics) for _ in panel]
            features.append(np.hstack([own, own - mean_when_out(release, panel, others)]) if panel else own)
        return features

    def passes_per_row(self) -> int:
        return (1 + self.calibrators) * super().passes_per_row()


def other_shadows(evidence: Evidence, release: Release, most: int) -> list[Shadow]:
    """Equally many for a shadow and for a target, so that their features are alike."""
    shadows = evidence.shadows
    start = next((index + 1 for index, shadow in enumerate(shadows) if shadow is release), 0)
    return [shadows[(start + step) % len(shadows)] for step in range(min(most, len(shadows) - 1))]


def mean_when_out(release: Release, panel: Sequence[Shadow], values: Sequence[np.ndarray]) -> np.ndarray:
    """For each candidate, the mean over the shadows that did not train on it; NaN if they all did."""
    out = np.array([~shadow.trained_on(release.candidates) for shadow in panel], dtype=np.float32)
    with np.errstate(invalid="ignore"):
        return np.einsum("sr,srf->rf", out, np.array(values)) / out.sum(axis=0)[:, None]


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
            repr(self), lambda: collect(evidence.lab.probe(self.probe(evidence), [request])[0])
        )
        return learn_from_known(evidence, statistics, unlearned=-statistics.mean(axis=1))
