"""`raytab store`: list or prune what a store holds."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from raytab.support.errors import InputError

if TYPE_CHECKING:
    from raytab.engine.store import Entry

app = typer.Typer(help="List or prune a store of models.", no_args_is_help=True)
StoreAt = Annotated[str, Argument(metavar="DIR", help="The store: a folder or a URI.")]


@app.command("list")
def list_entries(location: StoreAt) -> None:
    """Show each model, sample, checkpoint and study cell."""
    _show(_entries(location), "stored")


@app.command()
def prune(
    location: StoreAt,
    older_than: Annotated[
        float | None, Option(min=0, metavar="DAYS", help="Also remove what was written this long ago; 0 is all.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List what would go, and stop.")] = False,
) -> None:
    """Remove damaged and half-written entries."""
    from raytab.engine.store import Store, prunable

    store = Store.at(location)
    unwanted = [entry for entry in _entries(location) if prunable(entry, older_than)]
    if not dry_run:
        for entry in unwanted:
            store.discard(entry.shelf, entry.key)
    _show(unwanted, "to remove" if dry_run else "removed")


def _entries(location: str) -> list["Entry"]:
    from raytab.engine.store import Store, entries

    found = list(entries(Store.at(location)))
    if not found:
        raise InputError(f"nothing is stored in {location}. By default, a job's store is `store` in its output folder.")
    return found


def _show(entries: list["Entry"], verb: str) -> None:
    from raytab.cli.display import say

    for entry in entries:
        content = "damaged" if entry.content is None else entry.content
        say(f"{entry.shelf:<11}  {entry.key:<32}  {entry.size / 1e6:8.2f} MB  {entry.age_days:6.1f} days  {content}")
    say(f"{len(entries):,} entries {verb}, {sum(entry.size for entry in entries) / 1e6:,.1f} MB.")
