"""`raytab audit`: attack a synthetic table that already exists."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from raytab.cli import options as o


def audit(
    context: typer.Context,
    train: Annotated[str, Option(metavar="FILE", help="The rows that the generator learnt from.")],
    holdout: Annotated[str, Option(metavar="FILE", help="Other real rows, which it never saw.")],
    synthetic: Annotated[
        list[str], Option(metavar="FILE", help="The table to be released. Repeat it for several releases.")
    ],
    out: o.Out,
    reference: Annotated[
        str | None,
        Option(metavar="FILE", help="More real rows, for the attacker. By default, half of the holdout."),
    ] = None,
    generator: Annotated[str | None, Option(metavar="NAME|FILE", help="Adds the shadow-model attacks.")] = None,
    model: Annotated[Path | None, Option(metavar="DIR", help="A saved model. Adds the white-box attacks.")] = None,
    policy: o.Policy = None,
    max_auc: o.MaxAuc = None,
    max_tpr: o.MaxTpr = None,
    attacks: o.Attacks = None,
    max_risk: o.MaxRisk = None,
    secret: o.Secret = None,
    known: o.Known = None,
    link: o.Link = None,
    population: Annotated[
        int | None, Option(metavar="N", help="Among how many people an attacker would look for the members.")
    ] = None,
    remedies: Annotated[
        bool | None, Option("--remedies/--no-remedies", help="Whether to search for what to change. By default, yes.")
    ] = None,
    max_rows: o.MaxRows = None,
    target_column: Annotated[
        str | None, Option(metavar="COLUMN", help="What utility models predict. By default, the last column.")
    ] = None,
    shadows: o.Shadows = None,
    seed: o.Seed = None,
    assignments: o.Set = None,
    header: o.Header = None,
    types: o.Types = None,
    forms: o.Forms = None,
    date_formats: o.DateFormats = None,
    ignore: o.Ignore = None,
    group: o.Group = None,
    metadata: o.Metadata = None,
    root: o.Root = None,
    preset: o.Preset = None,
    decimal: o.Decimal = None,
    day_first: o.DayFirst = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    store: o.StoreAt = None,
    address: o.Address = None,
    dry_run: o.DryRun = False,
) -> None:
    """Attack a synthetic table, or linked tables, from any tool, and judge it against a budget."""
    from raytab.cli.running import run_and_exit
    from raytab.workflows.audit.prepare import audit_sources
    from raytab.workflows.linked.audit import prepare_any_audit
    from raytab.workflows.policy import audit_job

    job, applied = audit_job(o.overrides(context.params), policy)
    sources = audit_sources(train, holdout, synthetic, reference or None)
    run_and_exit(prepare_any_audit(job, sources, model, applied), out, store, address, dry_run)
