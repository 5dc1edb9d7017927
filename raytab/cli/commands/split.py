"""`raytab split`: part a real table before a generator is trained."""

from typing import Annotated

import typer
from typer import Argument, Option

from raytab.cli import options as o


def split(
    context: typer.Context,
    data: Annotated[str, Argument(metavar="DATA", help="The real table, or a folder of linked tables.")],
    out: Annotated[str, Option(metavar="DIR", help="The folder or URI for the three tables.")],
    holdout_share: Annotated[float, Option(help="Of the people, to compare the members with.")] = 0.3,
    reference_share: Annotated[float, Option(help="Of the people, for the attacker to learn from.")] = 0.2,
    file_format: Annotated[
        str | None, Option("--format", metavar="csv|parquet", help="By default, CSV for text and workbooks.")
    ] = None,
    policy: o.Policy = None,
    max_auc: o.MaxAuc = None,
    max_tpr: o.MaxTpr = None,
    max_risk: o.MaxRisk = None,
    max_rows: o.MaxRows = None,
    seed: o.Seed = None,
    assignments: o.Set = None,
    header: o.Header = None,
    types: o.Types = None,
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
) -> None:
    """Split a real table by person into train, holdout and reference. With a budget, say what holdout it needs."""
    from raytab.cli import display
    from raytab.workflows.split import split as split_table

    parts = split_table(
        data,
        holdout_share=holdout_share,
        reference_share=reference_share,
        policy=policy,
        settings=o.overrides(context.params),
        out=out,
        format=file_format,
    )
    for role, name in parts.files.items():
        display.say(f"{out.rstrip('/')}/{name}: {parts.people[role]:,} people, {parts.rows(role):,} rows")
    display.show_warnings(parts.warnings)
    if parts.holdout_size:
        display.say(" ".join(parts.holdout_size.sentences), None if parts.holdout_size.enough else "yellow")
    display.say(f"Give the generator {parts.files['train']} and nothing else.")
