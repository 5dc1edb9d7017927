"""Density attacks, as in Synth-MIA (Ward et al., 2025).

A generator that overfits puts more probability around its training rows than the population has there. These attacks
look for that with kernel density estimates.
"""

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

_CHUNK_VALUES = 2**22  # candidates × neighbours × dimensions that are held at once


class Density(OnSynthetic):
    """A member lies where synthetic rows are dense. The score is their log density at the candidate."""

    def score(self, evidence: Evidence) -> np.ndarray:
        return synthetic_view(evidence).log_density


class Domias(OnSyntheticAndReference):
    """DOMIAS: a member lies where synthetic rows are denser than real ones. The score is the log of that ratio."""

    def score(self, evidence: Evidence) -> np.ndarray:
        return synthetic_view(evidence).log_density - reference_view(evidence).log_density


class GenLra(OnSyntheticAndReference):
    """Gen-LRA: a member helps to explain the synthetic rows near it.

    The score is how much likelier the `k` nearest synthetic rows become, under the reference's density, when the
    candidate is added to the reference. At a fixed bandwidth that adds one kernel term, so nothing is refitted.
    """

    k: PositiveInt = 200

    def score(self, evidence: Evidence) -> np.ndarray:
        synthetic = synthetic_view(evidence)
        reference = reference_view(evidence)
        k = max(self.k, synthetic.depth)  # so that the attacks with a smaller k share one computation
        gains = evidence.once_for_target(("gen_lra", k), lambda: _log_gains(synthetic, reference, k))
        return gains[:, : self.k].sum(axis=1)


def _log_gains(synthetic: View, reference: View, k: int) -> np.ndarray:
    """Return candidates × k: the gain in each near synthetic row's log density when the candidate is added."""
    index = synthetic.nearest(k).index
    used = np.flatnonzero(np.bincount(index.ravel()))  # only these rows need a density
    log_sum_before = np.zeros(len(synthetic.rows))
    log_sum_before[used] = reference.kde.log_kernel_sum(synthetic.rows[used])
    rows = reference.kde.whiten(synthetic.rows)
    candidates = reference.kde.whiten(synthetic.candidates)
    gains = np.empty(index.shape)
    for part in np.array_split(np.arange(len(index)), 1 + index.size * rows.shape[1] // _CHUNK_VALUES):
        gaps = rows[index[part]]
        gaps -= candidates[part, None]
        log_kernel = -np.einsum("ijk,ijk->ij", gaps, gaps) / 2
        gains[part] = np.logaddexp(0, log_kernel - log_sum_before[index[part]])  # log(1 + kernel ÷ sum)
    return gains
