"""What audits and runs share once their inputs are read: train, attack, measure and judge."""

import platform
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import xgboost

from raytab.attacks.model_free.geometry import matched_size
from raytab.attacks.suite import run_attacks
from raytab.engine.lab import BaseLab
from raytab.generators.specs import ModelSpec
from raytab.metrics.checks.copies import check_copies
from raytab.metrics.leakage.worst_case import SIGNIFICANT, WorstCase, measure, rare_rows, row_risk
from raytab.metrics.quality.divergence import measure_divergence
from raytab.metrics.quality.heuristics import QUERIES, Heuristic, privacy_heuristics
from raytab.metrics.quality.summary import EFFICACY_COLUMNS, Quality, measure_quality, target_column
from raytab.metrics.verdict import judge, reversed_attacks
from raytab.support.errors import RunError
from raytab.tables import Table
from raytab.workflows.case import Case
from raytab.workflows.result import FORMAT, AttackResult, Result
from raytab.workflows.shadows import add_shadows

_LIBRARIES = ("raytab", "ray", "torch", "numpy", "pandas", "scipy", "scikit-learn")


def assess(case: Case, lab: BaseLab) -> Result:
    built_before = set(lab.built)
    case, shadow_rounds = add_shadows(case, lab)
    job, attacks = case.job, case.selection.planned
    models = [spec for spec in case.plan if isinstance(spec, ModelSpec)]
    lab.build(case.plan)
    released = [lab.rows(target.synthetic) for target in case.targets]

    lab.progress("Attacking", 0, len(attacks))
    scores, failed = run_attacks(attacks, case.challenges, lab, lambda n: lab.progress("Attacking", n, len(attacks)))
    if not scores:
        raise RunError("every attack failed:\n" + "\n".join(f"  {name}: {why}" for name, why in failed.items()))

    # Statistics pool the targets' candidates, one row for each person.
    lab.progress("Measuring", 0, 1)
    rows = _score_table(case, scores, released)
    counted = rows[rows["counted"]]
    each, worst = measure(
        {name: counted[name].to_numpy() for name in scores},
        counted["member"].to_numpy(),
        counted["rare"].to_numpy(),
        job.seed,
        job.budget.fprs,
    )
    copies = check_copies([(t.members.table, t.unseen, s) for t, s in zip(case.targets, released, strict=True)])
    heuristics, quality = _describe_release(case, released[0], lab)
    lab.progress("Measuring", 1, 1)

    doubts = [*case.doubts, *([copies.doubt()] if copies.excess else []), *reversed_attacks(each, job.budget)]
    doubts += [f"The attack {name} failed, and might have found more: {why}" for name, why in failed.items()]
    confounded = bool(case.shift and case.shift.explains(worst.auc_ci[0]) and not copies.excess)
    verdict, reasons = judge(worst, job.budget, doubts, confounded)
    trained = len({model.key for model in models} & (lab.built - built_before))
    return Result(
        verdict=verdict,
        reasons=tuple(reasons),
        budget=job.budget,
        worst_case=worst,
        attacks={
            name: AttackResult(**dict(success), threat_model=attacks[name].threat_model, uses=attacks[name].needs)
            for name, success in each.items()
        },
        failed=failed,
        not_run=case.selection.not_run,
        warnings=(
            *doubts,
            *([] if confounded else _misleading_figures(worst, heuristics)),
            *case.warnings,
            *lab.warnings(case.plan),
        ),
        sampling=(*case.sampling, *_sampling_notes(case, rows, released[0], quality)),
        copies=copies,
        shift=case.shift,
        divergence=None if case.shift else measure_divergence(case.targets[0].members.table, case.reference, job.seed),
        heuristics=heuristics,
        quality=quality,
        shadow_rounds=shadow_rounds,
        columns={column.name: column.kind for column in case.reference.schema.columns},
        models_trained=trained,
        models_reused=len(models) - len(lab.missing(models)) - trained,
        scores=rows,
        job=_provenance(case, models),
    )


def _score_table(case: Case, scores: Mapping[str, np.ndarray], released: Sequence[Table]) -> pd.DataFrame:
    """One row for each member and non-member. Those that were not candidates have no scores."""
    rosters, offset = [], 0
    for target, synthetic in zip(case.targets, released, strict=True):
        roster, real = target.roster(case.job.seed), target.real
        roster.loc[roster["candidate"] >= 0, "candidate"] += offset
        rosters.append(roster.assign(rare=rare_rows(real), copied=np.isin(real.row_keys, synthetic.row_keys)))
        offset += sum(target.scored)
    rows = pd.concat(rosters, ignore_index=True).drop(columns="person")
    risk = row_risk(scores, np.concatenate([challenge.is_member for challenge in case.challenges]))
    rows = rows.join(pd.DataFrame({"risk": risk, **scores}), on="candidate").drop(columns="candidate")
    return rows.sort_values(["target", "member", "row"], ascending=[True, False, True], ignore_index=True)


def _describe_release(case: Case, synthetic: Table, lab: BaseLab) -> tuple[dict[str, Heuristic], Quality | None]:
    target, job = case.targets[0], case.job
    tables = (target.members.table, target.holdout, synthetic)
    calls: list[Any] = [partial(privacy_heuristics, *tables)]
    if job.quality:
        calls.append(partial(measure_quality, *tables, target_column(synthetic.schema, job.target_column), job.seed))
    heuristics, *quality = lab.gather(calls)
    return heuristics, quality[0] if quality else None


def _misleading_figures(worst: WorstCase, heuristics: Mapping[str, Heuristic]) -> list[str]:
    warnings = []
    if worst.p_value < SIGNIFICANT and (calm := [name for name, figure in heuristics.items() if figure.looks_safe]):
        warnings.append(
            f"This release looks safe by the heuristics ({', '.join(calm)}), yet the attack {worst.attack} finds "
            f"members (AUC {worst.auc:.3f}). Trust the attack."
        )
    if (tpr := worst.tpr_ci["0.01"][0]) > 0.02 and worst.auc < 0.6:
        warnings.append(
            f"The AUC is low, but at least {tpr:.1%} of training rows can be singled out at 1% false alarms. "
            "A budget on the AUC alone does not cover that; --max-tpr does."
        )
    return warnings


def _sampling_notes(case: Case, rows: pd.DataFrame, synthetic: Table, quality: Quality | None) -> list[str]:
    notes, largest = [], max(len(case.targets[0].members), len(synthetic))
    if (counted := rows["counted"].sum()) < (scored := rows["risk"].count()):
        notes.append(f"Statistics count one row for each person: {counted:,} of the {scored:,} scored.")
    if (matched := matched_size(len(synthetic))) < len(case.reference):
        notes.append(f"Model-free attacks used {matched:,} reference rows, and every synthetic row.")
    if quality and len(synthetic.schema.features) > EFFICACY_COLUMNS:
        notes.append(f"ML efficacy was measured on {EFFICACY_COLUMNS} evenly spaced columns.")
    if largest > QUERIES:
        notes.append(f"Heuristics are averages over {QUERIES:,} random rows.")
    if quality and largest > quality.utility_rows:
        notes.append(
            f"Pairwise fidelity used up to {quality.fidelity_rows:,} random rows of each table, "
            f"and utility {quality.utility_rows:,}."
        )
    return notes


def _provenance(case: Case, models: Sequence[ModelSpec]) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "job": case.job.model_dump(mode="json"),
        "attacks": {name: attack.model_dump(mode="json") for name, attack in case.selection.planned.items()},
        "inputs": {role: {"rows": len(table), "digest": table.digest} for role, table in case.inputs.items()},
        "models": [{"name": model.name, "key": model.key, "seed": model.seed} for model in models],
        "versions": {"python": platform.python_version(), "xgboost": xgboost.__version__}
        | {name: version(name) for name in _LIBRARIES},
    }
