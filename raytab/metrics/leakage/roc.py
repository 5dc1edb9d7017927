"""One attack's ROC statistics. A higher score means "member"."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize, stats

Interval = tuple[float, float]


def allowed_alarms(fpr: float, non_members: int) -> int:
    return int(fpr * non_members + 1e-9)


@dataclass(frozen=True)
class Roc:
    members: np.ndarray  # scores, ascending
    non_members: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, is_member: np.ndarray) -> "Roc":
        return cls(np.sort(scores[is_member]), np.sort(scores[~is_member]))

    @cached_property
    def auc(self) -> float:
        """The chance that a member outscores a non-member. A tie is a coin toss, so chance is 0.5."""
        return float(_share_below(self.members, self.non_members).mean())

    def hits(self, alarms: int) -> int:
        """Members caught with at most `alarms` false alarms. A tie with one more is a miss."""
        if alarms >= len(self.non_members):
            return len(self.members)
        return len(self.members) - int(np.searchsorted(self.members, self.non_members[-alarms - 1], "right"))

    def tpr(self, fpr: float) -> float:
        return self.hits(allowed_alarms(fpr, len(self.non_members))) / len(self.members)

    def auc_interval(self, tail: float) -> Interval:
        """Bounds that each fail with probability `tail`: the wider of DeLong's and Newcombe's.

        DeLong's follows the data but collapses for few rows or an AUC near 1. Newcombe's score interval
        does not, but assumes a shape of ROC curve.
        """
        m, n, z = len(self.members), len(self.non_members), stats.norm.isf(tail)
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
        """Distribution-free bounds. Half of `tail` covers the threshold, which is itself an estimate."""
        m, alarms = len(self.members), stats.binom(len(self.non_members), fpr)
        fewest, most = int(alarms.ppf(tail / 2)) - 1, int(alarms.isf(tail / 2))
        low = _binomial_low(self.hits(fewest), m, tail / 2) if fpr and fewest >= 0 else 0.0
        return low, _binomial_high(self.hits(most if fpr else 0), m, tail / 2)

    def epsilon_low(self, fpr: float, tail: float) -> float:
        """ε-differential privacy demands TPR ≤ e^ε·FPR, so a lower bound on their ratio is one on ε."""
        alarms = allowed_alarms(fpr, len(self.non_members))
        tpr_low = _binomial_low(self.hits(alarms), len(self.members), tail / 2)
        return float(np.log(max(tpr_low / _binomial_high(alarms, len(self.non_members), tail / 2), 1)))

    def curve(self, points: int = 60) -> tuple[np.ndarray, np.ndarray]:
        """FPR and TPR, spaced for a log axis."""
        alarms = np.unique(np.geomspace(1, len(self.non_members), points).round().astype(int))
        return alarms / len(self.non_members), np.array([self.hits(k) for k in alarms]) / len(self.members)


def _share_below(scores: np.ndarray, ascending: np.ndarray) -> np.ndarray:
    below = np.searchsorted(ascending, scores, "left") + np.searchsorted(ascending, scores, "right")
    return below / (2 * len(ascending))


def _binomial_low(count: int, trials: int, tail: float) -> float:
    """Clopper and Pearson's exact bound."""
    return float(stats.beta.ppf(tail, count, trials - count + 1)) if count else 0.0


def _binomial_high(count: int, trials: int, tail: float) -> float:
    return 1 - _binomial_low(trials - count, trials, tail)
