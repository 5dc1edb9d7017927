"""The HTML report of a study."""

import textwrap
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from raytab.metrics.doubts import SIGNIFICANCE
from raytab.metrics.quality.heuristics import looks_safe
from raytab.report.figures import COLOURS, image
from raytab.report.names import RISKS
from raytab.report.rendering import render
from raytab.report.text import clip, visible
from raytab.report.wording import study_headline
from raytab.support.folders import Folder
from raytab.workflows.study.effects import mean_interval, missed_by_dcr, outcome_rows
from raytab.workflows.study.result import StudyResult
from raytab.workflows.study.table import WORST, WORST_BY_ACCESS

_OUTCOME_NAMES = {
    "auc": "Worst-case AUC",
    "black_box_auc": "Black-box AUC",
    "white_box_tpr": "White-box TPR at 10%",
    "black_box_tpr": "Black-box TPR at 10%",
    **RISKS,
    "dcr": "DCR",
    "shape": "Column shapes",
}
_PLOTTED_OUTCOMES = ("auc", "white_box_tpr", "black_box_tpr", "dcr")
_QUALITY_NAMES = {
    "shape": "Column shapes",
    "pair_trends": "Pair trends",
    "downstream_auc": "Downstream AUC",
    "beta_recall": "β-recall",
}
_MOST_LISTED = 30
_AXIS_LETTERS = 72  # that fit along an axis
_LEGEND_LETTERS = 36


def write_study_report(result: StudyResult, folder: Folder) -> None:
    """Write `report.html` for a study into `folder`."""
    cells = result.table[result.table["attack"] == WORST]
    measured = cells.dropna(subset="auc") if "auc" in cells else cells[:0]
    settings = list(result.factors) or list((result.job["study"]["search"] or {}).get("space", ()))
    content: dict[str, Any] = {name: [] for name in ("sections", "attacks", "frontier", "misread", "missed")}
    if len(measured):
        dcr_looks_safe = looks_safe(measured["dcr"], measured["dcr_baseline"])
        misread = measured[dcr_looks_safe & (measured["p_value"] < SIGNIFICANCE)]
        content = {
            "sections": [_factor_section(result, factor) for factor in result.factors],
            "attacks": _attack_means(result.table),
            "frontier": [_frontier_figure(measured, settings, name) for name in _QUALITY_NAMES if name in measured],
            "misread": misread.nlargest(_MOST_LISTED, "auc").to_dict("records"),
            "misread_count": len(misread),
            "missed": missed_by_dcr(result.effects).to_dict("records"),
        }
    page = render(
        "study.html.jinja",
        **content,
        result=result,
        headline=study_headline(result),
        names=_OUTCOME_NAMES,
        risks={name: title for name, title in RISKS.items() if name in measured},
        settings=settings,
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


def _comparable_rows(result: StudyResult, factor: str) -> pd.DataFrame:
    """Return the rows of cells that have a partner in which only this factor differs, or all if none has."""
    held = ["dataset", "seed", *(other for other in result.factors if other != factor)]
    partnered = result.table.groupby(held)[factor].transform("nunique") > 1
    return result.table[partnered] if partnered.any() else result.table


def _factor_section(result: StudyResult, factor: str) -> dict[str, Any]:
    """Return what the page shows of one factor: a figure, the mean and spread at each level, and the effects."""
    table = _comparable_rows(result, factor)
    levels = result.factors[factor]
    numbers = table[table["attack"] == WORST].select_dtypes("number").groupby(table[factor])
    means = numbers.mean()
    spreads = numbers.std()
    return {
        "factor": factor,
        "figure": image(partial(_draw_levels, table, factor, levels), 8, 3),
        "levels": [
            (level, means.loc[level].to_dict(), spreads.loc[level].to_dict())
            for level in levels
            if level in means.index
        ],
        "effects": result.effects[result.effects["factor"] == factor].to_dict("records"),
    }


def _draw_levels(table: pd.DataFrame, factor: str, levels: tuple[str, ...], axes: Axes) -> None:
    """Draw each outcome's mean and 95% interval against the factor's levels."""
    colours = (COLOURS[6], *COLOURS[:3])
    for position, (outcome, colour) in enumerate(zip(_PLOTTED_OUTCOMES, colours, strict=True)):
        offset = 0.05 * (position - 1.5)  # so that the error bars do not hide each other
        by_level = outcome_rows(table, outcome).groupby(factor)
        points = [(levels.index(str(level)) + offset, *mean_interval(rows)) for level, rows in by_level]
        if points:
            x, mean, margin = zip(*sorted(points), strict=True)
            style = "--" if outcome == "dcr" else "-"
            label = _OUTCOME_NAMES[outcome]
            axes.errorbar(x, mean, margin, color=colour, ls=style, marker="o", ms=4, lw=1.2, label=label)
    width = max(_AXIS_LETTERS // len(levels), 8)
    axes.set_xticks(range(len(levels)), [textwrap.fill(visible(level), width, max_lines=4) for level in levels])
    axes.set(ylim=(0, 1.02), xlabel=clip(visible(factor), _AXIS_LETTERS))
    axes.figure.legend(loc="outside upper center", ncols=4)


def _frontier_figure(cells: pd.DataFrame, settings: list[str], quality: str) -> str:
    """Plot each setting's mean quality against its mean leakage. A line joins those that none beats on both."""
    means = cells.groupby(settings or "dataset", sort=False)[["auc", quality]].mean().dropna().reset_index()
    ordered = means.sort_values("auc")
    best = ordered[ordered[quality] >= ordered[quality].cummax()]

    def draw(axes: Axes) -> None:
        axes.step(best["auc"], best[quality], where="post", color="k", lw=0.8)
        varying = [name for name in settings if means[name].nunique() > 1]
        coloured_by = "variant" if "variant" in varying else next(iter(varying), None)
        if coloured_by and means[coloured_by].nunique() <= len(COLOURS):
            markers, labels = [], []  # given outright, since Matplotlib skips a label that starts with `_`
            for (level, points), colour in zip(means.groupby(coloured_by, sort=False), COLOURS, strict=False):
                labels.append(textwrap.fill(visible(str(level)), _LEGEND_LETTERS, max_lines=2))
                markers.append(axes.scatter(points["auc"], points[quality], s=22, color=colour))
            title = clip(visible(coloured_by), _LEGEND_LETTERS)
            axes.figure.legend(markers, labels, title=title, fontsize=8, loc="outside lower center", ncols=2)
        else:
            axes.scatter(means["auc"], means[quality], s=22, color=COLOURS[1])
        axes.axvline(cells["chance_auc"].mean(), color="k", ls=":", lw=0.8)
        axes.set(xlabel="Worst-case AUC (dotted: by chance)", ylabel=_QUALITY_NAMES[quality])

    return image(draw, 4.6, 3.8)
