"""Density attacks, as in Synth-MIA (Ward et al., 2025). S is synthetic and R is reference."""

import numpy as np
from pydantic import PositiveInt

from raytab.attacks.evidence import Evidence
from raytab.attacks.model_free.geometry import (
    OnSynthetic,
    OnSyntheticAndReference,
    View,
    reference_view,
    synthetic_view,
)

_CELLS = 2**22


class Density(OnSynthetic):
    def score(self, evidence: Evidence) -> np.ndarray:
        return synthetic_view(evidence).log_density


class Domias(OnSyntheticAndReference):
    def score(self, evidence: Evidence) -> np.ndarray:
        return synthetic_view(evidence).log_density - reference_view(evidence).log_density


class GenLra(OnSyntheticAndReference):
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
