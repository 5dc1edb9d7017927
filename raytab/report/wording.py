"""A result in plain words."""

from raytab.metrics.leakage.worst_case import SIGNIFICANT
from raytab.workflows.result import Result
from raytab.workflows.study.result import StudyResult

_HEADLINES = {
    "pass": "Pass: the attacks that ran stay within the budget",
    "fail": "Fail: this release reveals more than the budget allows",
    "inconclusive": "Inconclusive: this is not a pass",
}


def headline(result: Result) -> str:
    if result.verdict:
        return _HEADLINES[result.verdict]
    worst = result.worst_case
    if worst.p_value < SIGNIFICANT or worst.epsilon_lower_bound > 0 or result.copies.excess:
        shifted = result.shift and result.shift.detected
        return "Leakage found, or a shift between the real tables" if shifted else "Leakage found"
    if result.failed:
        return "Incomplete: an attack failed"
    return "No leakage was detected, which does not prove that there is none"


def summary(result: Result) -> str:
    worst = result.worst_case
    low, high = worst.auc_ci
    fpr = "0.1" if "0.01" in worst.unresolved_fprs else "0.01"
    strongest = f"The strongest of {len(result.attacks)} attacks" if len(result.attacks) > 1 else "The one attack"
    return (
        f"{strongest}, {worst.attack}, ranks a training row above another real "
        f"row {worst.auc:.1%} of the time (AUC {worst.auc:.3f}, bounds {low:.3f} to {high:.3f}). "
        f"With no leak the best would reach about {worst.chance_auc:.3f} (p = {worst.p_value:.3f}). "
        f"At {float(fpr):.0%} false alarms an attacker finds {worst.tpr_at_fpr[fpr]:.1%} of training rows, "
        f"against {worst.chance_tpr[fpr]:.1%} by chance."
    )


def study_headline(result: StudyResult) -> str:
    if result.choice is None:
        failed = f", of which {len(result.failed)} failed" if result.failed else ""
        return f"A study of {result.cells:,} cells{failed}, on {result.models:,} models"
    if result.choice.settings is None:
        return "No setting that was tried passed the budget"
    settings = ", ".join(f"{key} = {value}" for key, value in result.choice.settings.items())
    if result.choice.confirmed:
        return f"The best setting within the budget, confirmed on fresh seeds: {settings}"
    return f"The best setting, {settings}, was not confirmed. On fresh seeds: {', '.join(result.choice.verdicts)}"
