"""What audits and runs share once their inputs are read: train, attack, measure and judge."""

import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

from raytab.attacks.registry import NOT_ASKED_FOR
from raytab.attacks.suite import Scored, run_attacks
from raytab.engine.lab import BaseLab
from raytab.generators.specs import ModelSpec
from raytab.metrics.checks.copies import Compared, Copies, check_copies
from raytab.metrics.doubts import SIGNIFICANCE, Doubt, failed_attack_doubts
from raytab.metrics.leakage.accusations import in_population
from raytab.metrics.leakage.worst_case import WorstCase
from raytab.metrics.quality.divergence import measure_divergence
from raytab.metrics.quality.heuristics import Heuristic, privacy_heuristics
from raytab.metrics.quality.summary import Quality, measure_quality
from raytab.metrics.verdict import Finding, judge
from raytab.support.boosting import xgboost
from raytab.support.errors import RunError
from raytab.tables import Table
from raytab.workflows.audit.confirm import confirm_nothing_found
from raytab.workflows.audit.sensitivity import PlantedLeak
from raytab.workflows.canaries.measure import with_canaries
from raytab.workflows.case import Case
from raytab.workflows.leakage import Leakage
from raytab.workflows.linked.copies import check_linked_copies
from raytab.workflows.linked.findings import describe_linked
from raytab.workflows.linked.targets import with_releases
from raytab.workflows.notes import misleading_figures, sampling_notes
from raytab.workflows.outlook import find_outlook
from raytab.workflows.result import FORMAT, AttackResult, Result
from raytab.workflows.risks import assess_risks, narrowed_risks
from raytab.workflows.score_table import score_table
from raytab.workflows.settings import AuditJob
from raytab.workflows.shadows import add_shadows

_LIBRARIES = ("raytab", "ray", "torch", "numpy", "pandas", "scipy", "scikit-learn")


def assess(case: Case, lab: BaseLab, attacked: tuple[dict[str, Scored], dict[str, str]] | None = None) -> Result:
    """Build the case's models in `lab`, attack its targets, and judge what the attacks found.

    `attacked` is what `attack` returned for this case, if the caller has run it already.
    """
    built_before = set(lab.built)
    case, shadow_rounds = add_shadows(case, lab)
    job = case.job
    lab.build(case.plan)
    case = with_releases(case, lab)
    released = [lab.rows(target.synthetic) for target in case.targets]
    scored, failed = attacked or attack(case, lab)

    lab.progress("Measuring", 0, 1)
    leakage = Leakage(case, scored)
    copied = check_linked_copies(case, released) if case.linked else None
    copies = copied.by_view[copied.clearest] if copied else _check_copies(case, released)
    scores, rare = score_table(leakage, released, copied or copies)
    worst = leakage.worst_case(rare)
    heuristics, quality = _describe_release(case, released[0], lab)
    risks = assess_risks(case, released, leakage.unit, lab)
    findings = [*leakage.findings, *risks.findings]
    doubts = [
        *case.doubts,
        *(copied.doubts() if copied else [copies.doubt()] if copies.excess else []),
        *leakage.doubts,
        *failed_attack_doubts(failed),
        *risks.doubts,
    ]
    sensitivity: list[PlantedLeak] = []
    if isinstance(job, AuditJob) and _found_nothing(job, findings, worst, doubts):
        sensitivity, doubts = confirm_nothing_found(leakage, lab)
    lab.progress("Measuring", 1, 1)

    verdict, reasons = judge(findings, doubts, job.budget)
    if verdict == "pass" and NOT_ASKED_FOR in case.selection.not_run.values():
        reasons.append(f"This verdict covers only the attacks that were asked for: {', '.join(scored)}.")
    if verdict == "pass":
        reasons += narrowed_risks({name: risk.model_dump() for name, risk in case.risks.items()})
        reasons += [*risks.caveats, *case.caveats]
    shifted = bool(case.shift and case.shift.detected)
    warnings = [doubt.message for doubt in doubts] + ([] if shifted else misleading_figures(worst, heuristics))
    size = job.population if isinstance(job, AuditJob) else None
    attacks = case.selection.planned
    models = [spec for spec in case.plan if isinstance(spec, ModelSpec)]
    trained = len({model.key for model in models} & (lab.built - built_before))
    result = Result(
        verdict=verdict,
        reasons=tuple(reasons),
        budget=job.budget,
        policy=case.policy,
        created=datetime.now(UTC).replace(microsecond=0),
        inputs=case.files,
        unit=leakage.unit,
        worst_case=worst,
        attacks={
            name: AttackResult(**dict(success), threat_model=attacks[name].threat_model, uses=attacks[name].needs)
            for name, success in leakage.attacks.items()
        },
        risks=risks.measured,
        failed_risks=risks.failed,
        unmeasured_risks=risks.unmeasured,
        findings=tuple(findings),
        doubts=tuple(doubts),
        exposure=leakage.exposure,
        leaking_columns=tuple(dict.fromkeys(name for subset in leakage.leaking_subsets for name in subset.columns)),
        leaking_subsets=tuple(leakage.leaking_subsets),
        sensitivity=tuple(sensitivity),
        outlook=find_outlook(leakage, findings, doubts, lab) if verdict == "inconclusive" else None,
        population=in_population(worst, case.training_people, size) if size else None,
        targets=leakage.targets,
        worst_target=max(leakage.targets, key=lambda name: leakage.targets[name].auc, default=None),
        by_rows=leakage.by_rows,
        failed=failed,
        not_run=case.selection.not_run,
        warnings=tuple(dict.fromkeys([*warnings, *risks.warnings, *case.warnings, *lab.warnings(case.plan)])),
        sampling=(*case.sampling, *sampling_notes(case, released[0], quality)),
        copies=copies,
        shift=case.shift,
        divergence=None if case.shift else measure_divergence(case.targets[0].members.table, case.reference, job.seed),
        heuristics=heuristics,
        quality=quality,
        shadow_rounds=shadow_rounds,
        columns={column.name: column.kind for column in case.schema.columns},
        linked=describe_linked(leakage, copied, released[0]) if copied else None,
        forms=case.forms,
        models_trained=trained,
        models_reused=len(models) - len(lab.missing(models)) - trained,
        devices=lab.devices(case.plan),
        scores=scores,
        job=_provenance(case, models),
    )
    return with_canaries(result, case.canaries, lab)


def attack(case: Case, lab: BaseLab) -> tuple[dict[str, Scored], dict[str, str]]:
    """Run the case's attacks. Return their scores, and the reason for each one that failed."""
    case = with_releases(case, lab)
    attacks = case.selection.planned
    lab.progress("Attacking", 0, len(attacks))
    scored, failed = run_attacks(attacks, case.challenges, lab, lambda n: lab.progress("Attacking", n, len(attacks)))
    if not scored:
        raise RunError("every attack failed:\n" + "\n".join(f"  {name}: {why}" for name, why in failed.items()))
    return scored, failed


def _check_copies(case: Case, released: Sequence[Table]) -> Copies:
    compared = []
    for target, synthetic in zip(case.targets, released, strict=True):
        people = np.concatenate([target.members.people, target.unseen.people])
        compared.append(Compared(target.members.table, target.unseen.table, synthetic, people))
    return check_copies(compared)


def _found_nothing(job: AuditJob, findings: Sequence[Finding], worst: WorstCase, doubts: Sequence[Doubt]) -> bool:
    """Say whether the result is about to be a pass or, with no budget, to report no leakage."""
    if job.budget.is_set:
        return judge(findings, doubts, job.budget)[0] == "pass"
    return not doubts and worst.p_value >= SIGNIFICANCE


def _describe_release(case: Case, synthetic: Table, lab: BaseLab) -> tuple[dict[str, Heuristic], Quality | None]:
    target, job = case.targets[0], case.job
    tables = (target.members.table, target.holdout, synthetic)
    calls: list[Any] = [partial(privacy_heuristics, *tables)]
    if job.quality:
        calls.append(partial(measure_quality, *tables, case.target_column, job.seed))
    heuristics, *quality = lab.gather(calls)
    return heuristics, quality[0] if quality else None


def _provenance(case: Case, models: Sequence[ModelSpec]) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "job": case.job.model_dump(mode="json"),
        "attacks": {name: attack.model_dump(mode="json") for name, attack in case.selection.planned.items()},
        "risks": {name: risk.model_dump(mode="json") for name, risk in case.risks.items()},
        "inputs": {role: {"rows": len(table), "digest": table.digest} for role, table in case.inputs.items()},
        "models": [{"name": model.name, "key": model.key, "seed": model.seed} for model in models],
        "versions": {"python": platform.python_version(), "xgboost": xgboost.__version__}
        | {name: version(name) for name in _LIBRARIES},
    }
