"""The page and the Markdown summary of a comparison."""

from collections.abc import Sequence
from functools import partial

from matplotlib.axes import Axes

from raytab.report.figures import COLOURS, drawing, image
from raytab.report.rendering import render
from raytab.support.folders import Folder, write_summary
from raytab.workflows.compare import ComparedRelease, Comparison

QUALITIES = {"shape": "Column shapes", "pair_trends": "Pair trends", "downstream_auc": "Downstream AUC"}
_CAUTION = (
    "Each bound holds for its own result. If you try many releases against one holdout and keep the best, its "
    "figures flatter it, so confirm it on people who had no part in the choice."
)
_VERDICT_COLOURS = {"pass": COLOURS[3], "fail": COLOURS[0], "inconclusive": COLOURS[2], None: COLOURS[1]}
_MOST_FIGURES = 2


def comparison_headline(comparison: Comparison) -> str:
    """Return how many results there are, and how many of them passed."""
    verdicts = [release.verdict for release in comparison.releases]
    passed = f"{verdicts.count('pass') or 'none'} passed" if any(verdicts) else "none had a budget"
    return f"{len(verdicts)} results compared: {passed}"


def changes(comparison: Comparison) -> list[str]:
    """Return a sentence on each result's membership leakage against the first's. Only bounds that are apart count."""
    first, *others = (release.worst_case for release in comparison.releases)
    sentences = []
    for number, other in enumerate(others, 2):
        figures = f"AUC {other.auc:.3f} against {first.auc:.3f}"
        if other.auc_ci[1] < first.auc_ci[0] or other.auc_ci[0] > first.auc_ci[1]:
            side = "less" if other.auc < first.auc else "more"
            sentences.append(
                f"Result {number} reveals {side} about membership than result 1, to these attacks ({figures})."
            )
        else:
            sentences.append(f"Results {number} and 1 have overlapping bounds on membership ({figures}).")
    return sentences


def write_comparison(comparison: Comparison, folder: Folder) -> None:
    """Write `compare.html`, `compare.md` and `compare.json`, which can share a folder with an audit's files."""
    releases = comparison.releases
    measured = [name for name in QUALITIES if any(getattr(release, name) is not None for release in releases)]
    content = {
        "comparison": comparison,
        "headline": comparison_headline(comparison),
        "changes": changes(comparison),
        "caution": _CAUTION,
        "qualities": QUALITIES,
        "risks": list(dict.fromkeys(name for release in releases for name in release.risks)),
    }
    figures = [image(drawing(partial(_draw, releases, name), 4.6, 3.2)) for name in measured[-_MOST_FIGURES:]]
    folder.write("compare.html", render("compare.html.jinja", **content, figures=figures))
    write_summary(folder, "compare.md", render("compare.md.jinja", **content))
    folder.write("compare.json", comparison.model_dump_json(indent=1).encode())


def _draw(releases: Sequence[ComparedRelease], quality: str, axes: Axes) -> None:
    """Plot one measure of quality against leakage. Points carry numbers, since labels can be of any length."""
    numbers: dict[tuple[float, float], list[str]] = {}
    for number, release in enumerate(releases, 1):
        value, worst = getattr(release, quality), release.worst_case
        if value is not None:
            colour = _VERDICT_COLOURS[release.verdict]
            axes.plot(worst.auc_ci, [value, value], color=colour, lw=1.2)
            axes.plot(worst.auc, value, "o", color=colour, ms=6)
            numbers.setdefault((worst.auc, value), []).append(str(number))
    for point, shared in numbers.items():
        axes.annotate(", ".join(shared), point, xytext=(0, 6), textcoords="offset points", ha="center")
    axes.axvline(0.5, color="k", ls="--", lw=0.8, label="guessing")
    limits = {release.budget.max_auc for release in releases}
    if len(limits) == 1 and None not in limits:
        axes.axvline(releases[0].budget.max_auc or 0, color=COLOURS[6], lw=0.8, label="budget")
    # On an axis that hugged the points, a trifling difference would look large.
    values = [value for _, value in numbers]
    axes.set_ylim(min(values) - 0.05, max(values) + 0.05)
    axes.set(xlabel="Membership: worst-case AUC", ylabel=QUALITIES[quality])
    axes.figure.legend(loc="outside upper right", ncols=2)
