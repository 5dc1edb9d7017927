"""The report's figures."""

import base64
import contextlib
import io
import warnings
from collections.abc import Callable, Iterator
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from raytab.report.names import attack_title
from raytab.report.text import clip, visible
from raytab.report.tidy import roc_points
from raytab.workflows.result import Result

COLOURS = ("#c1272d", "#0b6ea8", "#d98200", "#2f8a57", "#7b4fa3", "#8c564b", "#1f2933")
MUTED = "#b6bec6"
_NAMED_CURVES = 5
_CURVE_POINTS = 60
_LABEL_WIDTH = 52
_STYLE = {
    "text.parse_math": False,  # names are users' text
    "svg.fonttype": "none",  # the browser draws the text, and has fonts for more scripts
    "pdf.fonttype": 42,  # TrueType, since many journals refuse Type 3
    "svg.hashsalt": "raytab",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}


class _StyledFigure(Figure):
    """A figure that is saved in the report's style, and that a notebook shows without pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with _styled():  # ticks are made only when a figure is drawn
            super().savefig(*arguments, **options)

    def _repr_svg_(self) -> str:
        return _svg(self).decode()


@contextlib.contextmanager
def _styled() -> Iterator[None]:
    with rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        yield


def drawing(draw: Callable[[Axes], None], width: float, height: float) -> Figure:
    """Return a figure of this size in inches, on whose axes `draw` has been called."""
    with _styled():
        figure = _StyledFigure((width, height), layout="constrained")
        draw(figure.subplots())
    return figure


def image(figure: Figure) -> str:
    """Return a figure as a data URI. As an image, an SVG can run no script."""
    return "data:image/svg+xml;base64," + base64.b64encode(_svg(figure)).decode()


def _svg(figure: Figure) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format="svg", metadata={"Date": None, "Creator": None})
    return content.getvalue()


def _label(attack: str) -> str:
    return clip(visible(attack_title(attack)), _LABEL_WIDTH)


def _strongest_first(result: Result) -> list[str]:
    return sorted(result.attacks, key=lambda name: -result.attacks[name].auc)


def roc_curves(result: Result) -> Figure:
    """Draw every attack's ROC curve on log axes, and name the strongest."""
    floor = 1 / max(result.worst_case.non_members, 2)

    def draw(axes: Axes) -> None:
        curves = roc_points(result, _CURVE_POINTS).query("fpr > 0")
        for rank, (name, points) in enumerate(curves.groupby("attack", sort=False)):
            fpr, tpr = points["fpr"], points["tpr"]
            named = rank < _NAMED_CURVES
            colour, label = (COLOURS[rank], _label(str(name))) if named else (MUTED, None)
            axes.step(fpr, tpr, where="post", color=colour, label=label, lw=1.6 if named else 0.7, zorder=99 - rank)
        axes.plot([floor, 1], [floor, 1], "k--", lw=0.8, label="guessing")
        axes.set(xscale="log", yscale="log", xlim=(floor, 1), ylim=(floor, 1.05))
        axes.set(xlabel="False alarms (FPR)", ylabel="Members found (TPR)")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
        axes.minorticks_off()
        axes.figure.legend(loc="outside lower center", fontsize=8)

    return drawing(draw, 5, 4.8)


def attack_intervals(result: Result) -> Figure:
    """Draw every attack's AUC with its bounds, beside chance and the budget."""
    names = _strongest_first(result)[::-1]

    def draw(axes: Axes) -> None:
        for place, name in enumerate(names):
            attack = result.attacks[name]
            colour = COLOURS[0] if attack.auc_ci[0] > 0.5 else "#6b7785"
            axes.plot(attack.auc_ci, [place, place], color=colour, lw=1.5)
            axes.plot(attack.auc, place, "s" if attack.threat_model == "white-box" else "o", color=colour, ms=4.5)
        axes.axvline(0.5, color="k", ls="--", lw=0.8, label="guessing")
        axes.axvline(result.worst_case.chance_auc, color=COLOURS[1], ls=":", label="best by chance")
        if result.budget.max_auc:
            axes.axvline(result.budget.max_auc, color=COLOURS[2], label="budget")
        axes.set_yticks(range(len(names)), map(_label, names), fontsize=7.5)
        axes.set(xlabel="AUC, with joint 95% bounds")
        axes.figure.legend(loc="outside upper right", ncols=3)

    return drawing(draw, 5, max(4.8, 0.8 + 0.19 * len(names)))


def shadow_rounds(result: Result) -> Figure:
    """Draw the success on held-out shadows against the compute that it took, or failing that the number of shadows."""
    rounds = result.shadow_rounds
    if all(judged.flops for judged in rounds):
        costs = [(judged.flops or 0) / 1e12 for judged in rounds]
        measure = "Training and sampling, in TFLOP"
    else:
        costs = [judged.models or judged.shadows for judged in rounds]
        measure = "Models trained" if rounds[0].models else "Shadows learnt from"
    ticks = [f"{cost:.3g}\n{judged.shadows} shadows" for cost, judged in zip(costs, rounds, strict=True)]

    def draw(axes: Axes) -> None:
        for access, colour in zip(sorted(rounds[0].auc, reverse=True), COLOURS, strict=False):
            axes.plot(costs, [judged.auc[access] for judged in rounds], "o-", color=colour, label=f"{access} AUC")
            axes.plot(costs, [judged.tpr[access] for judged in rounds], "s--", color=colour, label="TPR at 10% FPR")
        axes.set(xscale="log", ylim=(0, 1.02), xlabel=measure)
        axes.set_xticks(costs, ticks)
        axes.minorticks_off()
        axes.figure.legend(loc="outside upper center", ncols=2)

    return drawing(draw, 5, 3.2)
