"""One failed audit whose every name is hostile, and other results that are derived from it."""

import contextlib
import functools
import tempfile
from pathlib import Path

import raytab
from raytab.metrics.doubts import Doubt
from raytab.metrics.leakage.accusations import in_population
from raytab.metrics.verdict import Budget
from raytab.tables.changes import Change
from raytab.workflows.audit.sensitivity import PlantedLeak
from raytab.workflows.policy import Policy
from raytab.workflows.remedies.advice import Advice, Remedy, Usefulness
from tests.samples import patients

HOSTILE = "<img src=x onerror=alert(1)>|`a`*b*_c_[d](e)![f](g)&amp;$x$~~h~~\\ {{7*7}} -->\"'"
LABEL = "secret-label"


@functools.cache
def failed():
    train, holdout = (
        patients(rows, seed)[["age", "weight", "ward"]].replace({"north": LABEL}).rename(columns={"weight": HOSTILE})
        for seed, rows in enumerate([80, 160])
    )
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        train.to_csv("train.csv", index=False)
        holdout.to_csv("holdout.csv", index=False)
        train[::-1].to_csv(Path(f"{HOSTILE[:60]}.csv"), index=False)
        settings = {"attacks": ["dcr", "subsets"], "quality": False, "remedies": False, "risks": "singling_out"}
        return raytab.audit("train.csv", "holdout.csv", f"{HOSTILE[:60]}.csv", max_auc=0.6, settings=settings)


def changed(**fields):
    return failed().model_copy(update=fields)


def crowded(name):
    """A result with every part that a page can show, many of each, and `name` wherever users choose the text."""
    result = failed()
    names = tuple(f"{name}{index}" for index in range(300))
    train, _, release = result.inputs
    file = release.files[0].model_copy(update={"path": name, "unread_sheets": names[:2]})
    roles = ["train", "holdout", "reference", "synthetic", *(f"synthetic {index}" for index in range(2, 9))]
    risk = result.risks["singling_out"].model_copy(update={"columns": names, "floored": names})
    risks = dict.fromkeys(["singling_out", "linkability", "inference", *names[:3]], risk)
    findings = [each.model_copy(update={"subgroup": name}) for each in result.findings if each.risk == "membership"]
    findings += [
        result.findings[-1].model_copy(update={"risk": each, "subgroup": each, "columns": names}) for each in risks
    ]
    changes = (Change(column=name[:80], how="drop"),)
    quality = dict.fromkeys(["before", "after"], Usefulness(shape=1, pair_trends=1, downstream_auc=1))
    remedy = Remedy(changes=changes, verdict="pass", reasons=(), auc=0.5, auc_ci=(0.4, 0.6), **quality)
    kinds = ("near_copies", "one_column", "few_columns", "difference")
    job = result.job["job"] | {"data": {"ignore": names}}
    return changed(
        verdict="pass",  # which has the most to say about leaks and risks with no limit
        budget=Budget(max_tpr=(0.2, 0.1), max_risk=0.1),
        policy=Policy(name=name, settings={"budget": {"max_risk": 0.2}}),
        inputs=tuple(train.model_copy(update={"role": role, "name": name, "files": (file,)}) for role in roles),
        attacks=result.attacks | {name: result.attacks["dcr"]},
        scores=result.scores.assign(**{name: result.scores["dcr"]}),
        risks=risks,
        findings=tuple(findings),
        doubts=tuple(Doubt(code="own", title=each, message=each) for each in names[:9]),
        failed={names[0]: name},
        leaking_columns=names,
        columns=dict.fromkeys(names, "id"),
        sensitivity=tuple(PlantedLeak(kind=k, columns=names[:1], rows=9, share=0.111, informed_auc=1) for k in kinds),
        advice=Advice(remedies=(remedy,), chosen_on=80, confirmed_on=80),
        population=in_population(result.worst_case, 80, 10**9),
        shift=result.shift.model_copy(update={"detected": True}),
        job=result.job | {"job": job, "risks": {"inference": {"secret": names}}},
    )


def study_with(name):
    """The last release's study, with `name` in its factor and its levels."""
    study = raytab.StudyResult.load(Path(__file__).parents[1] / "format_1/study")
    [(factor, levels)] = study.factors.items()
    renamed = {level: f"{name}{level}" for level in levels}
    table = study.table.replace({factor: renamed}).rename(columns={factor: name})
    effects = study.effects.replace({"factor": {factor: name}, "level": renamed, "against": renamed})
    return study.model_copy(update={"factors": {name: tuple(renamed.values())}, "table": table, "effects": effects})
