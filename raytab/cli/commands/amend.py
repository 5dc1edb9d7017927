"""`raytab amend`: make the changes that an audit advises."""

from typing import Annotated

import typer
from typer import Argument, Option

from raytab.cli import options as o
from raytab.support.errors import InputError


def amend(
    context: typer.Context,
    file: Annotated[str, Argument(metavar="FILE", help="The synthetic table.")],
    out: Annotated[str, Option(metavar="FILE", help="The changed table: .csv, .tsv or .parquet.")],
    drop: Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave a column out. Repeatable.")] = None,
    coarsen: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=HOW", help="round:STEP, year, month, day, prefix:LENGTH or pool:ROWS. Repeatable."),
    ] = None,
    policy: Annotated[str | None, Option(metavar="FILE", help="A policy, for its table options.")] = None,
    assignments: o.Set = None,
    header: o.Header = None,
    date_formats: o.DateFormats = None,
    decimal: o.Decimal = None,
    day_first: o.DayFirst = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
) -> None:
    """Drop or coarsen columns of a synthetic table, and keep all its rows and other cells."""
    from raytab.cli.display import say
    from raytab.workflows.amend import amend as amend_table

    ways = {column: how for column, _, how in (assignment.rpartition("=") for assignment in coarsen or ())}
    if len(ways) < len(coarsen or ()):
        raise InputError("--coarsen takes COLUMN=HOW, once for each column")
    settings = o.overrides(context.params)
    amended = amend_table(file, drop=drop or (), coarsen=ways, policy=policy, settings=settings, out=out)
    rows, columns = amended.table.shape
    say(f"Wrote {rows:,} rows and {columns:,} columns to {out}. Audit them before release.")
