"""`raytab submit`: start a job on a cluster. `raytab job` then looks after it."""

from typing import Annotated

import typer
from typer import Option

from raytab.cli import options as o
from raytab.cli.commands.job import Dashboard, Wait, print_status_and_exit
from raytab.cli.replacing import ReplacesResult


class ReplacesLocalResult(ReplacesResult):
    """A command that leaves a bucket to the cluster, since this machine need have no access to it."""

    def discard(self, out: str) -> None:
        from raytab.support.folders import is_uri

        if not is_uri(out):
            super().discard(out)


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
    max_risk: o.MaxRisk = None,
    secret: o.Secret = None,
    known: o.Known = None,
    link: o.Link = None,
    claimed_epsilon: o.ClaimedEpsilon = None,
    delta: o.Delta = None,
) -> None:
    """Send a run or a study to a Ray cluster."""
    from raytab.cli.display import say
    from raytab.workflows.submit.submit import submit as submit_job

    settings = o.overrides(context.params)
    submission = submit_job(job_file, address=address, seed=seed, settings=settings, out=out, store=store)
    say(f"Submitted {submission.id}. It runs until it ends or `raytab job stop` stops it.", stderr=True)
    print_status_and_exit(submission, wait)
