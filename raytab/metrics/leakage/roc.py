"""One attack's ROC statistics. A higher score means "member"."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import optimize, special, stats

from raytab.support.caching import cached_property

Interval = tuple[float, float]
_ENRICHED_Z = 4.5  # strict, because every attack and FPR is a chance for a false alarm


def allowed_alarms(fpr: float, non_members: int) -> int:
    """Return how many non-members may be flagged at this rate."""
    return int(fpr * non_members + 1e-9)


@dataclass(frozen=True)
class Roc:
    """The scores of members and of non-members, each in ascending order."""

    members: np.ndarray
    non_members: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, is_member: np.ndarray) -> "Roc":
        return cls(np.sort(scores[is_member]), np.sort(scores[~is_member]))

    @cached_property
    def auc(self) -> float:
        """The chance that a member outscores a non-member. A tie is a coin toss, so chance is 0.5."""
        return float(_share_below(self.members, self.non_members).mean())

    def threshold(self, alarms: int) -> float:
        """Return the score that at most `alarms` non-members exceed."""
        return float(self.non_members[-alarms - 1]) if alarms < len(self.non_members) else -np.inf

    def hits(self, alarms: int) -> int:
        """Count the members caught with at most `alarms` false alarms. A tie with one more is a miss."""
        return _above_and_tied(self.members, self.threshold(alarms))[0]

    def hits_with_ties(self, alarms: int) -> int:
        """Count the members caught when the tie at the threshold is broken in the attacker's favour.

        If members clearly crowd into the tie, a finer score might put them all first, so they all count.
        Otherwise the attacker draws from the tie until the false alarms are spent. A constant score would
        else bound every TPR by 1.
        """
        threshold = self.threshold(alarms)
        members_above, members_tied = _above_and_tied(self.members, threshold)
        others_above, others_tied = _above_and_tied(self.non_members, threshold)
        if not members_tied:
            return members_above
        m, n = len(self.members), len(self.non_members)
        pooled = (members_tied + others_tied) / (m + n)
        noise = math.sqrt(pooled * (1 - pooled) * (1 / m + 1 / n))
        if members_tied / m - others_tied / n > _ENRICHED_Z * noise:
            return members_above + members_tied
        return members_above + math.ceil(members_tied * (alarms - others_above + 1) / (others_tied + 1))

    def tpr(self, fpr: float) -> float:
        """Return the share of members caught at this rate of false alarms."""
        return self.hits(allowed_alarms(fpr, len(self.non_members))) / len(self.members)

    def auc_interval(self, tail: float) -> Interval:
        """Return bounds that each fail with probability `tail`: the wider of DeLong's and Newcombe's.

        DeLong's follows the data but collapses for few rows or an AUC near 1. Newcombe's score interval
        does not, but assumes a shape of ROC curve.
        """
        m, n = len(self.members), len(self.non_members)
        z = -special.ndtri(tail)
        variance = _share_below(self.members, self.non_members).var() / max(m - 1, 1)
        variance += _share_below(self.non_members, self.members).var() / max(n - 1, 1)

        def outside(a: float) -> float:
            spread = 1 + ((m + n) / 2 - 1) * ((1 - a) / (2 - a) + a / (1 + a))
            return (a - self.auc) ** 2 - z**2 * a * (1 - a) * spread / (m * n)

        inside = np.clip(self.auc, 1e-12, 1 - 1e-12)
        low, high = (optimize.brentq(outside, end, inside) if end != self.auc else end for end in (0, 1))
        margin = z * variance**0.5
        return float(max(min(low, self.auc - margin), 0)), float(min(max(high, self.auc + margin), 1))

    def tpr_interval(self, fpr: float, tail: float) -> Interval:
        """Return distribution-free bounds. Half of `tail` covers the threshold, which is itself an estimate."""
        m = len(self.members)
        fewest, most = _plausible_alarms(len(self.non_members), fpr, tail / 2)
        low = _binomial_low(self.hits(fewest), m, tail / 2) if fewest >= 0 else 0.0
        return low, _binomial_high(self.hits_with_ties(most), m, tail / 2)

    def epsilon_low(self, fpr: float, tail: float) -> float:
        """Bound ε from below. ε-differential privacy demands TPR ≤ e^ε·FPR, so their ratio bounds it."""
        alarms = allowed_alarms(fpr, len(self.non_members))
        tpr_low = _binomial_low(self.hits(alarms), len(self.members), tail / 2)
        fpr_high = _binomial_high(alarms, len(self.non_members), tail / 2)
        return float(np.log(max(tpr_low / fpr_high, 1)))

    def curve(self, points: int) -> tuple[np.ndarray, np.ndarray]:
        """Return FPRs and TPRs: the point with no false alarm, and up to `points` more that suit a log axis."""
        alarms = np.unique([0, *np.geomspace(1, len(self.non_members), points).round().astype(int)])
        return alarms / len(self.non_members), np.array([self.hits(k) for k in alarms]) / len(self.members)


def _above_and_tied(ascending: np.ndarray, threshold: float) -> tuple[int, int]:
    start = int(ascending.searchsorted(threshold, "left"))
    end = int(ascending.searchsorted(threshold, "right"))
    return len(ascending) - end, end - start


def _share_below(scores: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    below = np.searchsorted(ascending, scores, "left") + np.searchsorted(ascending, scores, "right")
    return below / (2 * len(ascending))


@lru_cache(maxsize=256)  # every attack asks for the same
def _plausible_alarms(non_members: int, fpr: float, tail: float) -> tuple[int, int]:
    """Return the counts of false alarms between which the threshold for a true rate of `fpr` lies."""
    if not fpr:
        return -1, 0
    return int(stats.binom.ppf(tail, non_members, fpr)) - 1, int(stats.binom.isf(tail, non_members, fpr))


def _binomial_low(count: int, trials: int, tail: float) -> float:
    """Return Clopper and Pearson's exact lower bound."""
    return float(special.betaincinv(count, trials - count + 1, tail)) if count else 0.0


def _binomial_high(count: int, trials: int, tail: float) -> float:
    return 1 - _binomial_low(trials - count, trials, tail)
