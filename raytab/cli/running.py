"""The last step that `audit`, `run` and `demo` share: do the work, show the result and exit."""

import typer

from raytab.api import execute, store_location
from raytab.cli import display
from raytab.cli.status import status_of
from raytab.engine.store import Store
from raytab.workflows.case import Case
from raytab.workflows.dry_run import estimate


def run_and_exit(case: Case, out: str, store: str | None, address: str | None, dry_run: bool) -> None:
    """Assess `case`, show the result, and exit with its status. A dry run shows an estimate and returns."""
    display.show_schema(case.schema)
    if dry_run:
        display.show_estimate(estimate(case, store_for_estimate(out, store)))
        return
    with display.progress_bars() as progress:
        result = execute(case, out, store, address, progress)
    display.show_result(result, out)
    raise typer.Exit(status_of(result))


def store_for_estimate(out: str, store: str | None) -> Store:
    """Return the store that the job would use, without creating it."""
    return Store.at(store_location(out, store) or out)
