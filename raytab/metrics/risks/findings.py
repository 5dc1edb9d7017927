"""A risk's figures as the findings that a verdict is made from."""

from raytab.metrics.leakage.success import Success
from raytab.metrics.risks.figures import Figure, RiskResult
from raytab.metrics.verdict import RISK, Finding, Unit


def risk_findings(name: str, result: RiskResult, unit: Unit, shift: Success | None) -> list[Finding]:
    """Return a finding for everyone, and one for each smaller set of people that leaks.

    `shift` is how well a detected shift alone tells the real tables apart.
    """
    findings = []
    for figure in result.figures():
        # A few people give wide bounds, which would stop every pass if they counted without a sign of a leak.
        if figure.among and not figure.significant:
            continue
        findings.append(
            Finding(
                risk=name,
                unit=unit,
                measure=RISK,
                estimate=figure.risk,
                low=figure.risk_ci[0],
                high=figure.risk_ci[1],
                guessing=0,
                members=figure.members,
                non_members=figure.non_members,
                subgroup=figure.among,
                columns=_leaking_columns(figure, result),
                shift_reach=_shift_reach(figure, shift) if shift else None,
            )
        )
    return findings


def _leaking_columns(figure: Figure, result: RiskResult) -> tuple[str, ...]:
    if not figure.significant:
        return ()
    return figure.columns if figure.among else result.by_columns[0].columns


def _shift_reach(figure: Figure, shift: Success) -> float:
    """Return the most risk that a shift could cause. No two rates can differ by more than 2 × AUC − 1."""
    if figure.among:  # the whole shift may lie among these few people
        return 1
    return (2 * shift.auc_ci[1] - 1) / max(1 - figure.non_member_rate, 1e-12)
