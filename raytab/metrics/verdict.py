"""The verdict: findings are held to a budget, and doubts stop a pass."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from raytab.metrics.doubts import Doubt
from raytab.support.settings import Record, Settings

Verdict = Literal["pass", "fail", "inconclusive"]
Unit = Literal["row", "person"]
AUC = "AUC"
RISK = "risk"  # the measure of singling out, linkability, inference and users' own risks
_MOST_NAMED = 4


def tpr_measure(fpr: float) -> str:
    """Return the name under which findings and limits give the TPR at `fpr`."""
    return f"TPR at {100 * fpr:g}% FPR"


def risk_title(name: str) -> str:
    """Return a risk's name as sentences give it."""
    return "singling-out" if name == "singling_out" else name


def quote_columns(names: Sequence[str]) -> str:
    """Return the first few of some columns' names, for a sentence."""
    named = names if len(names) <= _MOST_NAMED else names[: _MOST_NAMED - 1]
    quoted = ", ".join(f"'{name}'" for name in named)
    return quoted if len(named) == len(names) else f"{quoted} and {len(names) - len(named)} more"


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
    """The most leakage that the user accepts. Each field is shorthand for one limit."""

    max_auc: float | None = Field(None, ge=0.5, lt=1)
    max_tpr: Annotated[tuple[float, float], BeforeValidator(_parse_tpr_budget)] | None = None  # TPR, at FPR
    max_risk: float | None = Field(None, gt=0, lt=1)

    @property
    def limits(self) -> dict[str, float]:
        """The highest acceptable value of each measure."""
        limits = {}
        if self.max_auc is not None:
            limits[AUC] = self.max_auc
        if self.max_tpr is not None:
            tpr, fpr = self.max_tpr
            limits[tpr_measure(fpr)] = tpr
        if self.max_risk is not None:
            limits[RISK] = self.max_risk
        return limits

    @property
    def is_set(self) -> bool:
        return bool(self.limits)

    @property
    def fprs(self) -> tuple[float, ...]:
        return self.max_tpr[1:] if self.max_tpr else ()


class Finding(Record):
    """The worst that the attacks did on one measure, with bounds that hold for all of them together."""

    risk: str = "membership"
    unit: Unit
    measure: str
    estimate: float
    low: float
    high: float
    guessing: float  # the value with no leak
    members: int
    non_members: int
    subgroup: str | None = None  # such as "target 3"; None covers everyone
    columns: tuple[str, ...] = ()  # that leak most clearly, in a finding about a risk
    opposite: bool = False  # whether the attacks' scores were negated
    shift_reach: float | None = None  # the most that a shift between the real tables could explain

    @property
    def significant(self) -> bool:
        return self.low > self.guessing

    @property
    def explained_by_shift(self) -> bool:
        return self.shift_reach is not None and self.low <= self.shift_reach

    def limited_by(self, measure: str) -> bool:
        """Say whether a budget's limit on `measure` applies. One limit serves all risks other than membership."""
        return self.measure == measure and (self.risk == "membership") == (measure != RISK)

    @property
    def subject(self) -> str:
        """The start of a sentence about this finding."""
        if self.measure == RISK:
            columns = f" for {quote_columns(self.columns)}" if self.columns else ""
            among = f" among {self.subgroup}" if self.subgroup else ""
            return f"The {risk_title(self.risk)} risk{columns}{among}"
        opposite = " of the attacks' opposites" if self.opposite else ""
        subgroup = f" for {self.subgroup}" if self.subgroup else ""
        return f"The worst-case {self.measure}{opposite}{subgroup}"


def judge(findings: Sequence[Finding], doubts: Sequence[Doubt], budget: Budget) -> tuple[Verdict | None, list[str]]:
    """Return the verdict and its reasons, or None and no reasons if the budget sets no limit.

    A finding fails when its lower bound is over the limit and no shift explains it. A pass needs every upper
    bound within its limit, and no doubt. Each finding is judged alone, so a further limit can never help.
    """
    if not budget.is_set:
        return None, []
    exceeded, unsettled, within = [], [], []
    for measure, limit in budget.limits.items():
        measured = [finding for finding in findings if finding.limited_by(measure)]
        if not measured:
            unsettled.append(f"The {measure} was not measured.")
        for finding in measured:
            if finding.low > limit and not finding.explained_by_shift:
                exceeded.append(_over(finding, limit))
            elif finding.low > limit:
                unsettled.append(f"{_over(finding, limit)} The shift between the real tables could explain that.")
            elif finding.high > limit:
                unsettled.append(_on_both_sides(finding, limit))
            elif not finding.opposite and not finding.subgroup:
                within.append(f"{finding.subject} is at most {finding.high:.3f}, within the budget of {limit:g}.")
    if exceeded:
        return "fail", exceeded
    if unsettled or doubts:
        return "inconclusive", [*unsettled, *(doubt.message for doubt in doubts)]
    return "pass", within


def _over(finding: Finding, limit: float) -> str:
    return f"{finding.subject} is at least {finding.low:.3f}, over the budget of {limit:g}."


def _on_both_sides(finding: Finding, limit: float) -> str:
    return (
        f"{finding.subject} lies between {finding.low:.3f} and {finding.high:.3f}, on both sides of the budget of "
        f"{limit:g}."
    )
