"""`raytab study`: repeat a run under several settings."""

import typer

from raytab.cli import options as o
from raytab.cli.status import status_of_study
from raytab.support.files import default_out


def study(
    context: typer.Context,
    job_file: o.JobFile,
    out: o.OptionalOut = None,
    assignments: o.Set = None,
    shadows: o.Shadows = None,
    seed: o.Seed = None,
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
    """Vary the settings of a run, and collect leakage and quality for each."""
    from raytab.api import execute_study
    from raytab.cli import display
    from raytab.cli.running import store_for_estimate
    from raytab.report.progress import showing_progress
    from raytab.workflows.settings import read_job
    from raytab.workflows.study.design import Study
    from raytab.workflows.study.grid import prepare_study

    settings = o.overrides(context.params)
    if seed is not None:  # a job that has no `study` section is then a study of one cell
        settings = {"study": {}} | settings
    job = read_job(job_file, settings, seed)
    out = out or default_out(job_file)
    prepared = prepare_study(Study.parse(job))
    if dry_run:
        search = prepared.study.design.search
        display.say(f"One of {search.trials} trials:" if search else f"{len(prepared.cells):,} cells:")
        display.show_estimate(prepared.estimate(store_for_estimate(out, store)))
        return
    with showing_progress() as progress:
        result = execute_study(prepared, out, store, address, progress)
    display.show_study(result, out)
    raise typer.Exit(status_of_study(result))
