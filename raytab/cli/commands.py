"""The commands and their arguments."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from raytab.cli import options as o
from raytab.cli.store import app as store_commands
from raytab.support.files import default_out

app = typer.Typer(
    help="Measure how much a synthetic table, or the model behind it, reveals about its training rows.",
    epilog="Exit status: 0 done or passed, 1 failed or incomplete, 2 bad input, 3 over budget, 4 inconclusive.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # those tracebacks can show local variables, and so private rows
)
app.add_typer(store_commands, name="store")


@app.command()
def demo(out: o.OptionalOut = None, seed: o.Seed = None, store: o.StoreAt = None, dry_run: o.DryRun = False) -> None:
    """Train small diffusion models on real patient rows, and show what they leak."""
    from raytab.cli.jobs import carry_out
    from raytab.workflows.run.demo import DEMO_JOB, demo_patients
    from raytab.workflows.run.population import read_population
    from raytab.workflows.run.prepare import prepare_run
    from raytab.workflows.settings import RunJob

    job = RunJob.parse({**DEMO_JOB, "seed": seed or 0})
    run = prepare_run(job, read_population(job.data, demo_patients()))
    carry_out(run, out or default_out("demo"), store, None, dry_run)


@app.command()
def audit(
    context: typer.Context,
    train: Annotated[str, Option(metavar="FILE", help="The rows that the generator learnt from.")],
    holdout: Annotated[str, Option(metavar="FILE", help="Other real rows, which it never saw.")],
    synthetic: Annotated[str, Option(metavar="FILE", help="The table to be released.")],
    out: o.Out,
    reference: Annotated[
        str | None,
        Option(metavar="FILE", help="More real rows, for the attacker. By default, half of the holdout."),
    ] = None,
    generator: Annotated[str | None, Option(metavar="NAME|FILE", help="Adds the shadow-model attacks.")] = None,
    model: Annotated[Path | None, Option(metavar="DIR", help="A saved model. Adds the white-box attacks.")] = None,
    max_auc: o.MaxAuc = None,
    max_tpr: o.MaxTpr = None,
    attacks: o.Attacks = None,
    max_rows: Annotated[
        int | None, Option(help="The most rows scored from each real table. By default, 20,000.")
    ] = None,
    target_column: Annotated[
        str | None, Option(metavar="COLUMN", help="What utility models predict. By default, the last column.")
    ] = None,
    shadows: o.Shadows = None,
    seed: o.Seed = None,
    assignments: o.Set = None,
    header: o.Header = None,
    types: o.Types = None,
    ignore: o.Ignore = None,
    group: o.Group = None,
    preset: o.Preset = None,
    decimal: o.Decimal = None,
    day_first: o.DayFirst = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    store: o.StoreAt = None,
    address: o.Address = None,
    dry_run: o.DryRun = False,
) -> None:
    """Attack a synthetic table from any tool, and judge it against a budget."""
    from raytab.cli.jobs import carry_out
    from raytab.support.settings import merge
    from raytab.workflows.audit.prepare import prepare_audit
    from raytab.workflows.settings import AuditJob

    job = AuditJob.parse(merge({}, o.overrides(context.params)))
    sources = {"train": train, "holdout": holdout, "synthetic": synthetic}
    sources |= {"reference": reference} if reference else {}
    carry_out(prepare_audit(job, sources, model), out, store, address, dry_run)


@app.command()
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
    store: o.StoreAt = None,
    address: o.Address = None,
    dry_run: o.DryRun = False,
) -> None:
    """Train targets and shadows on a population, and report the worst-case leakage."""
    from raytab.cli.jobs import carry_out
    from raytab.workflows.run.population import read_population
    from raytab.workflows.run.prepare import prepare_run
    from raytab.workflows.settings import RunJob, read_job

    job = RunJob.parse(read_job(job_file, o.overrides(context.params)))
    carry_out(prepare_run(job, read_population(job.data)), out or default_out(job_file), store, address, dry_run)


@app.command()
def study(
    context: typer.Context,
    job_file: o.JobFile,
    out: o.OptionalOut = None,
    assignments: o.Set = None,
    shadows: o.Shadows = None,
    seed: o.Seed = None,
    attacks: o.Attacks = None,
    store: o.StoreAt = None,
    address: o.Address = None,
    dry_run: o.DryRun = False,
) -> None:
    """Vary the settings of a run, and collect leakage and quality for each."""
    from raytab.cli.jobs import carry_out_study
    from raytab.workflows.settings import read_job

    # With --seed, a job that has no `study` section is a study of one cell.
    job = read_job(job_file, ({} if seed is None else {"study": {}}) | o.overrides(context.params), seed)
    carry_out_study(job, out or default_out(job_file), store, address, dry_run)


@app.command()
def synthesize(
    context: typer.Context,
    data: Annotated[str, Argument(metavar="DATA", help="The real table.")],
    out: Annotated[Path, Option(metavar="FILE", help="The synthetic table: .csv, .tsv, .parquet, .json or .xlsx.")],
    generator: Annotated[str, Option(metavar="NAME|FILE", help="A generator's name, or a YAML recipe.")] = "tabddpm",
    rows: Annotated[int | None, Option(min=1, help="How many to sample. By default, as many as DATA has.")] = None,
    save_model: Annotated[Path | None, Option(metavar="DIR", help="Keep the model, for `audit --model`.")] = None,
    seed: o.Seed = None,
    assignments: o.Set = None,
    header: o.Header = None,
    types: o.Types = None,
    ignore: o.Ignore = None,
    preset: o.Preset = None,
    decimal: o.Decimal = None,
    day_first: o.DayFirst = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    store: o.StoreAt = None,
    dry_run: o.DryRun = False,
) -> None:
    """Fit a generator to a table and write synthetic rows."""
    from raytab.cli.synthesize import synthesize_file

    synthesize_file(data, o.overrides(context.params), rows, out, save_model, store, dry_run)


@app.command()
def midst(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder that holds train/ and the phase.")],
    phase: Annotated[str, Option(metavar="dev|final", help="The releases to attack.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for tabddpm_N/prediction.csv.")],
    attack: Annotated[str, Option(metavar="NAME", help="Any black-box attack.")] = "neighbors",
    seed: o.Seed = None,
    assignments: o.Set = None,
    store: o.StoreAt = None,
    address: o.Address = None,
) -> None:
    """Attack a phase of the MIDST challenge, with its train releases as shadows."""
    from raytab.cli.midst import attack_phase

    attack_phase(
        folder, phase, out, o.overrides({"attacks": attack, "seed": seed, "assignments": assignments}), store, address
    )


@app.command()
def report(folder: Annotated[str, Argument(metavar="DIR", help="A job's output folder.")]) -> None:
    """Show a finished result, and write its report again."""
    from raytab.cli.jobs import report_again

    report_again(folder)
