"""`raytab job`: follow, stop or fetch a submitted job.

A job's status goes to standard output as one line of JSON, for scripts. Messages go to standard error.
"""

import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

if TYPE_CHECKING:
    from raytab.workflows.submit.handle import Submission

Dashboard = Annotated[str, Option(metavar="URL", help="The cluster's dashboard, such as http://127.0.0.1:8265.")]
Id = Annotated[str, Argument(metavar="ID", help="As `raytab submit` printed it.")]
Wait = Annotated[bool, Option("--wait", help="Follow the log, and end with the job's exit status.")]

app = typer.Typer(help="Look after a submitted job.", no_args_is_help=True)


@app.command()
def status(job_id: Id, address: Dashboard, wait: Wait = False) -> None:
    """Print a job's state, and its exit status if it has one."""
    print_status_and_exit(_find(address, job_id), wait)


@app.command()
def logs(job_id: Id, address: Dashboard) -> None:
    """Print a job's log so far."""
    from raytab.cli.display import say

    say(_find(address, job_id).logs().removesuffix("\n"))


@app.command()
def stop(job_id: Id, address: Dashboard) -> None:
    """Stop a job. If it is submitted again with the same store, it resumes from its checkpoints."""
    submission = _find(address, job_id)
    submission.stop()
    print_status_and_exit(submission)


@app.command()
def fetch(
    job_id: Id, address: Dashboard, out: Annotated[Path, Option(metavar="DIR", help="A folder on this machine.")]
) -> None:
    """Copy a job's result files and report, but not the store."""
    submission = _find(address, job_id)
    submission.fetch(out)
    print_status_and_exit(submission)


def _find(address: str, job_id: str) -> "Submission":
    from raytab.workflows.submit.handle import Submission

    return Submission(address, job_id)


def print_status_and_exit(submission: "Submission", wait: bool = False) -> None:
    """Print the job's status as JSON. With `wait`, first follow its log to the end, and exit with its exit status."""
    from raytab.cli.display import say

    exit_status = 0
    if wait:
        exit_status = submission.wait(on_line=lambda line: say(line, stderr=True))
    print(json.dumps(dataclasses.asdict(submission.status())))
    raise typer.Exit(exit_status)
