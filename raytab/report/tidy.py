"""Results as tidy tables, with one observation to a row."""

import pandas as pd

from raytab.metrics.leakage.roc import Roc
from raytab.workflows.result import Result
from raytab.workflows.study.design import BASE_LEVEL
from raytab.workflows.study.effects import mean_interval
from raytab.workflows.study.result import StudyResult
from raytab.workflows.study.table import success_columns

_MEASURES = ("auc", "tpr_0.01", "tpr_0.1")


def attack_table(result: Result) -> pd.DataFrame:
    """Return each attack's AUC and TPRs with their bounds, the strongest first."""
    rows = [
        {"attack": name, "threat_model": attack.threat_model} | success_columns([attack.model_dump()])
        for name, attack in result.attacks.items()
    ]
    return pd.DataFrame(rows).sort_values("auc", ascending=False, kind="stable", ignore_index=True)


def roc_points(result: Result, points: int = 1000) -> pd.DataFrame:
    """Return up to `points` points of each attack's ROC curve, and that at FPR 0. The strongest attack is first."""
    rows = result.scores[result.scores["counted"]]
    curves = []
    for name in attack_table(result)["attack"]:
        fpr, tpr = Roc.of(rows[name].to_numpy(), rows["member"].to_numpy()).curve(points)
        curves.append(pd.DataFrame({"attack": name, "fpr": fpr, "tpr": tpr}))
    return pd.concat(curves, ignore_index=True)


def risk_table(result: Result) -> pd.DataFrame:
    """Return each risk with its bounds and its chance level."""
    rows = [(name, risk.risk, *risk.risk_ci, risk.chance) for name, risk in result.risks.items()]
    return pd.DataFrame(rows, columns=["risk", "estimate", "low", "high", "chance"])


def cell_table(study: StudyResult) -> pd.DataFrame:
    """Return the study's table, with the levels of a factor as numbers if they all are."""
    return study.table.assign(**{name: _levels(study, study.table[name]) for name in study.settings})


def comparable_rows(study: StudyResult, factor: str) -> pd.DataFrame:
    """Return the rows of cells that have a partner in which only this factor differs, or all if none has."""
    held = ["dataset", "seed", *(other for other in study.factors if other != factor)]
    partnered = study.table.groupby(held)[factor].transform("nunique") > 1
    return study.table[partnered] if partnered.any() else study.table


def attacks_by_level(study: StudyResult, factor: str) -> pd.DataFrame:
    """Return each attack's mean AUC and TPRs at each level of `factor`, with 95% intervals over the replicates."""
    measured = comparable_rows(study, factor).dropna(subset="auc") if "auc" in study.table else study.table[:0]
    records = []
    for level in study.factors[factor]:
        for attack, rows in measured[measured[factor] == level].groupby("attack", sort=False):
            record = [level, attack, len(rows)]
            for name in _MEASURES:
                margins = (rows[f"{name}_high"] - rows[f"{name}_low"]) / 2
                mean, margin = mean_interval(rows.assign(value=rows[name], margin=margins))
                record += [mean, max(mean - margin, 0), min(mean + margin, 1)]
            records.append(record)
    figures = [name + end for name in _MEASURES for end in ("", "_low", "_high")]
    table = pd.DataFrame(records, columns=[factor, "attack", "cells", *figures])
    return table.assign(**{factor: _levels(study, table[factor])})


def _levels(study: StudyResult, labels: pd.Series) -> pd.Series:
    baseline = study.baselines.get(str(labels.name), BASE_LEVEL)
    numbers = pd.to_numeric(labels.replace(BASE_LEVEL, baseline), errors="coerce")
    # Levels such as "1" and "01" must stay apart.
    return numbers if not numbers.hasnans and numbers.nunique() == labels.nunique() else labels
