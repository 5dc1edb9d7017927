"""From a risk's attempts to its figures, with bounds that hold for all attackers and columns together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from raytab.metrics.doubts import SIGNIFICANCE
from raytab.metrics.leakage.permutation import p_value, relabellings
from raytab.metrics.leakage.success import bonferroni_tail
from raytab.metrics.risks.attempts import Attempt
from raytab.metrics.risks.figures import ColumnRisk, Figure, RiskResult
from raytab.metrics.risks.focus import Comparisons, Subgroup, among_subgroups, among_the_confident
from raytab.metrics.risks.rates import Counts
from raytab.support.caching import cached_property
from raytab.support.seeds import derive_rng

_USUAL_CONFIDENT_SHARE = 0.1  # of the people, for the confident figure when no share of them shows a leak


@dataclass(frozen=True)
class Population:
    """The people who were attacked, and their rows."""

    is_member: np.ndarray  # for each person
    subgroups: Sequence[Subgroup]
    person: np.ndarray  # for each row
    source_row: np.ndarray  # for each row, its number in the user's table


def measure_risks(
    attempts: Mapping[str, Sequence[Attempt]], least_miss_rates: Mapping[str, float], people: Population, seed: int
) -> dict[str, RiskResult]:
    """Measure each risk from its attempts on people. Chance levels use the relabellings that membership's do."""
    if not attempts:
        return {}
    success = np.array([attempt.success for own in attempts.values() for attempt in own], dtype=np.float32)
    batches = relabellings(people.is_member, derive_rng(seed, "chance"))
    permuted_hits = np.vstack([labels.astype(np.float32) @ success.T for labels in batches])
    ends = np.cumsum([len(own) for own in attempts.values()])
    return {
        name: _Measurement(own, least_miss_rates[name], people).result(hits)
        for (name, own), hits in zip(attempts.items(), np.hsplit(permuted_hits, ends[:-1]), strict=True)
    }


@dataclass(frozen=True)
class _Measurement:
    """One risk's attempts, compared among everyone, among the confident guesses and within subgroups."""

    attempts: Sequence[Attempt]
    least_miss_rate: float
    people: Population

    def result(self, permuted_hits: np.ndarray) -> RiskResult:
        """Return the risk's result. `permuted_hits` has relabellings × attempts: the successes on "members"."""
        positions: dict[tuple[str, ...], list[int]] = {}
        for position, attempt in enumerate(self.attempts):
            positions.setdefault(attempt.columns, []).append(position)
        by_columns = sorted(map(self._worst_of, positions.values()), key=_clearness, reverse=True)
        leaking = [own for own in by_columns if own.leaks]
        columns = {"columns": tuple(dict.fromkeys(name for own in leaking for name in own.columns))}
        worst = self._worst_of(range(len(self.attempts)))

        null = self._counts(permuted_hits)
        p = p_value(self._everyone.counts.z_score().max(), null.z_score().max(axis=1))
        focused = any(figure.significant for figure in worst.figures() if figure.among)
        counts = self._everyone.counts
        floored = counts.upper_bound(self._floors(self._everyone)) < counts.upper_bound()
        return RiskResult(
            **dict(by_columns[0]) | worst.model_dump(include={"risk", "risk_ci", "confident", "subgroup"}) | columns,
            chance=null.estimate(self.least_miss_rate).max(axis=1).mean(),
            p_value=p,
            detected=p < SIGNIFICANCE or focused,
            rows=self._rows_given_away(),
            by_columns=tuple(by_columns),
            least_miss_rate=self.least_miss_rate,
            floored=tuple(dict.fromkeys(name for own in compress(self.attempts, floored) for name in own.columns)),
        )

    @cached_property
    def _success(self) -> np.ndarray:
        return np.array([attempt.success for attempt in self.attempts])

    def _counts(self, member_hits: np.ndarray) -> Counts:
        members = int(self.people.is_member.sum())
        hits = self._success.sum(axis=1)
        return Counts.of(member_hits, members, hits - member_hits, len(self.people.is_member) - members)

    @cached_property
    def _everyone(self) -> Comparisons:
        counts = self._counts(self._success[:, self.people.is_member].sum(axis=1))
        tried = len(self.attempts)
        people = np.arange(len(self.people.is_member))
        low = counts.lower_bound(bonferroni_tail(tried))
        return Comparisons(np.arange(tried), [""] * tried, [people] * tried, counts, low)

    @cached_property
    def _confident(self) -> Comparisons:
        return among_the_confident(self.attempts, self.people.is_member)

    @cached_property
    def _subgroups(self) -> Comparisons:
        return among_subgroups(self._success, self.people.is_member, self.people.subgroups)

    def _floors(self, comparisons: Comparisons) -> np.ndarray:
        """A leak that is beyond chance is never scaled down."""
        return np.where(comparisons.low > 0, 0, self.least_miss_rate)

    def _worst_of(self, positions: Sequence[int]) -> ColumnRisk:
        everyone = self._everyone
        counts, floors = everyone.counts.take(np.array(positions)), self._floors(everyone)[positions]
        estimates = counts.estimate(floors)
        clearest = positions[np.lexsort((estimates, everyone.low[positions]))[-1]]
        highest = {"risk": estimates.max(), "risk_ci": (everyone.low[clearest], counts.upper_bound(floors).max())}
        return ColumnRisk(
            **dict(self._figure(everyone, clearest)) | highest,
            confident=self._clearest(self._confident, positions) or self._usual_confident(positions),
            subgroup=self._clearest(self._subgroups, positions),
        )

    def _clearest(self, comparisons: Comparisons, positions: Sequence[int]) -> Figure | None:
        """Return the figure of these attempts' comparison with the highest lower bound, if that is above 0."""
        low = np.where(np.isin(comparisons.attempt, positions), comparisons.low, 0)
        return self._figure(comparisons, int(low.argmax())) if low.any() else None

    def _usual_confident(self, positions: Sequence[int]) -> Figure | None:
        """Return the first attacker's figure at a fixed share, since the best of many small sets is mostly luck."""
        own = np.flatnonzero(np.isin(self._confident.attempt, positions))
        if not len(own):
            return None
        own = own[self._confident.attempt[own] == self._confident.attempt[own[0]]]
        wanted = _USUAL_CONFIDENT_SHARE * len(self.people.is_member)
        return self._figure(
            self._confident, min(own, key=lambda index: abs(len(self._confident.people[index]) - wanted))
        )

    def _figure(self, comparisons: Comparisons, index: int) -> Figure:
        attempt = self.attempts[comparisons.attempt[index]]
        counts, floor = comparisons.counts.take(np.array(index)), self._floors(comparisons)[index]
        return Figure(
            risk=float(counts.estimate(floor)),
            risk_ci=(comparisons.low[index], float(counts.upper_bound(floor))),
            attacker=attempt.attacker,
            columns=attempt.columns,
            known=attempt.known,
            among=comparisons.among[index] or None,
            members=int(counts.members),
            non_members=int(counts.non_members),
            member_rate=counts.member_hits / counts.members,
            non_member_rate=counts.non_member_hits / counts.non_members,
        )

    def _rows_given_away(self) -> tuple[int, ...]:
        """Return the rows of the members on whom the clearest attempt of each kind of comparison succeeded.

        Among everyone, an attempt counts only if most of its successes, or most of the usual misses, are the leak's.
        """
        counts = self._everyone.counts
        mostly_leak = counts.member_hits / counts.members > 2 * counts.non_member_hits / counts.non_members
        telling = self._everyone.low * (mostly_leak | (self._everyone.low > 0.5))
        given_away = np.zeros(len(self.people.is_member), dtype=bool)
        for comparisons in (self._everyone, self._confident, self._subgroups):
            low = telling if comparisons is self._everyone else comparisons.low
            if low.any():
                people = comparisons.people[low.argmax()]
                given_away[people] |= self._success[comparisons.attempt[low.argmax()], people]
        given_away &= self.people.is_member
        return tuple(np.unique(self.people.source_row[given_away[self.people.person]]).tolist())


def _clearness(risk: ColumnRisk) -> tuple[float, float, float]:
    return risk.risk_ci[0], max(figure.risk_ci[0] for figure in risk.figures()), risk.risk
