"""Exposure: a few members who stand above almost every non-member, which an average cannot show."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import hypergeom

from raytab.metrics.doubts import SIGNIFICANCE, Doubt, describe_p
from raytab.metrics.leakage.people import PersonScores
from raytab.metrics.leakage.roc import Roc
from raytab.support.settings import Record

ALARMS = np.array([0, 1, 3, 10])  # how many non-members may stand among the exposed
_ROWS_IN_MESSAGE = 10


class Exposure(Record):
    """The strongest sign that some members stand out. The p-value is corrected for every attack and cut-off."""

    detected: bool
    p_value: float
    attack: str
    opposite: bool  # whether it is the attack's lowest scores that stand out
    members: int  # how many score above all non-members but `alarms` of them
    alarms: int
    rows: tuple[int, ...]  # the exposed training rows, counted from 1; empty unless detected

    def doubt(self) -> Doubt:
        attack = f"the opposite of the attack {self.attack}" if self.opposite else f"the attack {self.attack}"
        others = f"all non-members but {self.alarms}" if self.alarms else "every non-member"
        listed = ", ".join(map(str, self.rows[:_ROWS_IN_MESSAGE]))
        if len(self.rows) > _ROWS_IN_MESSAGE:
            listed += f" and {len(self.rows) - _ROWS_IN_MESSAGE:,} more"
        return Doubt(
            code="exposure",
            title=f"{self.members:,} members are exposed",
            message=(
                f"{self.members:,} members are exposed: under {attack} they stand above {others} "
                f"({describe_p(self.p_value)}). The training rows that any attack exposes are {listed}."
            ),
        )


@dataclass(frozen=True)
class _Outliers:
    attack: str
    opposite: bool
    scores: np.ndarray
    roc: Roc
    p_value: float
    alarms: int

    def above(self, alarms: int) -> np.ndarray:
        return self.scores > self.roc.threshold(alarms)


def measure_exposure(scores: PersonScores, person: np.ndarray, source_row: np.ndarray) -> Exposure:
    """Test every attack and its opposite. `person` and `source_row` say whose each row is, and its number."""
    found = []
    for opposite, attacks in ((False, scores.forward), (True, scores.opposite)):
        for name, variants in attacks.items():
            for variant in variants:
                roc = Roc.of(variant, scores.is_member)
                found.append(_Outliers(name, opposite, variant, roc, *exposure_test(roc, 2 * scores.variants)))
    best = min(found, key=lambda outliers: (outliers.p_value, -outliers.roc.hits(0)))
    detected = best.p_value < SIGNIFICANCE
    exposed = best.above(best.alarms) & scores.is_member & detected
    for outliers in found:  # attacks can expose different people
        if outliers.p_value < SIGNIFICANCE:
            exposed |= outliers.above(0)
    return Exposure(
        detected=detected,
        p_value=best.p_value,
        attack=best.attack,
        opposite=best.opposite,
        members=best.roc.hits(best.alarms),
        alarms=best.alarms,
        rows=tuple(np.sort(source_row[exposed[person]]).tolist()),
    )


def exposure_test(roc: Roc, tests: int) -> tuple[float, int]:
    """Return the p-value, corrected for `tests` such scores, and the count of false alarms that gives it.

    With no leak the labels fall at random along the ranking, so the number of non-members among the highest
    scores is hypergeometric.
    """
    members, non_members = len(roc.members), len(roc.non_members)
    hits = np.array([roc.hits(alarms) for alarms in ALARMS])
    drawn = np.minimum(hits + ALARMS, members + non_members)
    counts = np.arange(ALARMS.max() + 1)
    chances = np.exp(hypergeom.logpmf(counts, members + non_members, non_members, drawn[:, None]))
    p_values = (chances * (counts <= ALARMS[:, None])).sum(axis=1)
    best = int(p_values.argmin())
    return min(float(p_values[best]) * len(ALARMS) * tests, 1.0), int(ALARMS[best])


def detects_leak(variants: np.ndarray, is_member: np.ndarray, tests: int, tail: float) -> bool:
    """Say whether any variant exposes members, among `tests` scores, or has an AUC clearly above 0.5."""
    rocs = (Roc.of(scores, is_member) for scores in variants)
    return any(exposure_test(roc, tests)[0] < SIGNIFICANCE or roc.auc_interval(tail)[0] > 0.5 for roc in rocs)
