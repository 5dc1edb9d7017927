"""How large a holdout a budget needs, worked out before any generator is trained."""

from dataclasses import dataclass

from raytab.attacks.evidence import Need
from raytab.attacks.registry import DEFAULT, select_attacks
from raytab.metrics.outlook import budget_at, budget_flags
from raytab.metrics.sample_size import harmless_bounds
from raytab.metrics.verdict import Budget
from raytab.support.settings import Record
from raytab.workflows.settings import MIN_ROWS, AuditJob

_FROM_FILES: set[Need] = {"synthetic", "reference", "known_members", "identifiers"}


class HoldoutSize(Record):
    """The holdout with which a release that leaks nothing is within a budget about nine times in ten, or more."""

    enough: bool  # whether this split's is such a holdout
    share: float | None  # the smallest share of the people that is, beside the same reference; None if none is
    people: int | None
    reachable: Budget | None  # the tightest budget that this split is large enough for
    capped: bool  # whether `max_rows` keeps some of this split's people from being scored

    @property
    def sentences(self) -> list[str]:
        """The advice in words."""
        if self.share is None:
            sentences = ["No holdout from this table is large enough for a harmless release to pass reliably."]
        else:
            sentences = [
                f"For a harmless release to pass reliably, the holdout needs {self.people:,} people or more "
                f"(--holdout-share {self.share:g}). This one is {'large enough' if self.enough else 'not'}."
            ]
        if not self.enough and self.reachable:
            sentences.append(f"This split is large enough for {budget_flags(self.reachable)}.")
        if not self.enough and self.capped:
            sentences.append("An audit scores only --max-rows rows of each table, so raising that would help.")
        return sentences


@dataclass(frozen=True)
class Headcount:
    """A table's people and rows, and how many of the people are set aside as the reference."""

    people: int
    rows: int
    reference: int
    linked_variants: int = 0  # the further scores that each person gets, in linked tables

    def holdout_size(self, holdout: int, job: AuditJob) -> HoldoutSize:
        """Judge a holdout of so many people against the job's budget, and find the smallest that would do."""
        sizes = {percent / 100: round(percent / 100 * self.people) for percent in range(1, 100)}
        share = next((share for share, size in sizes.items() if self._is_enough(size, job)), None)
        return HoldoutSize(
            enough=self._is_enough(holdout, job),
            share=share,
            people=None if share is None else sizes[share],
            reachable=budget_at(job.budget, self._bounds(holdout, job)),
            capped=max(holdout, self.people - self.reference - holdout) > self._most_scored(job),
        )

    def _is_enough(self, holdout: int, job: AuditJob) -> bool:
        bounds = self._bounds(holdout, job)
        return all(bounds.get(measure, 1) <= limit for measure, limit in job.budget.limits.items())

    def _bounds(self, holdout: int, job: AuditJob) -> dict[str, float]:
        members = min(self.people - self.reference - holdout, self._most_scored(job))
        non_members = min(holdout if self.reference else holdout // 2, self._most_scored(job))
        if min(members, non_members) < MIN_ROWS:
            return {}
        available: set[Need] = {*_FROM_FILES, "shadows"} if job.generator else _FROM_FILES
        attacks = len(select_attacks([DEFAULT], {}, available).planned)
        poolings = 2 if self.people < self.rows else 1
        return harmless_bounds(job.budget, members, non_members, attacks * poolings + self.linked_variants)

    def _most_scored(self, job: AuditJob) -> int:
        return job.max_rows * self.people // self.rows
