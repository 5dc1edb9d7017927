"""`raytab run`: train generators on a population, and attack them."""

import typer

from raytab.cli import options as o
from raytab.support.files import default_out


def run(
    context: typer.Context,
    job_file: o.JobFile,
    out: o.OptionalOut = None,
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
    store: o.StoreAt = None,
    address: o.Address = None,
    dry_run: o.DryRun = False,
) -> None:
    """Train targets and shadows on a population, and report the worst-case leakage."""
    from raytab.cli.running import run_and_exit
    from raytab.workflows.run.population import read_population
    from raytab.workflows.run.prepare import prepare_run
    from raytab.workflows.settings import RunJob, read_job

    job = RunJob.parse(read_job(job_file, o.overrides(context.params)))
    case = prepare_run(job, read_population(job.data))
    run_and_exit(case, out or default_out(job_file), store, address, dry_run)
