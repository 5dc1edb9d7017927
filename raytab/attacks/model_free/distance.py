"""Distance attacks, as in Synth-MIA (Ward et al., 2025). S is synthetic and R is reference."""

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from raytab.attacks.base import Attack
from raytab.attacks.evidence import Evidence
from raytab.attacks.model_free.geometry import (
    OnSynthetic,
    OnSyntheticAndReference,
    reference_view,
    synthetic_view,
)
from raytab.tables import Table
from raytab.tables.geometry.embedding import Embedding
from raytab.tables.geometry.quantiles import NormalQuantiles
from raytab.tables.geometry.search import nearest


class Dcr(OnSynthetic):
    def score(self, evidence: Evidence) -> np.ndarray:
        return -synthetic_view(evidence).closest


class DcrRanks(Attack):
    """DCR once each numeric column of S has the candidates' marginal, which undoes a change of units."""

    def score(self, evidence: Evidence) -> np.ndarray:
        candidates, synthetic = evidence.candidates, evidence.synthetic
        own, real = (NormalQuantiles.fit(table.values, count=1000) for table in (synthetic, candidates))
        kept = synthetic.schema.categorical | np.isnan(synthetic.values)
        matched = Table(synthetic.schema, np.where(kept, synthetic.values, real.inverse(own.forward(synthetic.values))))
        embed = Embedding.fit(candidates)
        return -nearest(embed(candidates), embed(matched), 1).distance[:, 0]


class DcrDiff(OnSyntheticAndReference):
    def score(self, evidence: Evidence) -> np.ndarray:
        return reference_view(evidence).closest - synthetic_view(evidence).closest


class MonteCarlo(OnSynthetic):
    def score(self, evidence: Evidence) -> np.ndarray:
        view = synthetic_view(evidence)
        return view.share_within(float(np.median(view.closest)))


class LocalNeighborhood(OnSynthetic):
    radius: PositiveFloat = 1.0

    def score(self, evidence: Evidence) -> np.ndarray:
        return synthetic_view(evidence).share_within(self.radius)


class Dpi(OnSyntheticAndReference):
    """The count from S among the k nearest in S ∪ R, which ranks rows as the ratio of S to R does."""

    k: PositiveInt = 20

    def score(self, evidence: Evidence) -> np.ndarray:
        synthetic = synthetic_view(evidence).nearest(self.k).distance
        both = np.hstack([synthetic, reference_view(evidence).nearest(self.k).distance])
        k = min(self.k, both.shape[1])
        edge = np.partition(both, k - 1, axis=1)[:, k - 1, None]
        # Rows tied for the last places share them.
        share_of_tie = (k - (both < edge).sum(axis=1)) / (both == edge).sum(axis=1)
        return (synthetic < edge).sum(axis=1) + share_of_tie * (synthetic == edge).sum(axis=1)
