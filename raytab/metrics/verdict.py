"""Pass, fail or inconclusive against a budget."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from raytab.metrics.leakage.roc import Interval
from raytab.metrics.leakage.worst_case import Success, WorstCase, fpr_key
from raytab.support.settings import Settings

Verdict = Literal["pass", "fail", "inconclusive"]


def _parse_tpr_budget(given: Any) -> Any:
    if isinstance(given, str):
        try:
            given = [float(part.strip(" %")) / (100 if "%" in part else 1) for part in given.split("@")]
        except ValueError:
            given = ()
    if not (isinstance(given, list | tuple) and len(given) == 2 and 0 < float(given[1]) <= float(given[0]) < 1):
        raise ValueError("give TPR@FPR with 0 < FPR ≤ TPR < 1, such as 0.05@0.01; guessing alone has TPR = FPR")
    return given


class Budget(Settings):
    max_auc: float | None = Field(None, ge=0.5, lt=1)
    max_tpr: Annotated[tuple[float, float], BeforeValidator(_parse_tpr_budget)] | None = None  # TPR, at FPR

    @property
    def is_set(self) -> bool:
        return self.max_auc is not None or self.max_tpr is not None

    @property
    def fprs(self) -> tuple[float, ...]:
        return self.max_tpr[1:] if self.max_tpr else ()


def judge(
    worst: WorstCase, budget: Budget, doubts: Sequence[str], confounded: bool = False
) -> tuple[Verdict | None, list[str]]:
    """The verdict and its reasons.

    Any doubt, such as a failed attack, stops a pass. `confounded` stops a fail: something other than leakage
    could explain the attacks' success.
    """
    limits: list[tuple[str, float, Interval, float]] = []
    if budget.max_auc is not None:
        limits.append(("AUC", worst.auc, worst.auc_ci, budget.max_auc))
    if budget.max_tpr is not None:
        tpr, fpr = budget.max_tpr
        key = fpr_key(fpr)
        limits.append((f"TPR at {100 * fpr:g}% FPR", worst.tpr_at_fpr[key], worst.tpr_ci[key], tpr))
    if not limits:
        return None, []
    exceeded, open_questions, within = [], [], []
    for name, value, (low, high), limit in limits:
        if low > limit:
            exceeded.append(f"The worst-case {name} is at least {low:.3f}, over the budget of {limit:g}.")
        elif high <= limit:
            within.append(f"The worst-case {name} is at most {high:.3f}, within the budget of {limit:g}.")
        else:
            open_questions.append(
                f"The worst-case {name} lies between {low:.3f} and {high:.3f}, on both sides of the budget of "
                f"{limit:g}. {_what_would_settle(worst, value, (low, high), limit)}"
            )
    if exceeded and confounded:
        return "inconclusive", [*exceeded, *doubts]
    if exceeded:
        return "fail", exceeded
    return ("inconclusive", [*open_questions, *doubts]) if open_questions or doubts else ("pass", within)


def _what_would_settle(worst: WorstCase, value: float, interval: Interval, limit: float) -> str:
    """Intervals narrow with the square root of the rows."""
    reach = interval[1] - value if value < limit else value - interval[0]
    factor = (reach / max(abs(limit - value), 1e-9)) ** 2
    if factor > 100:
        return "The estimate is so near the budget that more rows are unlikely to settle it."
    rows = math.ceil(max(factor, 1.5) * 2 / (1 / worst.members + 1 / worst.non_members) / 10) * 10
    return (
        f"If the estimate holds, about {rows:,} members and as many non-members would settle it; "
        f"{worst.members:,} and {worst.non_members:,} were scored."
    )


def reversed_attacks(attacks: Mapping[str, Success], budget: Budget) -> list[str]:
    """Attacks so far below chance that their opposite might break the budget."""
    return [
        f"The attack {name} is reliably wrong (AUC {success.auc:.3f}), so its opposite finds members. "
        "A filter that removes synthetic rows near training rows leaks in this way."
        for name, success in attacks.items()
        if success.auc_ci[1] < 0.5 and 1 - success.auc_ci[0] > (budget.max_auc or 0.55)
    ]
