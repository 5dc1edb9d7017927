"""A result in plain words."""

from raytab.attacks.registry import NOT_ASKED_FOR
from raytab.metrics.doubts import SIGNIFICANCE
from raytab.metrics.quality.relational import RelationalQuality
from raytab.metrics.risks.figures import Figure, RiskResult
from raytab.metrics.verdict import AUC, quote_columns, risk_title
from raytab.report.names import attack_title
from raytab.workflows.result import Result
from raytab.workflows.study.result import StudyResult

_MOST_NAMED = 3
_FAR_CLEARER = 10  # times the lower bound


def headline(result: Result, name_attacks: bool = True) -> str:
    """Return the result in one line: the verdict with what it covers, or else what was found."""
    if result.canaries and result.canaries.refuted_by:
        return f"Fail: {result.canaries.claim} is refuted"
    if result.verdict == "pass":
        return f"Pass: within the budget against {_coverage(result, name_attacks)}"
    if result.verdict == "fail":
        return "Fail: this release reveals more than the budget allows"
    if result.verdict == "inconclusive":
        return "Inconclusive: this is not a pass"
    doubts = "; ".join(list(dict.fromkeys(doubt.title for doubt in result.doubts))[:_MOST_NAMED])
    if _shows_leakage(result):
        if result.shift and result.shift.detected:
            return "Leakage found, or a shift between the real tables" + (
                f": {doubts}" if len(result.doubts) > 1 else ""
            )
        return f"Leakage found: {doubts}" if doubts else "Leakage found"
    if result.failed:
        return "Incomplete: an attack failed"
    if result.canaries and result.canaries.failed:
        return "Incomplete: some canaries have no score"
    if result.failed_risks:
        return "Incomplete: a risk could not be measured"
    if doubts:
        return f"In doubt: {doubts}"
    limited = f" by {_coverage(result, name_attacks)}" if NOT_ASKED_FOR in result.not_run.values() else ""
    return f"No leakage was detected{limited}, which does not prove that there is none"


def _shows_leakage(result: Result) -> bool:
    if result.canaries and result.canaries.epsilon_lower_bound:
        return True
    worst = result.worst_case
    exposed = result.exposure and result.exposure.detected
    in_a_subgroup = any(finding.subgroup and finding.measure == AUC for finding in result.findings)
    return any(risk.detected for risk in result.risks.values()) or bool(
        worst.p_value < SIGNIFICANCE or worst.epsilon_lower_bound or result.copies.excess or exposed or in_a_subgroup
    )


def _coverage(result: Result, name_attacks: bool) -> str:
    count = len(result.attacks)
    skipped = list(result.not_run.values()).count(NOT_ASKED_FOR)
    if skipped:
        names = f" ({', '.join(result.attacks)})" if name_attacks and count <= _MOST_NAMED else ""
        return f"only {count} of {count + skipped} attacks{names}"
    access = " and ".join(sorted({attack.threat_model for attack in result.attacks.values()}))
    return f"{count} {access} attacks"


def summary(result: Result) -> str:
    """Return the worst case in a few sentences."""
    worst = result.worst_case
    low, high = worst.auc_ci
    fpr = "0.1" if "0.01" in worst.unresolved_fprs else "0.01"
    strongest = f"The strongest of {len(result.attacks)} attacks" if len(result.attacks) > 1 else "The one attack"
    one, many = ("person", "people") if result.unit == "person" else ("row", "rows")
    return (
        f"{strongest} ({attack_title(worst.attack)}) ranks a training {one} above another real "
        f"{one} {worst.auc:.1%} of the time (AUC {worst.auc:.3f}, bounds {low:.3f} to {high:.3f}). "
        f"With no leak the best would reach about {worst.chance_auc:.3f} (p = {worst.p_value:.3f}). "
        f"At {float(fpr):.0%} false alarms an attacker finds {worst.tpr_at_fpr[fpr]:.1%} of training {many}, "
        f"against {worst.chance_tpr[fpr]:.1%} by chance."
    )


def details(result: Result) -> list[str]:
    """Return a sentence each on where the release leaks, its risks, the worst target, and what the audit could see."""
    sentences = []
    if result.canaries and result.canaries.sentence not in result.reasons:
        sentences.append(result.canaries.sentence)
    if result.linked and result.linked.leaking_tables:
        sentences.append(f"These tables leak: {quote_columns(result.linked.leaking_tables)}.")
    if result.leaking_subsets:
        subsets = [f"{' + '.join(subset.columns)} (AUC {subset.auc:.3f})" for subset in result.leaking_subsets]
        more = f"; and {len(subsets) - _MOST_NAMED} more" if len(subsets) > _MOST_NAMED else ""
        sentences.append(f"It leaks through these columns: {'; '.join(subsets[:_MOST_NAMED])}{more}.")
    sentences += risk_sentences(result)
    if result.worst_target:
        worst = result.targets[result.worst_target]
        sentences.append(
            f"The worst of the {len(result.targets)} targets is {result.worst_target}, at AUC {worst.auc:.3f} "
            f"(bounds {worst.auc_ci[0]:.3f} to {worst.auc_ci[1]:.3f})."
        )
    caught = [
        f"{leak.rows:,} {leak.description}"
        if leak.kind == "near_copies"
        else f"{leak.description} in {leak.share:.1%} of rows"
        for leak in result.sensitivity
        if leak.rows is not None
    ]
    if caught:
        sentences.append(f"This audit would have caught {', or '.join(caught)}.")
    if missed := [leak.description for leak in result.sensitivity if leak.rows is None]:
        sentences.append(f"It would not have caught {', or '.join(missed)}.")
    if result.linked and result.linked.quality:
        sentences.append(_links_sentence(result.linked.quality))
    return sentences


def _links_sentence(quality: RelationalQuality) -> str:
    trends = (
        "" if quality.cross_table_trends is None else f", and trends across tables {quality.cross_table_trends:.3f}"
    )
    keys = "All keys are valid." if quality.valid_keys else "Some keys are not valid."
    return f"In quality, where 1 is best, children for each parent score {quality.cardinality:.3f}{trends}. {keys}"


def risk_sentences(result: Result) -> list[str]:
    """Return a sentence on each risk that shows a leak, and one on those that show none."""
    units = "people" if result.unit == "person" else "rows"
    leaking = {name: risk for name, risk in result.risks.items() if risk.leaks}
    sentences = [_risk_sentence(name, risk, units) for name, risk in leaking.items()]
    if leaking and result.verdict and result.budget.max_risk is None:
        sentences.append("The verdict does not cover these risks. --max-risk sets a budget for them.")
    others = [
        f"{risk_title(name)} (at most {risk.risk_ci[1]:.3f})"
        for name, risk in result.risks.items()
        if name not in leaking
    ]
    if others:
        sentences.append(f"These risks have a lower bound of 0: {', '.join(others)}.")
    return sentences


def _clearest(risk: RiskResult) -> Figure:
    """Return the figure for everyone, unless that for fewer people is far clearer."""
    clearest = max(risk.figures(), key=lambda figure: figure.risk_ci[0])
    return clearest if clearest.risk_ci[0] > _FAR_CLEARER * risk.risk_ci[0] else risk.by_columns[0]


def _risk_sentence(name: str, risk: RiskResult, units: str) -> str:
    figure = _clearest(risk)
    columns = quote_columns(figure.columns)
    deed = {
        "singling_out": f"singles a person out by {columns}",
        "linkability": f"links a person's {quote_columns(figure.known)} to their {columns}",
        "inference": f"guesses {columns}",
    }.get(name, f"succeeds at {name}")
    start = f"Among {figure.among}, an" if figure.among else "An"
    return (
        f"{start} attacker {deed} for {figure.member_rate:.1%} of {figure.members:,} training {units}, against "
        f"{figure.non_member_rate:.1%} of other real {units} (risk at least {figure.risk_ci[0]:.3f})."
    )


def study_headline(result: StudyResult) -> str:
    """Return a study's outcome in one line."""
    if result.choice is None:
        failed = f", of which {len(result.failed)} failed" if result.failed else ""
        refuted = sum(each.refuted for each in result.canaries)
        claims = f". The claim of differential privacy is refuted in {refuted:,} of them" if refuted else ""
        return f"A study of {result.cells:,} cells{failed}, on {result.models:,} models{claims}"
    if result.choice.settings is None:
        return "No setting that was tried passed the budget"
    settings = ", ".join(f"{key} = {value}" for key, value in result.choice.settings.items())
    if result.choice.confirmed:
        return f"The best setting within the budget, confirmed on fresh seeds: {settings}"
    return f"The best setting, {settings}, was not confirmed. On fresh seeds: {', '.join(result.choice.verdicts)}"
