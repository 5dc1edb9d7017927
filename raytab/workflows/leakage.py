"""From the attacks' scores to the figures, findings and doubts about membership."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from raytab.attacks.linked.evidence import database_of
from raytab.attacks.suite import Scored
from raytab.metrics.doubts import Doubt
from raytab.metrics.leakage.columns import LeakingSubset, leaking_subsets
from raytab.metrics.leakage.exposure import Exposure, measure_exposure
from raytab.metrics.leakage.findings import membership_findings, reversed_attack_doubts
from raytab.metrics.leakage.people import PersonScores, pool_rows
from raytab.metrics.leakage.rarity import unusual_people
from raytab.metrics.leakage.subgroups import Subgroup, measure_by_row_count, measure_subgroups, row_count_title
from raytab.metrics.leakage.success import Success, fpr_levels, highest, measure_attacks, measure_opposites
from raytab.metrics.leakage.worst_case import WorstCase, measure_worst_case
from raytab.metrics.verdict import Finding, Unit
from raytab.support.caching import cached_property
from raytab.workflows.case import Case


@dataclass(frozen=True)
class Leakage:
    """What some attacks' scores say about a case. The person is the unit, and all targets are pooled."""

    case: Case
    scored: Mapping[str, Scored]

    @cached_property
    def people(self) -> PersonScores:
        """Every attack's scores for every person."""
        candidates = self.case.candidates
        variants = {name: scores.variants for name, scores in self.scored.items()}
        trained = {name: own.fully_trained for name, own in self.scored.items() if own.fully_trained is not None}
        return PersonScores.pool(variants, candidates.person, candidates.is_member, trained)

    @property
    def unit(self) -> Unit:
        """What the figures count: "person" if anyone has several rows, and otherwise "row"."""
        return "person" if self.case.linked or self.case.candidates.people < len(self.case.candidates) else "row"

    @cached_property
    def attacks(self) -> dict[str, Success]:
        """Each attack's success."""
        return measure_attacks(self.people, self._levels)

    @cached_property
    def unusual(self) -> np.ndarray:
        """A mask of the 5% most unusual people."""
        return unusual_people(self.case.candidates.table, self.case.candidates.person)

    def worst_case(self, rare_rows: np.ndarray) -> WorstCase:
        """Return the worst case. `rare_rows` marks the candidates that have a rare value."""
        rare = np.bincount(self.case.candidates.person, rare_rows) > 0
        shifted = self._shift is not None
        seed = self.case.job.seed
        return measure_worst_case(self.people, self.attacks, seed, rare=rare, unusual=self.unusual, shifted=shifted)

    @cached_property
    def exposure(self) -> Exposure:
        """The test for a few members who stand out."""
        return measure_exposure(self.people, self.case.candidates.person, self.case.candidates.source_row)

    @cached_property
    def targets(self) -> dict[str, Subgroup]:
        """The worst case of each target, if there are several."""
        targets = self.case.targets
        if len(targets) == 1:
            return {}
        target_of_person = np.repeat(np.arange(len(targets)), [target.candidates.people for target in targets])
        measured = measure_subgroups(self.people, target_of_person, self._levels)
        return {targets[index].name: subgroup for index, subgroup in measured.items()}

    @cached_property
    def by_rows(self) -> dict[str, Subgroup]:
        """The worst case by the number of a person's rows, if anyone has several."""
        if self.unit == "row":
            return {}
        counts = np.bincount(self.case.candidates.person)
        if self.case.linked:
            counts = np.concatenate([database_of(own.candidates.table).row_counts() for own in self.case.targets])
        return measure_by_row_count(self.people, counts, self._levels)

    @cached_property
    def leaking_subsets(self) -> list[LeakingSubset]:
        """The subsets of columns that give members away, strongest first."""
        by_columns: dict[tuple[str, ...], list[np.ndarray]] = {}
        for scores in self.scored.values():
            for columns, rows in scores.by_columns.items():
                by_columns.setdefault(columns, []).append(pool_rows(rows, self.case.candidates.person))
        return leaking_subsets(
            {columns: np.vstack(each) for columns, each in by_columns.items()}, self.people.is_member
        )

    @cached_property
    def findings(self) -> list[Finding]:
        """What the budget is held to: the worst case, that of the opposites, and each subgroup that leaks."""
        sizes = self.people.members, self.people.non_members
        findings = membership_findings(highest(self.attacks.values()), *sizes, self.unit, self._shift)
        findings += membership_findings(
            highest(self._opposites.values()), *sizes, self.unit, self._shift, opposite=True
        )
        subgroups = self.targets | {row_count_title(rows): found for rows, found in self.by_rows.items()}
        for name, found in subgroups.items():
            if (found.members, found.non_members) != sizes:
                own = membership_findings(
                    found, found.members, found.non_members, self.unit, self._shift, subgroup=name
                )
                # A small subgroup has wide bounds, which would stop every pass if it counted without a sign of a leak.
                findings += [finding for finding in own if finding.significant]
        return findings

    @property
    def doubts(self) -> list[Doubt]:
        """The doubts that the scores raise."""
        exposure = [self.exposure.doubt()] if self.exposure.detected else []
        return [*exposure, *reversed_attack_doubts(self._opposites)]

    @cached_property
    def _opposites(self) -> dict[str, Success]:
        return measure_opposites(self.people, self._levels)

    @property
    def _levels(self) -> dict[str, float]:
        return fpr_levels(self.case.job.budget.fprs)

    @property
    def _shift(self) -> Success | None:
        """How well a detected shift alone tells members from non-members."""
        shift = self.case.shift
        return shift.success if shift and shift.detected else None
