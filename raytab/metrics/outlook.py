"""Where an inconclusive verdict leads: what a larger holdout would do, and the tightest budget that passes."""

import math
from collections.abc import Sequence

from raytab.metrics.sample_size import fewest, harmless_margin
from raytab.metrics.verdict import AUC, RISK, Budget, Finding, tpr_measure
from raytab.support.settings import Record

_MOST_GROWTH = 100  # no holdout of more than so many times the members is worth asking for


class MoreHoldout(Record):
    """What more non-members would do for one unsettled finding, with only the members that exist."""

    subject: str  # such as "The worst-case AUC"
    assumes: str  # "no leak", or "the estimate" if the finding shows one
    members: int
    non_members: int  # that were scored
    needed: int | None  # non-members; None if no number of them would do
    leads_to: str  # "pass" or "fail"

    @property
    def sentence(self) -> str:
        """The outlook in words."""
        condition = "If the release leaks nothing" if self.assumes == "no leak" else "If the estimate holds"
        subject = self.subject[0].lower() + self.subject[1:]
        if self.needed is None:
            return f"With {self.members:,} members, more holdout alone is unlikely to settle {subject}."
        side = "within" if self.leads_to == "pass" else "over"
        return (
            f"{condition}, about {self.needed:,} non-members beside these {self.members:,} members would show "
            f"{subject} to be {side} the budget; {self.non_members:,} were scored."
        )


class Outlook(Record):
    """The ways on from an inconclusive verdict."""

    more_holdout: tuple[MoreHoldout, ...]  # for the finding that is hardest to settle under each limit
    tightest_budget: Budget | None  # that this release passes; None if it passes none
    notes: tuple[str, ...] = ()

    @property
    def sentences(self) -> list[str]:
        """The outlook in words."""
        sentences = [*(each.sentence for each in self.more_holdout), *self.notes]
        if self.tightest_budget:
            sentences.append(
                f"The tightest budget that this release passes is {budget_flags(self.tightest_budget)}. "
                "Use it only if you would have accepted it beforehand."
            )
        return sentences


def budget_flags(budget: Budget) -> str:
    """Return a budget as the command line gives it."""
    tpr = "{:g}@{:g}".format(*budget.max_tpr) if budget.max_tpr else None
    flags = {"--max-auc": budget.max_auc, "--max-tpr": tpr, "--max-risk": budget.max_risk}
    return " ".join(f"{flag} {value}" for flag, value in flags.items() if value is not None)


def budget_at(budget: Budget, bounds: dict[str, float]) -> Budget | None:
    """Return `budget` with each limit at its measure's bound, rounded up. Return None if a bound limits nothing."""
    limits = {measure: math.ceil(1000 * bounds.get(measure, 1)) / 1000 for measure in budget.limits}
    if max(limits.values()) >= 1:
        return None
    tprs = [(max(limits[tpr_measure(fpr)], fpr), fpr) for fpr in budget.fprs]
    return Budget(
        max_auc=max(limits[AUC], 0.5) if AUC in limits else None,
        max_tpr=tprs[0] if tprs else None,
        max_risk=max(limits[RISK], 0.001) if RISK in limits else None,
    )


def tightest_budget(findings: Sequence[Finding], budget: Budget) -> Budget | None:
    """Return the lowest limits, on the measures of `budget`, that every finding's upper bound is within."""
    bounds: dict[str, float] = {}
    for finding in findings:
        bounds[finding.measure] = max(finding.high, bounds.get(finding.measure, 0))
    return budget_at(budget, bounds)


def more_holdout(
    findings: Sequence[Finding], budget: Budget, variants: int, members_growth: float
) -> list[MoreHoldout]:
    """Return what more non-members would do for each limit that has findings on both sides of it.

    `variants` is the number of scores that the bounds are corrected for. `members_growth` is the training people
    divided by those who were scored.
    """
    outlooks = []
    for measure, limit in budget.limits.items():
        unsettled = [each for each in findings if each.measure == measure and each.low <= limit < each.high]
        each = [_project(finding, limit, variants, members_growth) for finding in unsettled]
        if each:
            outlooks.append(max(each, key=lambda outlook: outlook.needed or math.inf))
    return outlooks


def _project(finding: Finding, limit: float, variants: int, members_growth: float) -> MoreHoldout:
    """Find the non-members that would settle a finding, whose bounds narrow as those of a harmless release do."""
    members = finding.members if finding.subgroup else round(finding.members * members_growth)

    def margin(members: int, non_members: int) -> float:
        return harmless_margin(finding.measure, finding.guessing, members, non_members, variants)

    if not finding.significant:  # the best of many attacks is above guessing by chance, and that narrows too
        reach, room = finding.high - finding.guessing, limit - finding.guessing
        reach = max(reach, margin(finding.members, finding.non_members))
    elif finding.estimate < limit:
        reach, room = finding.high - finding.estimate, limit - finding.estimate
    else:
        reach, room = finding.estimate - finding.low, finding.estimate - limit
    scale = reach / margin(finding.members, finding.non_members)
    needed = fewest(lambda count: scale * margin(members, count) <= room, finding.non_members, _MOST_GROWTH * members)
    return MoreHoldout(
        subject=finding.subject,
        assumes="the estimate" if finding.significant else "no leak",
        members=members,
        non_members=finding.non_members,
        needed=needed,
        leads_to="fail" if finding.significant and finding.estimate >= limit else "pass",
    )
