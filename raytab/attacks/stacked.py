"""One classifier, fitted on shadows, over every kind of signal that a threat model allows."""

from collections.abc import Sequence
from functools import partial
from typing import ClassVar

import numpy as np

from raytab.attacks.diffusion import residuals
from raytab.attacks.ensemble.gower import gower_features
from raytab.attacks.evidence import Evidence, Need, Release, Shadow
from raytab.attacks.learning import ShadowFitted
from raytab.attacks.model_free import density, distance
from raytab.attacks.model_free.geometry import MAX_REFERENCE_ROWS
from raytab.attacks.neighbors.attack import FromShadows
from raytab.generators.specs import Spec
from raytab.tables import Table

_MODEL_FREE = (
    *(distance.Dcr(), distance.DcrDiff(), density.Density(), distance.MonteCarlo()),
    *(distance.LocalNeighborhood(), distance.Dpi(k=5), distance.Dpi(k=20), density.GenLra(k=5)),
    *(density.GenLra(k=200), density.Domias()),
)


class _Geometry(ShadowFitted):
    """The Gower features, and the scores of the distance and density attacks."""

    needs = ("synthetic", "reference", "shadows")

    def compute(self, evidence: Evidence, releases: Sequence[Release]) -> list[np.ndarray]:
        calls = []
        for release in releases:
            reference = release.unused(evidence.reference) if isinstance(release, Shadow) else evidence.reference
            tables = release.candidates, evidence.rows_of(release), reference.take(slice(MAX_REFERENCE_ROWS))
            calls.append(partial(_geometry_features, *tables))
        return evidence.lab.gather(calls)


def _geometry_features(candidates: Table, synthetic: Table, reference: Table) -> np.ndarray:
    evidence = Evidence(Release("release", candidates, synthetic, None), 0, {"reference": reference})
    scores = [attack.score(evidence) for attack in _MODEL_FREE]
    return np.column_stack([gower_features(candidates, synthetic), *scores]).astype(np.float32)


class BlackBox(ShadowFitted):
    needs: ClassVar[tuple[Need, ...]] = ("synthetic", "reference", "shadows")
    proxy_residuals: residuals.BlackBox = residuals.BlackBox()

    def signals(self, evidence: Evidence) -> list[ShadowFitted]:
        """Return the attacks whose features are joined. The last one's base score is where the trees start."""
        proxies = [self.proxy_residuals] if self.proxy_residuals.suits(evidence.recipe) else []
        return [_Geometry(), *proxies, FromShadows()]

    def plan(self, evidence: Evidence) -> list[Spec]:
        return [spec for signal in self.signals(evidence) for spec in signal.plan(evidence.only(signal.needs))]

    def compute(self, evidence: Evidence, releases: Sequence[Release]) -> list[np.ndarray]:
        parts = [signal.features(evidence, releases) for signal in self.signals(evidence)]
        return [np.hstack(features) for features in zip(*parts, strict=True)]


class WhiteBox(BlackBox):
    needs = ("synthetic", "reference", "shadows", "weights")
    own_residuals: residuals.WhiteBox = residuals.WhiteBox()

    def signals(self, evidence: Evidence) -> list[ShadowFitted]:
        return [*super().signals(evidence), self.own_residuals]
