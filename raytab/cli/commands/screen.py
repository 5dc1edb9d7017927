"""`raytab screen`: what can be checked when there is no holdout."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from raytab.cli import options as o
from raytab.cli.replacing import ReplacesResult
from raytab.cli.status import Status

if TYPE_CHECKING:
    from raytab.workflows.screening import Screening


class ReplacesScreening(ReplacesResult):
    """A command that deletes an earlier screening too."""

    def discard(self, out: str) -> None:
        from raytab.api import discard_screening

        discard_screening(out)


def screen(
    context: typer.Context,
    train: Annotated[str, Option(metavar="FILE", help="The rows that the generator learnt from.")],
    synthetic: Annotated[str, Option(metavar="FILE", help="The table to be released.")],
    out: o.Out,
    generator: Annotated[
        str | None, Option(metavar="NAME|FILE", help="The recipe that made it. It and a budget are needed.")
    ] = None,
    policy: o.Policy = None,
    max_auc: o.MaxAuc = None,
    max_tpr: o.MaxTpr = None,
    attacks: o.Attacks = None,
    max_risk: o.MaxRisk = None,
    secret: o.Secret = None,
    known: o.Known = None,
    link: o.Link = None,
    max_rows: o.MaxRows = None,
    shadows: o.Shadows = None,
    seed: o.Seed = None,
    assignments: o.Set = None,
    forms: o.Forms = None,
    header: o.Header = None,
    types: o.Types = None,
    date_formats: o.DateFormats = None,
    ignore: o.Ignore = None,
    group: o.Group = None,
    preset: o.Preset = None,
    decimal: o.Decimal = None,
    day_first: o.DayFirst = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    store: o.StoreAt = None,
    address: o.Address = None,
    dry_run: o.DryRun = False,
) -> None:
    """With no holdout: check a file for copies, and audit its recipe. This never passes the file, and exits 3 or 4."""
    from raytab.api import execute_screening
    from raytab.cli import display
    from raytab.cli.running import store_for_estimate
    from raytab.report.progress import showing_progress
    from raytab.workflows.dry_run import estimate
    from raytab.workflows.policy import audit_job
    from raytab.workflows.screening import prepare_screening

    job, _ = audit_job(o.overrides(context.params), policy)
    prepared = prepare_screening(job, train, synthetic)
    display.show_schema(prepared.case.reference.schema)
    if dry_run:
        display.show_estimate(estimate(prepared.case, store_for_estimate(out, store)))
        return
    with showing_progress() as progress:
        screening = execute_screening(prepared, out, store, address, progress)
    _show(screening, out)
    raise typer.Exit(Status.OVER_BUDGET if screening.verdict == "fail" else Status.INCONCLUSIVE)


def _show(screening: "Screening", out: str) -> None:
    from raytab.cli.display import say, show_warnings
    from raytab.workflows.screening import RECIPE_FOLDER

    say("\nThe file itself, compared with its training rows", "bold")
    say("\n".join(leak.message for leak in screening.file.leaks) or "No copies, near copies or reused IDs were found.")
    show_warnings(screening.file.warnings)
    recipe = screening.recipe
    say(f"\nIts recipe, trained anew on {recipe.training_rows:,} of those rows: {recipe.verdict}", "bold")
    say("\n".join([*recipe.reasons, f"Report on the recipe: {out.rstrip('/')}/{RECIPE_FOLDER}/report.html"]))
    if screening.verdict == "fail":
        say("\nFail: do not release this file", "bold red")
    else:
        say("\nInconclusive: the file has not passed", "bold yellow")
    say("\n".join(screening.reasons))
