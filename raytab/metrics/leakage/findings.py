"""Membership figures as the findings and doubts that a verdict is made from."""

from collections.abc import Mapping

from raytab.metrics.doubts import Doubt
from raytab.metrics.leakage.success import Success
from raytab.metrics.verdict import AUC, Finding, Unit, tpr_measure

_SHIFT_MARGIN = 0.2  # the shift's classifier may miss this share of its gain, or of what is left to gain
_NEGLIGIBLE_AUC = 0.55


def membership_findings(
    success: Success,
    members: int,
    non_members: int,
    unit: Unit,
    shift: Success | None,
    *,
    subgroup: str | None = None,
    opposite: bool = False,
) -> list[Finding]:
    """Return a finding for each measure. `shift` is how well a detected shift alone tells the tables apart."""
    shift_figures = _figures(shift) if shift else {}
    findings = []
    for measure, (estimate, low, high, guessing) in _figures(success).items():
        reach = None
        if measure in shift_figures:
            shift_estimate, _, shift_high, _ = shift_figures[measure]
            reach = shift_high + _SHIFT_MARGIN * max(min(shift_estimate - guessing, 1 - shift_high), 0)
        findings.append(
            Finding(
                unit=unit,
                measure=measure,
                estimate=estimate,
                low=low,
                high=high,
                guessing=guessing,
                members=members,
                non_members=non_members,
                subgroup=subgroup,
                opposite=opposite,
                shift_reach=reach,
            )
        )
    return findings


def _figures(success: Success) -> dict[str, tuple[float, float, float, float]]:
    """Return each measure's estimate, its two bounds and what guessing gives."""
    figures = {AUC: (success.auc, *success.auc_ci, 0.5)}
    for key, tpr in success.tpr_at_fpr.items():
        figures[tpr_measure(float(key))] = (tpr, *success.tpr_ci[key], float(key))
    return figures


def reversed_attack_doubts(opposites: Mapping[str, Success]) -> list[Doubt]:
    """Return a doubt if some attack is reliably wrong: the release avoids its training rows, and so marks them."""
    reversed_aucs = {
        name: opposite.auc
        for name, opposite in opposites.items()
        if opposite.auc_ci[0] > 0.5 and opposite.auc_ci[1] > _NEGLIGIBLE_AUC
    }
    if not reversed_aucs:
        return []
    name = max(reversed_aucs, key=reversed_aucs.__getitem__)
    message = (
        f"The attack {name} is reliably wrong, so its opposite finds members (AUC {reversed_aucs[name]:.3f}). "
        "A filter that removes synthetic rows near training rows leaks in this way."
    )
    return [Doubt(code="reversed_attack", title=f"the opposite of the attack {name} finds members", message=message)]
