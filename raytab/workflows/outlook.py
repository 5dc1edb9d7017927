"""From an inconclusive verdict to the ways on."""

from collections.abc import Sequence
from dataclasses import replace

from raytab.attacks.lab import Lab
from raytab.metrics.doubts import Doubt
from raytab.metrics.outlook import MoreHoldout, Outlook, more_holdout, tightest_budget
from raytab.metrics.verdict import Finding
from raytab.workflows.audit.confirm import confirm_nothing_found
from raytab.workflows.case import Case
from raytab.workflows.leakage import Leakage
from raytab.workflows.settings import AuditJob


def find_outlook(leakage: Leakage, findings: Sequence[Finding], doubts: Sequence[Doubt], lab: Lab) -> Outlook:
    """Return what more holdout would do, and the tightest budget that the release passes."""
    case = leakage.case
    job = case.job
    tightest = None if doubts else tightest_budget(findings, job.budget)
    if tightest and isinstance(job, AuditJob):  # an audit under that budget would go on to these checks
        relaxed = replace(case, job=job.model_copy(update={"budget": tightest}))
        _, doubts = confirm_nothing_found(replace(leakage, case=relaxed), lab)

    growth = case.training_people / leakage.people.members if isinstance(job, AuditJob) else 1
    more = more_holdout(findings, job.budget, leakage.people.variants, growth)
    if doubts:
        note = f"No budget passes this release while this doubt stands: {doubts[0].title}."
        failing = [each for each in more if each.leads_to == "fail" and each.needed]
        return Outlook(more_holdout=tuple(failing), tightest_budget=None, notes=(note,))
    return Outlook(more_holdout=tuple(more), tightest_budget=tightest, notes=tuple(_how_to_get_them(case, more)))


def _how_to_get_them(case: Case, more: Sequence[MoreHoldout]) -> list[str]:
    """Say what, besides the size of the holdout, limits the people who are scored."""
    needed = max((each.needed or 0 for each in more), default=0)
    if not (needed and isinstance(case.job, AuditJob)):
        return []
    notes = []
    if "reference" not in case.inputs:
        notes.append("Half of the holdout serves as the reference, so that takes twice as many, or a --reference.")
    rows_per_person = len(case.candidates) / case.candidates.people
    if max(needed * rows_per_person, len(case.targets[0].members)) > case.job.max_rows:
        notes.append(f"Raise --max-rows too: only {case.job.max_rows:,} rows of each table are scored.")
    return notes
