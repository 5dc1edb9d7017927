"""`raytab compare`: put several results on one page."""

from typing import Annotated

from typer import Argument

from raytab.cli import options as o
from raytab.cli.replacing import ReplacesResult
from raytab.support.files import default_out


class ReplacesComparison(ReplacesResult):
    """A command that deletes the earlier comparison, and leaves any audit in the same folder alone."""

    stem = "compare"

    def default_out(self, arguments: list[str]) -> str:
        return default_out("compare")


def compare(
    folders: Annotated[list[str], Argument(metavar="DIR DIR...", help="Output folders of audits or runs.")],
    out: o.OptionalOut = None,
) -> None:
    """Show several releases' leakage against their quality, on one page."""
    from raytab.api import compare as compare_folders
    from raytab.cli.display import say, show_warnings
    from raytab.report.comparison import QUALITIES, changes, comparison_headline

    out = out or default_out("compare")
    comparison = compare_folders(folders, out=out)
    say(f"{'Verdict':<13} AUC    95% bounds   {'  '.join(QUALITIES.values())}  Result", "bold")
    for number, release in enumerate(comparison.releases, 1):
        worst = release.worst_case
        leakage = "{:.3f}  {:.3f}-{:.3f}".format(worst.auc, *worst.auc_ci)
        cells = []
        for name, title in QUALITIES.items():
            value = getattr(release, name)
            cells.append(("-" if value is None else f"{value:.3f}").ljust(len(title)))
        say(f"{release.verdict or 'no budget':<13} {leakage}  {'  '.join(cells)}  {number}. {release.label}")
    show_warnings(comparison.warnings)
    say(comparison_headline(comparison), "bold")
    say("\n".join([*changes(comparison), f"Report: {out.rstrip('/')}/compare.html"]))
