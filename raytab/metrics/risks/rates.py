"""A risk and its bounds, from the successes on members and on non-members.

If the attacker misses a share m of the members and n of the non-members, the risk is (n − m) ÷ n: of the people who
would have been safe, the share whom being in the training table gives away.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv

# An attacker who misses almost nobody leaves a ratio of two tiny counts, whose upper bound is near 1 for any release.
LEAST_MISS_RATE = 0.25
# The highest of many upper bounds holds whenever that of the truly strongest attempt does, so it needs no correction.
# The method is approximate, and a tail a little under 2.5% keeps it within that when one side has few people.
_UPPER_TAIL = 0.02


@dataclass(frozen=True)
class Counts:
    """The people who were attacked and the successes among them. The arrays broadcast, one entry a comparison."""

    member_hits: np.ndarray
    members: np.ndarray
    non_member_hits: np.ndarray
    non_members: np.ndarray

    @classmethod
    def of(cls, *counts: np.ndarray | int) -> "Counts":
        """Return the four counts as arrays of one shape."""
        return cls(*np.broadcast_arrays(*(np.asarray(count, dtype=float) for count in counts)))

    def take(self, index: np.ndarray) -> "Counts":
        """Return the comparisons that an array of positions or a mask selects."""
        return Counts(
            self.member_hits[index], self.members[index], self.non_member_hits[index], self.non_members[index]
        )

    def estimate(self, least_miss_rate: float | np.ndarray = 0) -> np.ndarray:
        """Return the risk, from 0 to 1. The non-members' miss rate counts as no less than `least_miss_rate`."""
        control = self.non_member_hits / self.non_members
        room = np.maximum(np.maximum(1 - control, least_miss_rate), 1e-12)
        return np.clip((self.member_hits / self.members - control) / room, 0, 1)

    def z_score(self) -> np.ndarray:
        """Return the members' excess of successes, in standard deviations of what random labels would give."""
        people = self.members + self.non_members
        rate = (self.member_hits + self.non_member_hits) / people
        variance = rate * (1 - rate) * self.members * self.non_members / (people - 1)
        return (self.member_hits - rate * self.members) / np.sqrt(np.maximum(variance, 1e-12))

    def lower_bound(self, tail: float | np.ndarray) -> np.ndarray:
        """Return a lower bound on the risk, which fails with probability `tail`.

        Exact bounds on the two miss rates are combined into one on their ratio by the method of variance estimates
        recovery (MOVER).
        """
        ours, theirs = self._miss_rates()
        our_high = 1 - _lowest_rate(self.member_hits, self.members, tail)
        their_low = _lowest_rate(self.non_members - self.non_member_hits, self.non_members, tail)
        return np.clip(1 - 1 / np.maximum(_lowest_ratio(theirs, their_low, ours, our_high), 1e-12), 0, 1)

    def upper_bound(self, least_miss_rate: float | np.ndarray = 0) -> np.ndarray:
        """Return an upper bound on what `estimate` estimates."""
        ours, theirs = self._miss_rates()
        our_low = _lowest_rate(self.members - self.member_hits, self.members, _UPPER_TAIL)
        their_high = 1 - _lowest_rate(self.non_member_hits, self.non_members, _UPPER_TAIL)
        of_ratio = 1 - _lowest_ratio(ours, our_low, theirs, their_high)
        of_difference = theirs - ours + np.hypot(ours - our_low, their_high - theirs)
        return np.clip(np.minimum(of_ratio, of_difference / np.maximum(least_miss_rate, 1e-12)), 0, 1)

    def _miss_rates(self) -> tuple[np.ndarray, np.ndarray]:
        return 1 - self.member_hits / self.members, 1 - self.non_member_hits / self.non_members


def _lowest_rate(events: np.ndarray, trials: np.ndarray, tail: float | np.ndarray) -> np.ndarray:
    """Return Clopper and Pearson's lower bound on a rate."""
    return np.where(events > 0, betaincinv(np.maximum(events, 1), trials - events + 1, tail), 0)


def _lowest_ratio(top: np.ndarray, top_low: np.ndarray, bottom: np.ndarray, bottom_high: np.ndarray) -> np.ndarray:
    """Return the ratio θ at which top − θ · bottom is as large as its own margin of error."""
    constant = top_low * (2 * top - top_low)
    quadratic = bottom_high * (2 * bottom - bottom_high)
    root = np.sqrt(np.maximum((top * bottom) ** 2 - constant * quadratic, 0))
    return constant / np.maximum(top * bottom + root, 1e-300)
