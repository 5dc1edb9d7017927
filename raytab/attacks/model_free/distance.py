"""Distance attacks, as in Synth-MIA (Ward et al., 2025).

A generator that memorises puts synthetic rows near its training rows. Each attack here measures, in its own way, how
near the synthetic rows come to a candidate.
"""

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
    """Distance to closest record: the nearer the nearest synthetic row, the likelier the candidate is a member."""

    def score(self, evidence: Evidence) -> np.ndarray:
        return -synthetic_view(evidence).closest


class DcrRanks(Attack):
    """DCR that a change of units cannot defeat.

    Each numeric column of the synthetic table is first mapped, rank for rank, onto the candidates' own values.
    """

    def score(self, evidence: Evidence) -> np.ndarray:
        candidates = evidence.candidates
        synthetic = evidence.synthetic
        synthetic_quantiles = NormalQuantiles.fit(synthetic.values, count=1000)
        real_quantiles = NormalQuantiles.fit(candidates.values, count=1000)
        in_real_units = real_quantiles.inverse(synthetic_quantiles.forward(synthetic.values))
        unchanged = synthetic.schema.categorical | np.isnan(synthetic.values)
        matched = Table(synthetic.schema, np.where(unchanged, synthetic.values, in_real_units))
        embed = Embedding.fit(candidates)
        return -nearest(embed(candidates), embed(matched), 1).distance[:, 0]


class DcrDiff(OnSyntheticAndReference):
    """DCR that allows for crowding: a member is nearer to the synthetic rows than to real reference rows.

    The score is the distance to the nearest reference row, minus that to the nearest synthetic row.
    """

    def score(self, evidence: Evidence) -> np.ndarray:
        return reference_view(evidence).closest - synthetic_view(evidence).closest


class MonteCarlo(OnSynthetic):
    """A member has many synthetic rows around it.

    The score is the share of synthetic rows within a radius, which is the median of the candidates' nearest distances.
    """

    def score(self, evidence: Evidence) -> np.ndarray:
        view = synthetic_view(evidence)
        return view.share_within(float(np.median(view.closest)))


class LocalNeighborhood(OnSynthetic):
    """A member has many synthetic rows around it. The score is the share of them within a fixed `radius`."""

    radius: PositiveFloat = 1.0

    def score(self, evidence: Evidence) -> np.ndarray:
        return synthetic_view(evidence).share_within(self.radius)


class Dpi(OnSyntheticAndReference):
    """The data plagiarism index: around a member, synthetic rows outnumber reference rows.

    The score is the number of synthetic rows among the `k` nearest of both tables together. That ranks the candidates
    as the ratio of synthetic to reference rows does.
    """

    k: PositiveInt = 20

    def score(self, evidence: Evidence) -> np.ndarray:
        synthetic = synthetic_view(evidence).nearest(self.k).distance
        both = np.hstack([synthetic, reference_view(evidence).nearest(self.k).distance])
        k = min(self.k, both.shape[1])
        kth_distance = np.partition(both, k - 1, axis=1)[:, k - 1, None]
        # Rows tied for the last places share them.
        share_of_tie = (k - (both < kth_distance).sum(axis=1)) / (both == kth_distance).sum(axis=1)
        return (synthetic < kth_distance).sum(axis=1) + share_of_tie * (synthetic == kth_distance).sum(axis=1)
