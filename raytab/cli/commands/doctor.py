"""`raytab doctor`: check a machine or a cluster before a job spends hours on it."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from raytab.cli import options as o
from raytab.cli.status import Status

if TYPE_CHECKING:
    from raytab.workflows.doctor.examine import Diagnosis

_STYLES = {"ok": None, "warning": "yellow", "problem": "red"}


def doctor(
    context: typer.Context,
    job_file: Annotated[
        Path | None, Argument(metavar="[JOB.yaml]", help="A job whose tables and generators to look for.")
    ] = None,
    address: Annotated[
        str | None, Option(help="A cluster to join, or the URL of its dashboard. By default, this machine.")
    ] = None,
    store: Annotated[str | None, Option(metavar="DIR|URI", help="The store that every node must share.")] = None,
    inputs: Annotated[
        list[str] | None, Option("--input", metavar="PATH|URI", help="A table to look for. Repeatable.")
    ] = None,
    assignments: o.Set = None,
) -> None:
    """Check every node's software, store, input paths and GPUs, and say what to change."""
    from raytab.cli.display import say
    from raytab.workflows.doctor.doctor import doctor as diagnose

    settings = o.overrides(context.params)
    diagnosis = diagnose(job_file, address=address, store=store, inputs=inputs or (), settings=settings)
    _show(diagnosis)
    if store is None:
        say("No store was checked. Name one with --store.", "dim")
    if job_file is None and not inputs:
        say("No table was looked for. Name a job file, or give --input.", "dim")
    raise typer.Exit(Status.DONE if diagnosis.ok else Status.FAILED)


def _show(diagnosis: "Diagnosis") -> None:
    from raytab.cli.display import say

    for (node, _), checks in itertools.groupby(diagnosis.checks, key=lambda check: (check.node, check.node_id)):
        say(f"Node {node}" if node else "Cluster", "bold")
        for check in checks:
            say(f"  {check.status:<8} {check.subject:<10} {check.message}", _STYLES[check.status])
    statuses = [check.status for check in diagnosis.checks]
    say(f"Problems: {statuses.count('problem')}. Warnings: {statuses.count('warning')}.", "bold")
