"""The search for what to change, after an audit has found a leak."""

import itertools
import os
from pathlib import Path

import numpy as np

from raytab.engine.lab import BaseLab, LocalLab
from raytab.support.errors import describe
from raytab.workflows.case import Case
from raytab.workflows.remedies.advice import Advice, Remedy
from raytab.workflows.remedies.choosing import Chooser, most_columns
from raytab.workflows.remedies.confirming import LEAK_DOUBTS, confirm, usefulness
from raytab.workflows.remedies.trials import BEYOND_FILES, Inputs, choosing_people
from raytab.workflows.result import Result
from raytab.workflows.settings import AuditJob

_STAGE = "Remedies"
_NOT_FOR_LINKED_TABLES = (
    "Remedies are not searched for in linked tables. Drop or coarsen the columns that leak, or train the generator "
    "again so that it follows its rows less closely. Then audit the new release."
)
_MOST_ATTEMPTS = 3
_FEWEST_CHOOSING = 60  # members and non-members together; fewer show only the grossest leak


def find_remedies(case: Case, result: Result, lab: BaseLab) -> Advice | None:
    """Return what to change in the release of an audit that a leak has kept from passing, and otherwise None."""
    job = case.job
    if not (isinstance(job, AuditJob) and job.remedies and _shows_a_leak(result)):
        return None
    if case.linked:
        return Advice(remedies=(), chosen_on=0, confirmed_on=0, obstacle=_NOT_FOR_LINKED_TABLES)
    choosers = choosing_people(case)
    sizes = {"chosen_on": len(choosers), "confirmed_on": case.candidates.people - len(choosers)}
    if obstacle := _obstacle(case, result, len(choosers)):
        return Advice(remedies=(), obstacle=obstacle, **sizes)

    lab.progress(_STAGE, 0, 1)
    try:
        remedies = _search(case, Inputs.read(job, case.sources), choosers, LocalLab(lab.store, job.resources))
        obstacle = None if remedies else _no_few_columns(case)
    except Exception as error:  # the verdict stands without advice, and must not be lost with it
        remedies = []
        obstacle = f"The search for a remedy failed: {describe(error)}"
    lab.progress(_STAGE, 1, 1)
    if any(BEYOND_FILES & set(attack.uses) for attack in result.attacks.values()):
        remedies = list(map(_without_other_evidence, remedies))
    return Advice(remedies=tuple(remedies), obstacle=obstacle, **sizes)


def _shows_a_leak(result: Result) -> bool:
    if result.verdict != "inconclusive":
        return result.verdict == "fail"
    return bool(result.leaking_columns) or any(doubt.code in LEAK_DOUBTS for doubt in result.doubts)


def _obstacle(case: Case, result: Result, choosers: int) -> str | None:
    if result.shift and result.shift.detected:
        return "No change to the release can pass while the training and holdout tables differ, so none was tried."
    if any(isinstance(source, str | os.PathLike) and Path(source).is_fifo() for source in case.sources.values()):
        return "The search for a remedy reads the tables again, which a pipe does not allow. Give files."
    if choosers < _FEWEST_CHOOSING:
        return "There are too few people to choose a change on some and confirm it on others."
    return None


def _no_few_columns(case: Case) -> str:
    most = most_columns(case.reference)
    return (
        f"No change to {most} columns or fewer was found that removes the leak. It may lie in whole rows, or in too "
        "few people to trace. Train the generator again so that it follows its rows less closely: for fewer steps, "
        "with larger leaves, or on more people."
    )


def _search(case: Case, inputs: Inputs, choosers: np.ndarray, lab: BaseLab) -> list[Remedy]:
    """Return the first drops that are confirmed and their gentler form, or else the last drops that were tried.

    The choosing people fix what is tried and in which order. The others only decide where that stops.
    """
    chooser = Chooser(inputs, choosers, case, lab)
    remedies = []
    for dropped in itertools.islice(chooser.drops(), _MOST_ATTEMPTS):
        remedy, still_leaks = confirm(inputs, dropped.changes, choosers, lab)
        remedies = [remedy]
        if remedy.verdict == "pass" and (changes := chooser.gentler(dropped)) != dropped.changes:
            gentler, _ = confirm(inputs, changes, choosers, lab)
            remedies = [gentler, remedy] if gentler.verdict == "pass" else [remedy, gentler]
        if remedy.verdict == "pass" or not still_leaks:  # dropping more cannot make up for too few people
            break
    if not (remedies and case.job.quality):
        return remedies
    before = usefulness(inputs, ())
    return [each.model_copy(update={"before": before, "after": usefulness(inputs, each.changes)}) for each in remedies]


def _without_other_evidence(remedy: Remedy) -> Remedy:
    """Withhold a pass that the audit's shadow and white-box attacks had no part in."""
    if remedy.verdict != "pass":
        return remedy
    reason = "It passed the attacks that need only files, but those that use shadows or the model were not run again."
    return remedy.model_copy(update={"verdict": "inconclusive", "reasons": (reason,)})
