"""`raytab synthesize`: make a synthetic table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from raytab.cli import options as o
from raytab.support.errors import InputError
from raytab.support.files import private_folder

if TYPE_CHECKING:
    from raytab.generators import Generator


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
    date_formats: o.DateFormats = None,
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
    from raytab.cli import display
    from raytab.engine.lab import LocalLab
    from raytab.engine.opening import open_store
    from raytab.generators.specs import with_inputs
    from raytab.report.progress import showing_progress
    from raytab.support.settings import merge
    from raytab.tables import read_tables
    from raytab.tables.io.writing import table_writer
    from raytab.workflows.dry_run import estimate_specs
    from raytab.workflows.settings import SynthesisJob
    from raytab.workflows.synthesis import fit_and_sample, plan_synthesis

    job = SynthesisJob.parse(merge({}, o.overrides(context.params)))
    write_table = table_writer(out)  # refuses an unknown format before anything is trained
    if out.resolve() == Path(data).resolve():
        raise InputError(f"--out would overwrite the real table {data}")
    table = read_tables({"train": data}, job.data).tables["train"]
    sample = plan_synthesis(table, job.generator, rows, job.seed)
    display.show_schema(table.schema)

    with open_store(store) as opened:
        if dry_run:
            display.show_estimate(estimate_specs(with_inputs([sample]), 0, opened))
            return
        private_folder(out.parent)
        if save_model:
            private_folder(save_model)
        with showing_progress() as progress:
            lab = LocalLab(opened, progress=progress)
            frame, model = fit_and_sample(sample, lab)
        write_table(frame)
        if save_model:
            _save(model, job.generator.name, save_model)
        display.show_warnings(lab.warnings([sample]))
    display.say(f"Wrote {len(frame):,} rows to {out}. Audit them before release.")


def _save(model: "Generator", name: str, folder: Path) -> None:
    from raytab.cli import display
    from raytab.generators import save_model
    from raytab.generators.rows import KeepsRows

    save_model(model, folder)
    if isinstance(model, KeepsRows):
        display.show_warnings([f"a {name} model is its training rows: {folder} holds them."])
