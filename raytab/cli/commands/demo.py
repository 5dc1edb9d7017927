"""`raytab demo`: a small run on a table that ships with scikit-learn."""

from raytab.cli import options as o
from raytab.support.files import default_out


def demo(out: o.OptionalOut = None, seed: o.Seed = None, store: o.StoreAt = None, dry_run: o.DryRun = False) -> None:
    """Train small diffusion models on real patient rows, and show what they leak."""
    from raytab.cli.running import run_and_exit
    from raytab.workflows.run.demo import DEMO_JOB, demo_patients
    from raytab.workflows.run.population import read_population
    from raytab.workflows.run.prepare import prepare_run
    from raytab.workflows.settings import RunJob

    job = RunJob.parse({**DEMO_JOB, "seed": seed or 0})
    case = prepare_run(job, read_population(job.data, demo_patients()))
    run_and_exit(case, out or default_out("demo"), store, address=None, dry_run=dry_run)
