"""The last checks on an audit that has found nothing, before it says so."""

from collections.abc import Iterable, Mapping

from raytab.attacks import Attack
from raytab.attacks.lab import Lab
from raytab.attacks.registry import NOT_ASKED_FOR, make_attack
from raytab.attacks.suite import run_attacks
from raytab.metrics.doubts import Doubt, failed_attack_doubts
from raytab.metrics.verdict import AUC, judge
from raytab.workflows.audit.sensitivity import PlantedLeak, measure_sensitivity
from raytab.workflows.case import Case
from raytab.workflows.leakage import Leakage
from raytab.workflows.linked.sensitivity import measure_linked_sensitivity

_GUARDS = ("subsets", "linkage")
_LINKED_GUARDS = ("linked_subsets", "linked_linkage")


def confirm_nothing_found(leakage: Leakage, lab: Lab) -> tuple[list[PlantedLeak], list[Doubt]]:
    """Return the smallest leaks that the audit would have detected, and any doubts about its having found none."""
    case = leakage.case
    guards = (*_GUARDS, *_LINKED_GUARDS) if case.linked else _GUARDS
    skipped = [name for name in guards if name not in case.selection.planned]
    if case.selection.not_run.get("identifiers") == NOT_ASKED_FOR:
        skipped.append("identifiers")
    if skipped and (doubts := _run_skipped(case, _attacks(case, skipped), lab)):
        return [], doubts
    if case.linked:
        planted = measure_linked_sensitivity(case, leakage.people.variants, lab)
    else:
        planted = measure_sensitivity(case, _attacks(case, _GUARDS), leakage.people.variants, lab)
    return planted, [doubt for leak in planted for doubt in leak.doubts()]


def _attacks(case: Case, names: Iterable[str]) -> dict[str, Attack]:
    return {name: make_attack(name, case.job.attack_settings.get(name, {})) for name in names}


def _run_skipped(case: Case, attacks: Mapping[str, Attack], lab: Lab) -> list[Doubt]:
    """Run the attacks on columns that the job left out, since a release that they break must not pass."""
    scored, failed = run_attacks(attacks, case.challenges, lab, lambda done: None)
    if failed:
        return failed_attack_doubts(failed)
    leakage = Leakage(case, scored)
    verdict, _ = judge(leakage.findings, [], case.job.budget.model_copy(update={"max_risk": None}))
    significant = any(finding.significant for finding in leakage.findings if finding.measure == AUC)
    found = verdict == "fail" or (significant and verdict != "pass")
    if not found and not leakage.doubts:
        return []
    name = max(leakage.attacks, key=lambda name: leakage.attacks[name].auc) if found else leakage.exposure.attack
    message = (
        f"The attack {name} was not asked for, but it was run as a check, and it finds members "
        f"(AUC {leakage.attacks[name].auc:.3f}). Run the default attacks to measure that leak."
    )
    return [
        Doubt(
            code="skipped_attack", title=f"the attack {name}, which was not asked for, finds members", message=message
        )
    ]
