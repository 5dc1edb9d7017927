"""A lower bound on ε from one training run (Steinke, Nasr and Jagielski, 2023).

Each canary is put in the training rows by its own fair coin. An attacker guesses the coins of the canaries that it
scores highest and lowest, and abstains on the rest. Differential privacy limits how many guesses can be right.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import bdtrc, expit

ALPHA = 0.05  # the chance, over everything that is tried, of a bound above the true ε
FEWEST_GUESSES = 8
_LARGEST_EPSILON = 30  # past this, a guess is right with a chance that rounds to 1


@dataclass(frozen=True)
class Guesses:
    """One attack's guesses at one threshold: `correct` of those `made` were right, among so many `canaries`."""

    canaries: int
    made: int
    correct: int
    attack: str = ""

    def p_value(self, epsilon: float, delta: float) -> float:
        """Return the most that the chance of so many right guesses can be, if the generator is (ε, δ)-private."""
        shortfalls = np.arange(self.correct + 1 if delta else 1)
        at_least = bdtrc(self.correct - shortfalls - 1, self.made, expit(epsilon))
        slope = np.max((at_least[1:] - at_least[0]) / shortfalls[1:], initial=0)
        return min(float(at_least[0] + 2 * self.canaries * delta * slope), 1.0)

    def bound(self, delta: float, alpha: float = ALPHA) -> float:
        """Return the ε below which these guesses have a p-value under `alpha`, or 0 if there is none."""
        if self.p_value(0, delta) >= alpha:
            return 0.0
        return brentq(lambda epsilon: self.p_value(epsilon, delta) - alpha, 0, _LARGEST_EPSILON, xtol=1e-9)


def thresholds(canaries: int) -> list[tuple[int, int]]:
    """Return the thresholds to try, each as how many canaries to guess "in" and how many "out".

    They depend on the number of canaries alone, since the p-value needs the number of guesses to be fixed beforehand.
    Guessing only "in" suits a leak that gives some included canaries away and says nothing of the others.
    """
    sizes = [int(canaries / 2 ** (step / 2)) for step in range(2, 2 * canaries.bit_length())]
    both = [(size, size) for size in sizes[::2] if 2 * size >= FEWEST_GUESSES]
    return both + [(size, 0) for size in sizes if size >= FEWEST_GUESSES]


def _upper_group(descending: np.ndarray) -> int:
    """Return the size of the upper group, when sorted scores are cut where the two groups differ most (Otsu's rule)."""
    finite = descending[np.isfinite(descending)]
    if len(finite) < 2:
        return len(finite)
    above = np.arange(1, len(finite))
    excess = np.cumsum(finite - finite.mean())[:-1]
    return int(above[np.argmax(excess**2 / (above * (len(finite) - above)))])


@dataclass(frozen=True)
class Trials:
    """Every attack's guesses at every threshold, on one of so many `kinds` of canary.

    The kinds share `ALPHA` equally, and a kind's trials share its part (Bonferroni's correction). So the largest bound
    of any trial of any kind still holds with 95% confidence.
    """

    tried: list[Guesses]
    kinds: int

    @classmethod
    def of(cls, scores: Mapping[str, np.ndarray], included: np.ndarray, kinds: int) -> "Trials":
        """Guess from each attack's scores. Ties go by position, so the canaries' order must not depend on the coins."""
        canaries = len(included)
        tried = []
        for attack, own in scores.items():
            order = np.argsort(-own, kind="stable")
            ranked = included[order]
            # One more threshold follows the scores. It guesses every canary, so its number of guesses is still fixed.
            upper = _upper_group(own[order])
            for inside, outside in [(upper, canaries - upper), *thresholds(canaries)]:
                correct = np.count_nonzero(ranked[:inside]) + np.count_nonzero(~ranked[canaries - outside :])
                tried.append(Guesses(canaries, inside + outside, int(correct), attack))
        return cls(tried, kinds)

    @property
    def correction(self) -> int:
        """The factor by which one trial's p-value is raised."""
        return self.kinds * len(self.tried)

    def p_value(self, epsilon: float, delta: float) -> float:
        """Return the corrected p-value of the claim that the generator is (ε, δ)-private."""
        return min(self.correction * min(guesses.p_value(epsilon, delta) for guesses in self.tried), 1.0)

    def bound(self, delta: float) -> tuple[float, Guesses | None]:
        """Return the corrected lower bound on ε, and the guesses that give it if it is above 0."""
        alpha = ALPHA / self.correction
        epsilon = 0.0
        best = None
        for guesses in self.tried:
            if guesses.p_value(epsilon, delta) < alpha:  # or else it cannot raise the bound
                epsilon = guesses.bound(delta, alpha)
                best = guesses
        return epsilon, best
