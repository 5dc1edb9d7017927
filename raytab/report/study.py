"""The page for a study."""

import textwrap
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from raytab.metrics.leakage.worst_case import SIGNIFICANT
from raytab.metrics.quality.heuristics import SAFE_MARGIN
from raytab.report.figures import COLOURS, image
from raytab.report.page import render
from raytab.report.wording import study_headline
from raytab.support.folders import Folder
from raytab.workflows.study.effects import mean_interval, missed_by_dcr, outcome_rows
from raytab.workflows.study.result import StudyResult
from raytab.workflows.study.table import WORST, WORST_BY_ACCESS

NAMES = {
    "auc": "Worst-case AUC",
    "black_box_auc": "Black-box AUC",
    "white_box_tpr": "White-box TPR at 10%",
    "black_box_tpr": "Black-box TPR at 10%",
    "dcr": "DCR",
    "shape": "Column shapes",
}
_PLOTTED = ("auc", "white_box_tpr", "black_box_tpr", "dcr")
_FRONTIER = {
    "shape": "Column shapes",
    "pair_trends": "Pair trends",
    "downstream_auc": "Downstream AUC",
    "beta_recall": "β-recall",
}
_MOST_LISTED = 30
_AXIS_LETTERS, _LEGEND_LETTERS = 72, 36


def write_study_report(result: StudyResult, folder: Folder) -> None:
    cells = result.table[result.table["attack"] == WORST]
    measured = cells.dropna(subset="auc") if "auc" in cells else cells[:0]
    settings = list(result.factors) or list((result.job["study"]["search"] or {}).get("space", ()))
    content: dict[str, Any] = {name: [] for name in ("sections", "attacks", "frontier", "misread", "missed")}
    if len(measured):
        looks_safe = measured["dcr"] - measured["dcr_baseline"] < SAFE_MARGIN
        misread = measured[looks_safe & (measured["p_value"] < SIGNIFICANT)]
        content = {
            "sections": [_section(result, factor) for factor in result.factors],
            "attacks": _attacks(result.table),
            "frontier": [_frontier(measured, settings, name) for name in _FRONTIER if name in measured],
            "misread": misread.nlargest(_MOST_LISTED, "auc").to_dict("records"),
            "misread_count": len(misread),
            "missed": missed_by_dcr(result.effects).to_dict("records"),
        }
    page = render(
        "study.html.jinja",
        **content,
        result=result,
        headline=study_headline(result),
        names=NAMES,
        settings=settings,
        tried=measured.to_dict("records") if result.choice else [],
        interactions=result.effects[result.effects["interaction"]].to_dict("records"),
    )
    folder.write("report.html", page)


def _attacks(table: pd.DataFrame) -> list[dict[Any, Any]]:
    by_attack = table[~table["attack"].isin([WORST, *WORST_BY_ACCESS.values()])].groupby("attack")
    means = by_attack[["auc", "tpr_0.01", "tpr_0.1"]].mean()
    strongest = table["strongest"].value_counts().reindex(means.index, fill_value=0)
    ranked = means.assign(cells=by_attack.size(), strongest=strongest).sort_values("auc", ascending=False)
    return ranked.reset_index().to_dict("records")


def _comparable(result: StudyResult, factor: str) -> pd.DataFrame:
    """The rows of cells that have a partner in which only this factor differs."""
    held = ["dataset", "seed", *(other for other in result.factors if other != factor)]
    partnered = result.table.groupby(held)[factor].transform("nunique") > 1
    return result.table[partnered] if partnered.any() else result.table


def _section(result: StudyResult, factor: str) -> dict[str, Any]:
    table, levels = _comparable(result, factor), result.factors[factor]

    def draw(axes: Axes) -> None:
        for shift, (outcome, colour) in enumerate(zip(_PLOTTED, (COLOURS[6], *COLOURS[:3]), strict=True)):
            points = [
                (levels.index(str(level)) + 0.05 * (shift - 1.5), *mean_interval(rows))
                for level, rows in outcome_rows(table, outcome).groupby(factor)
            ]
            if points:
                x, mean, margin = zip(*sorted(points), strict=True)
                style = "--" if outcome == "dcr" else "-"
                axes.errorbar(x, mean, margin, color=colour, ls=style, marker="o", ms=4, lw=1.2, label=NAMES[outcome])
        width = max(_AXIS_LETTERS // len(levels), 8)
        axes.set_xticks(range(len(levels)), [textwrap.fill(level, width, max_lines=4) for level in levels])
        axes.set(ylim=(0, 1.02), xlabel=factor)
        axes.figure.legend(loc="outside upper center", ncols=4)

    numbers = table[table["attack"] == WORST].select_dtypes("number").groupby(table[factor])
    means, spreads = numbers.mean(), numbers.std()
    return {
        "factor": factor,
        "figure": image(draw, 8, 3),
        "levels": [
            (level, means.loc[level].to_dict(), spreads.loc[level].to_dict())
            for level in levels
            if level in means.index
        ],
        "effects": result.effects[result.effects["factor"] == factor].to_dict("records"),
    }


def _frontier(cells: pd.DataFrame, settings: list[str], quality: str) -> str:
    """Each setting's mean, and the steps that no setting beats on both counts."""
    means = cells.groupby(settings or "dataset", sort=False)[["auc", quality]].mean().dropna().reset_index()
    ordered = means.sort_values("auc")
    best = ordered[ordered[quality] >= ordered[quality].cummax()]

    def draw(axes: Axes) -> None:
        axes.step(best["auc"], best[quality], where="post", color="k", lw=0.8)
        by = min((name for name in settings if means[name].nunique() > 1), key=lambda n: n != "variant", default=None)
        if by and means[by].nunique() <= len(COLOURS):
            for (level, points), colour in zip(means.groupby(by, sort=False), COLOURS, strict=False):
                label = textwrap.fill(str(level), _LEGEND_LETTERS, max_lines=2)
                axes.scatter(points["auc"], points[quality], s=22, color=colour, label=label)
            axes.figure.legend(title=by, fontsize=8, loc="outside lower center", ncols=2)
        else:
            axes.scatter(means["auc"], means[quality], s=22, color=COLOURS[1])
        axes.axvline(cells["chance_auc"].mean(), color="k", ls=":", lw=0.8)
        axes.set(xlabel="Worst-case AUC (dotted: by chance)", ylabel=_FRONTIER[quality])

    return image(draw, 4.6, 3.8)
