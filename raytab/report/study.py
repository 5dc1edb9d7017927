"""The HTML report of a study."""

from typing import Any

import pandas as pd

from raytab.metrics.doubts import SIGNIFICANCE
from raytab.metrics.quality.heuristics import looks_safe
from raytab.report.figures import image
from raytab.report.names import RISKS
from raytab.report.rendering import render
from raytab.report.study_figures import OUTCOME_NAMES, by_level, frontiers, measured_cells
from raytab.report.tidy import comparable_rows
from raytab.report.wording import study_headline
from raytab.support.folders import Folder
from raytab.workflows.study.effects import missed_by_dcr
from raytab.workflows.study.result import StudyResult
from raytab.workflows.study.table import WORST, WORST_BY_ACCESS

_MOST_LISTED = 30


def write_study_report(result: StudyResult, folder: Folder) -> None:
    """Write `report.html` for a study into `folder`."""
    measured = measured_cells(result)
    content: dict[str, Any] = {name: [] for name in ("sections", "attacks", "frontier", "misread", "missed")}
    if len(measured):
        dcr_looks_safe = looks_safe(measured["dcr"], measured["dcr_baseline"])
        misread = measured[dcr_looks_safe & (measured["p_value"] < SIGNIFICANCE)]
        content = {
            "sections": [_factor_section(result, factor) for factor in result.factors],
            "attacks": _attack_means(result.table),
            "frontier": [image(figure) for figure in frontiers(result).values()],
            "misread": misread.nlargest(_MOST_LISTED, "auc").to_dict("records"),
            "misread_count": len(misread),
            "missed": missed_by_dcr(result.effects).to_dict("records"),
        }
    page = render(
        "study.html.jinja",
        **content,
        result=result,
        headline=study_headline(result),
        names=OUTCOME_NAMES,
        risks={name: title for name, title in RISKS.items() if name in measured},
        settings=result.settings,
        tried=measured.to_dict("records") if result.choice else [],
        interactions=result.effects[result.effects["interaction"]].to_dict("records"),
    )
    folder.write("report.html", page)


def _attack_means(table: pd.DataFrame) -> list[dict[Any, Any]]:
    """Return each attack's mean figures over the cells, and in how many it was the strongest, best first."""
    by_attack = table[~table["attack"].isin([WORST, *WORST_BY_ACCESS.values()])].groupby("attack")
    means = by_attack[["auc", "tpr_0.01", "tpr_0.1"]].mean()
    strongest = table["strongest"].value_counts().reindex(means.index, fill_value=0)
    ranked = means.assign(cells=by_attack.size(), strongest=strongest).sort_values("auc", ascending=False)
    return ranked.reset_index().to_dict("records")


def _factor_section(result: StudyResult, factor: str) -> dict[str, Any]:
    """Return what the page shows of one factor: a figure, the mean and spread at each level, and the effects."""
    table = comparable_rows(result, factor)
    levels = result.factors[factor]
    numbers = table[table["attack"] == WORST].select_dtypes("number").groupby(table[factor])
    means = numbers.mean()
    spreads = numbers.std()
    return {
        "factor": factor,
        "figure": image(by_level(result, factor)),
        "levels": [
            (level, means.loc[level].to_dict(), spreads.loc[level].to_dict())
            for level in levels
            if level in means.index
        ],
        "effects": result.effects[result.effects["factor"] == factor].to_dict("records"),
    }
