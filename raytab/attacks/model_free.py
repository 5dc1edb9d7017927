"""Distance and density attacks, as in Synth-MIA (Ward et al., 2025). S is synthetic and R is reference."""

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from raytab.attacks.base import Attack
from raytab.attacks.evidence import Evidence
from raytab.attacks.geometry import View, reference_view, synthetic_view
from raytab.neighbors import nearest
from raytab.tables import Table
from raytab.tables.embedding import Embedding
from raytab.tables.quantiles import NormalQuantiles

_CELLS = 2**22


class _OnSynthetic(Attack):
    family = "geometry"


class _OnBoth(_OnSynthetic):
    needs = ("synthetic", "reference")


class Dcr(_OnSynthetic):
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


class DcrDiff(_OnBoth):
    def score(self, evidence: Evidence) -> np.ndarray:
        return reference_view(evidence).closest - synthetic_view(evidence).closest


class Density(_OnSynthetic):
    def score(self, evidence: Evidence) -> np.ndarray:
        return synthetic_view(evidence).log_density


class Domias(_OnBoth):
    def score(self, evidence: Evidence) -> np.ndarray:
        return synthetic_view(evidence).log_density - reference_view(evidence).log_density


class MonteCarlo(_OnSynthetic):
    def score(self, evidence: Evidence) -> np.ndarray:
        view = synthetic_view(evidence)
        return view.share_within(float(np.median(view.closest)))


class LocalNeighborhood(_OnSynthetic):
    radius: PositiveFloat = 1.0

    def score(self, evidence: Evidence) -> np.ndarray:
        return synthetic_view(evidence).share_within(self.radius)


class Dpi(_OnBoth):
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


class GenLra(_OnBoth):
    """How much likelier the k nearest rows of S become when the candidate joins R.

    At a fixed bandwidth, joining adds one kernel term, so nothing is refitted.
    """

    k: PositiveInt = 200

    def score(self, evidence: Evidence) -> np.ndarray:
        synthetic, reference = synthetic_view(evidence), reference_view(evidence)
        k = max(self.k, synthetic.depth)
        gains = evidence.once_for_target(("gen_lra", k), lambda: _log_gains(synthetic, reference, k))
        return gains[:, : self.k].sum(axis=1)


def _log_gains(synthetic: View, reference: View, k: int) -> np.ndarray:
    index = synthetic.nearest(k).index
    used = np.flatnonzero(np.bincount(index.ravel()))
    without = np.zeros(len(synthetic.rows))
    without[used] = reference.kde.log_kernel_sum(synthetic.rows[used])
    rows, candidates = reference.kde.whiten(synthetic.rows), reference.kde.whiten(synthetic.candidates)
    gains = np.empty(index.shape)
    for part in np.array_split(np.arange(len(index)), 1 + index.size * rows.shape[1] // _CELLS):
        gaps = rows[index[part]]
        gaps -= candidates[part, None]
        gains[part] = np.logaddexp(0, -np.einsum("ijk,ijk->ij", gaps, gaps) / 2 - without[index[part]])
    return gains
