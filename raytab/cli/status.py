"""The exit statuses, and which of them a result gets."""

from enum import IntEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from raytab.workflows.result import Result
    from raytab.workflows.study.result import StudyResult


class Status(IntEnum):
    """The statuses with which `raytab` exits. Scripts depend on these numbers."""

    DONE = 0
    FAILED = 1
    BAD_INPUT = 2
    OVER_BUDGET = 3
    INCONCLUSIVE = 4


def status_of(result: "Result") -> Status:
    """Return the status of an audit or a run. Without a budget, only a failed attack or risk makes it non-zero."""
    if result.verdict is None:
        return Status.FAILED if result.incomplete else Status.DONE
    return {"pass": Status.DONE, "fail": Status.OVER_BUDGET, "inconclusive": Status.INCONCLUSIVE}[result.verdict]


def status_of_study(result: "StudyResult") -> Status:
    """Return the status of a study.

    A cell of a grid that breaks the budget is a finding, and no failure. A search must end within the budget.
    A grid must have no claim of differential privacy that is refuted or untested.
    """
    if result.choice and not result.choice.confirmed:
        return Status.OVER_BUDGET if "fail" in result.choice.verdicts else Status.INCONCLUSIVE
    claims = () if result.choice else result.canaries
    if any(each.refuted for each in claims):
        return Status.OVER_BUDGET
    if result.failed:
        return Status.FAILED
    return Status.INCONCLUSIVE if any(each.found.outcome == "untested" for each in claims) else Status.DONE
