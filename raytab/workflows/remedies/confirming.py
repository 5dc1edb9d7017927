"""Confirming changes on the people who had no part in choosing them, and measuring what they cost."""

from collections.abc import Sequence

import numpy as np

from raytab.attacks.suite import Scored
from raytab.engine.lab import BaseLab
from raytab.metrics.leakage.success import highest
from raytab.metrics.quality import fidelity, utility
from raytab.metrics.quality.summary import UTILITY_ROWS, fidelity_rows, target_column
from raytab.metrics.verdict import judge
from raytab.support.seeds import derive_rng
from raytab.tables import Table, read_tables
from raytab.tables.changes import Change
from raytab.workflows.assess import assess, attack
from raytab.workflows.leakage import Leakage
from raytab.workflows.remedies.advice import Remedy, Usefulness
from raytab.workflows.remedies.trials import Inputs, among
from raytab.workflows.risks import assess_risks

LEAK_DOUBTS = {"exposure", "copies", "reused_identifiers", "skipped_attack"}


def confirm(inputs: Inputs, changes: Sequence[Change], choosers: np.ndarray, lab: BaseLab) -> tuple[Remedy, bool]:
    """Audit the changed release, and judge it on the people whose codes are not among `choosers`.

    It must pass on everyone too, since more people can show a leak that those alone do not. The second result
    says whether any leak is left, as opposed to bounds that are merely wide.
    """
    case = inputs.case(changes)
    scored, failed = attack(case, lab)
    rows = ~np.isin(case.candidates.group, choosers)
    others = Leakage(among(case, rows), {name: _of_rows(own, rows) for name, own in scored.items()})
    findings = list(others.findings)
    if case.job.budget.max_risk is not None:
        findings += assess_risks(others.case, [lab.rows(case.targets[0].synthetic)], others.unit, lab).findings
    verdict, reasons = judge(findings, others.doubts, case.job.budget)
    doubts = others.doubts
    if verdict == "pass":
        everyone = assess(case, lab, (scored, failed))
        if everyone.verdict != "pass":
            verdict, reasons = everyone.verdict, list(everyone.reasons)
            findings, doubts = list(everyone.findings), list(everyone.doubts)
    worst = highest(others.attacks.values())
    remedy = Remedy(changes=tuple(changes), verdict=verdict, reasons=tuple(reasons), auc=worst.auc, auc_ci=worst.auc_ci)
    return remedy, any(each.significant for each in findings) or any(each.code in LEAK_DOUBTS for each in doubts)


def _of_rows(scored: Scored, rows: np.ndarray) -> Scored:
    return Scored(scored.variants[:, rows], None if scored.fully_trained is None else scored.fully_trained[rows])


def usefulness(inputs: Inputs, changes: Sequence[Change]) -> Usefulness:
    """Measure the changed release against real rows that keep all their detail. A dropped column is a constant."""
    job = inputs.job
    releases = {}
    for role, changed in inputs.changed_releases(changes).items():
        before = inputs.frames[role]
        constants = {name: before[name].mode(dropna=False).iloc[0] for name in before if name not in changed}
        releases[role] = changed.copy()
        for name, constant in constants.items():  # `assign` cannot take a column named "self"
            releases[role][name] = constant
    exact = job.data.forms | dict.fromkeys((change.column for change in changes), "exact")
    tables = read_tables(inputs.frames | releases, job.data.model_copy(update={"forms": exact})).tables

    rng = derive_rng(job.seed, "usefulness")
    parts = [tables["train"], tables["holdout"], Table.concat([tables[role] for role in releases])]
    train, holdout, release = (table.take(rng.permutation(len(table))) for table in parts)
    pairs = slice(fidelity_rows(train.schema))
    aucs = {}
    if len(train.schema.features) > 1:
        sample = slice(UTILITY_ROWS)
        target = target_column(train.schema, job.target_column)
        aucs = utility.downstream_auc(train.take(sample), holdout.take(sample), release.take(sample), target, job.seed)
    return Usefulness(
        shape=1 - fidelity.column_distances(train, release).mean(),
        pair_trends=fidelity.pair_trend_similarity(train.take(pairs), release.take(pairs)),
        downstream_auc=float(np.mean(list(aucs.values()))) if aucs else None,
    )
