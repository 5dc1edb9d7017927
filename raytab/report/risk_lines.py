"""Each risk beside its limit, as one line of the officer's table."""

from collections.abc import Sequence
from dataclasses import dataclass

from raytab.metrics.doubts import SIGNIFICANCE
from raytab.metrics.verdict import AUC, RISK, Budget, Finding, judge, tpr_measure
from raytab.report.names import risk_heading
from raytab.report.text import clip
from raytab.workflows.result import Result

_QUESTIONS = {
    "singling_out": "Does a description taken from the release fit one real person alone?",
    "linkability": "Does the release tie two separate records to one person?",
    "inference": "Can a person's secret value be guessed from their other values?",
}
_OUTCOMES = {"pass": "Within budget", "fail": "Over budget", "inconclusive": "Not settled", None: "No limit set"}
_TITLE_WIDTH = 40


@dataclass(frozen=True)
class RiskLine:
    """One measure of one risk, in words."""

    title: str
    question: str
    found: str = "–"
    bounds: str = ""
    no_leak: str = "–"
    limit: str = "–"
    verdict: str | None = None  # on this line alone
    outcome: str = "Not measured"
    leaks: bool = False  # whether the attacks did better than chance explains
    remark: str = ""


def risk_lines(result: Result) -> list[RiskLine]:
    """Return the lines for membership, for the three other risks, and then for users' own."""
    lines = [_membership(result, AUC)]
    if result.budget.max_tpr:
        lines.append(_membership(result, tpr_measure(result.budget.max_tpr[1])))
    return lines + [_other_risk(result, name) for name in {**_QUESTIONS, **result.risks, **result.failed_risks}]


def _membership(result: Result, measure: str) -> RiskLine:
    worst = result.worst_case
    if measure == AUC:
        title = "Membership"
        question = "Can an attacker tell a person who was in the training data from one who was not?"
        budget = Budget(max_auc=result.budget.max_auc)
        estimate, (low, high), chance, p_value = worst.auc, worst.auc_ci, worst.chance_auc, worst.p_value
    else:
        key = f"{result.budget.fprs[0]:g}"
        title = "Members found"
        question = f"What share of them is found, if {100 * float(key):g}% of other people are wrongly accused?"
        budget = Budget(max_tpr=result.budget.max_tpr)
        estimate, (low, high) = worst.tpr_at_fpr[key], worst.tpr_ci[key]
        chance, p_value = worst.chance_tpr[key], worst.tpr_p_value[key]
    # Results from before findings were stored have only the worst case.
    counts = {"members": worst.members, "non_members": worst.non_members}
    overall = Finding(unit=result.unit, measure=measure, estimate=estimate, low=low, high=high, guessing=1, **counts)
    findings = [each for each in result.findings if each.measure == measure] or [overall]
    return _line(title, question, findings, budget, chance, p_value < SIGNIFICANCE)


def _other_risk(result: Result, name: str) -> RiskLine:
    title = clip(risk_heading(name), _TITLE_WIDTH)
    question = _QUESTIONS.get(name, "")
    budget = Budget(max_risk=result.budget.max_risk)
    if name not in result.risks:
        return RiskLine(title, question, limit=_limit(budget))
    findings = [each for each in result.findings if each.measure == RISK and each.risk == name]
    return _line(title, question, findings, budget, result.risks[name].chance, result.risks[name].detected)


def _line(
    title: str, question: str, findings: Sequence[Finding], budget: Budget, chance: float, detected: bool
) -> RiskLine:
    """Judge the findings as the verdict did, and show the one that decides: the first, if it is as bad as any."""
    verdict, _ = judge(findings, [], budget)
    shown = next(finding for finding in findings if judge([finding], [], budget)[0] == verdict)
    is_overall = not shown.subgroup and not shown.opposite
    leaks = detected or any(finding.significant for finding in findings)
    remark = "a leak was found" if leaks else ""
    if leaks and shown.explained_by_shift:
        remark = "a leak, or unlike real tables"
    elif not is_overall:
        remark = "for some people" if shown.subgroup else "by reversing an attack"
    return RiskLine(
        title=title,
        question=question,
        found=f"{shown.estimate:.3f}",
        bounds=f"{shown.low:.3f}–{shown.high:.3f}",
        no_leak=f"{chance:.3f}" if is_overall else "–",
        limit=_limit(budget),
        verdict=verdict,
        outcome=_OUTCOMES[verdict],
        leaks=leaks,
        remark=remark,
    )


def _limit(budget: Budget) -> str:
    return next((f"{limit:g}" for limit in budget.limits.values()), "none")
