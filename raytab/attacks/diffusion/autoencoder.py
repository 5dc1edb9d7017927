"""Attacks on the autoencoder of a latent diffusion model, which rebuilds its training rows better than others.

The features are the log of each column's reconstruction error. Their mean, negated, is the base score.
"""

from collections.abc import Sequence

import numpy as np
from pydantic import NonNegativeInt

from raytab.attacks.base import Attack
from raytab.attacks.evidence import Evidence, Release
from raytab.attacks.lab import ProbeRequest, fetch_features
from raytab.attacks.learning import ShadowFitted, calibration_shadows, learn_from_known, masked_mean
from raytab.generators.base import Autoencoding, Denoising
from raytab.support.errors import RunError
from raytab.tables import Table

_FLOOR = 1e-6  # smaller errors are rounding


def log_errors(model: Denoising, rows: Table) -> np.ndarray:
    """Return the log of each row's reconstruction error in each column, and then in all of them together."""
    if not isinstance(model, Autoencoding):
        raise RunError("the shadows have no autoencoder to compare the target's with")
    errors = model.reconstruction_errors(rows).cpu().numpy()
    return np.log(np.column_stack([errors, errors.mean(axis=1)]) + _FLOOR)


def _request(release: Release, rows: Table) -> ProbeRequest:
    assert release.model is not None
    return release.model, rows


class WhiteBox(ShadowFitted):
    """Reconstruction errors under the target's autoencoder, less those under shadows that never saw the row."""

    needs = ("weights", "autoencoder", "shadows")
    calibrators: NonNegativeInt = 3

    def compute(self, evidence: Evidence, releases: Sequence[Release]) -> list[np.ndarray]:
        return [self._features(evidence, release) for release in releases]

    def _features(self, evidence: Evidence, release: Release) -> np.ndarray:
        rows = release.candidates
        shadows = calibration_shadows(evidence, release, self.calibrators)
        requests = [_request(probed, rows) for probed in (release, *shadows)]
        own, *others = map(fetch_features, evidence.lab.probe(log_errors, requests))
        excess = own - masked_mean(others, [~shadow.trained_on(rows) for shadow in shadows]) if shadows else own
        return np.column_stack([own, excess, -excess.mean(axis=1)])


class KnownMembers(Attack):
    """Reconstruction errors under the target's autoencoder, learnt from the candidates whose membership is known."""

    needs = ("weights", "autoencoder", "known_members")

    def score(self, evidence: Evidence) -> np.ndarray:
        request = _request(evidence.target, evidence.candidates)
        errors = evidence.once_for_target(
            "reconstruction errors", lambda: fetch_features(evidence.lab.probe(log_errors, [request])[0])
        )
        return learn_from_known(evidence, np.column_stack([errors, -errors.mean(axis=1)]))
