"""`raytab submit` and `raytab job`. Standard output has one line of JSON for scripts; the rest goes to stderr."""

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from raytab.cli import options as o

if TYPE_CHECKING:
    from raytab.workflows.submit.handle import Submission

Dashboard = Annotated[str, Option(metavar="URL", help="The cluster's dashboard, such as http://127.0.0.1:8265.")]
Id = Annotated[str, Argument(metavar="ID", help="As `raytab submit` printed it.")]
Wait = Annotated[bool, Option("--wait", help="Follow the log, and end with the job's exit status.")]

job = typer.Typer(help="Look after a submitted job.", no_args_is_help=True)


def submit(
    context: typer.Context,
    job_file: o.JobFile,
    address: Dashboard,
    wait: Wait = False,
    out: Annotated[
        str | None, Option(metavar="DIR|URI", help="Where the cluster puts results. By default, in raytab-out/.")
    ] = None,
    store: Annotated[
        str | None, Option(metavar="DIR|URI", help="Where it keeps models. By default, in store/ under --out.")
    ] = None,
    assignments: o.Set = None,
    shadows: o.Shadows = None,
    seed: o.Seed = None,
    max_auc: o.MaxAuc = None,
    max_tpr: o.MaxTpr = None,
    attacks: o.Attacks = None,
) -> None:
    """Send a run or a study to a Ray cluster."""
    from raytab.cli.display import say
    from raytab.workflows.submit.submit import submit as submit_job

    settings = o.overrides(context.params)
    submission = submit_job(job_file, address=address, seed=seed, settings=settings, out=out, store=store)
    say(f"Submitted {submission.id}. It runs until it ends or `raytab job stop` stops it.", stderr=True)
    _report(submission, wait)


@job.command()
def status(job_id: Id, address: Dashboard, wait: Wait = False) -> None:
    """Print its state, and its exit status if it has one."""
    _report(_find(address, job_id), wait)


@job.command()
def logs(job_id: Id, address: Dashboard) -> None:
    """Print its log so far."""
    from raytab.cli.display import say

    say(_find(address, job_id).logs().removesuffix("\n"))


@job.command()
def stop(job_id: Id, address: Dashboard) -> None:
    """Stop it. Submitted again with the same store, it goes on from its checkpoints."""
    submission = _find(address, job_id)
    submission.stop()
    _report(submission)


@job.command()
def fetch(
    job_id: Id, address: Dashboard, out: Annotated[Path, Option(metavar="DIR", help="A folder on this machine.")]
) -> None:
    """Copy its result files and report, but not the store."""
    submission = _find(address, job_id)
    submission.fetch(out)
    _report(submission)


def _find(address: str, job_id: str) -> "Submission":
    from raytab.workflows.submit.handle import Submission

    return Submission(address, job_id)


def _report(submission: "Submission", wait: bool = False) -> None:
    from raytab.cli.display import say

    exit_status = submission.wait(on_line=lambda line: say(line, stderr=True)) if wait else 0
    print(json.dumps(dataclasses.asdict(submission.status())))
    raise typer.Exit(exit_status)
