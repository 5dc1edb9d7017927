"""The figures of a study."""

import textwrap
from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from raytab.report.figures import COLOURS, drawing
from raytab.report.names import RISKS
from raytab.report.text import clip, visible
from raytab.report.tidy import comparable_rows
from raytab.workflows.study.effects import mean_interval, outcome_rows
from raytab.workflows.study.result import StudyResult
from raytab.workflows.study.table import WORST

OUTCOME_NAMES = {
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
_AXIS_LETTERS = 72  # that fit along an axis
_LEGEND_LETTERS = 36


def measured_cells(result: StudyResult) -> pd.DataFrame:
    """Return the worst case of each cell that has one."""
    cells = result.table[result.table["attack"] == WORST]
    return cells.dropna(subset="auc") if "auc" in cells else cells[:0]


def by_level(result: StudyResult, factor: str) -> Figure:
    """Draw the leakage at each of a factor's levels."""
    return drawing(partial(_draw_levels, comparable_rows(result, factor), factor, result.factors[factor]), 8, 3)


def frontiers(result: StudyResult) -> dict[str, Figure]:
    """Draw leakage against each measure of quality that the study has."""
    cells = measured_cells(result)
    return {name: _frontier_figure(cells, result.settings, name) for name in _QUALITY_NAMES if name in cells}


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
            label = OUTCOME_NAMES[outcome]
            axes.errorbar(x, mean, margin, color=colour, ls=style, marker="o", ms=4, lw=1.2, label=label)
    width = max(_AXIS_LETTERS // len(levels), 8)
    axes.set_xticks(range(len(levels)), [textwrap.fill(visible(level), width, max_lines=4) for level in levels])
    axes.set(ylim=(0, 1.02), xlabel=clip(visible(factor), _AXIS_LETTERS))
    axes.figure.legend(loc="outside upper center", ncols=4)


def _frontier_figure(cells: pd.DataFrame, settings: list[str], quality: str) -> Figure:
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

    return drawing(draw, 4.6, 3.8)
