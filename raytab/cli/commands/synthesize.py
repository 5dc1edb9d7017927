"""`raytab synthesize`: make a synthetic table, or linked tables."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from raytab.cli import options as o
from raytab.support.errors import InputError
from raytab.support.files import private_folder

if TYPE_CHECKING:
    from raytab.engine.lab import BaseLab
    from raytab.generators import Generator
    from raytab.generators.specs import Spec
    from raytab.workflows.settings import SynthesisJob


def synthesize(
    context: typer.Context,
    data: Annotated[str, Argument(metavar="DATA", help="The real table, or with --metadata a folder of them.")],
    out: Annotated[
        Path,
        Option(
            metavar="FILE", help="The synthetic table: .csv, .tsv, .parquet, .json or .xlsx. With --metadata, a folder."
        ),
    ],
    generator: Annotated[
        str | None,
        Option(
            metavar="NAME|FILE",
            help="A generator's name, or a YAML recipe. By default tabddpm, or with --metadata clavaddpm.",
        ),
    ] = None,
    rows: Annotated[
        int | None, Option(min=1, help="How many rows, or people, to sample. By default, as many as DATA has.")
    ] = None,
    save_model: Annotated[Path | None, Option(metavar="DIR", help="Keep the model, for `audit --model`.")] = None,
    seed: o.Seed = None,
    assignments: o.Set = None,
    header: o.Header = None,
    types: o.Types = None,
    date_formats: o.DateFormats = None,
    ignore: o.Ignore = None,
    metadata: o.Metadata = None,
    root: o.Root = None,
    preset: o.Preset = None,
    decimal: o.Decimal = None,
    day_first: o.DayFirst = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    store: o.StoreAt = None,
    dry_run: o.DryRun = False,
) -> None:
    """Fit a generator to a table, or to linked tables, and write synthetic rows."""
    from raytab.support.settings import merge
    from raytab.workflows.settings import SynthesisJob

    given = o.overrides(context.params)
    linked = "data.metadata" in given
    job = SynthesisJob.parse(merge({"generator": "clavaddpm" if linked else "tabddpm"}, given))
    if out.resolve() == Path(data).resolve():
        raise InputError(f"--out would overwrite the real table{'s in' if linked else ''} {data}")
    write = _synthesize_table if job.data.metadata is None else _synthesize_database
    write(job, data, rows, _Outputs(out, save_model, store, dry_run))


@dataclass(frozen=True)
class _Outputs:
    """Where the command's results go."""

    out: Path
    save_model: Path | None
    store: str | None
    dry_run: bool

    @contextlib.contextmanager
    def built(self, sample: "Spec", in_parallel: bool = False) -> "Iterator[BaseLab | None]":
        """Yield a lab that has built `sample`, and then show its warnings. A dry run shows an estimate instead."""
        from raytab.cli import display
        from raytab.engine.opening import open_lab, open_store
        from raytab.engine.resources import Resources
        from raytab.generators.specs import with_inputs
        from raytab.report.progress import showing_progress
        from raytab.workflows.dry_run import estimate_specs
        from raytab.workflows.sizing import is_small_plan

        plan = with_inputs([sample])
        with open_store(self.store) as opened:
            if self.dry_run:
                display.show_estimate(estimate_specs(plan, 0, opened))
                yield None
                return
            private_folder(self.out.parent)
            if self.save_model:
                private_folder(self.save_model)
            with (
                showing_progress() as progress,
                open_lab(opened, Resources(), progress, None, in_parallel, is_small_plan(plan)) as lab,
            ):
                lab.build([sample])
                lab.require([sample])
            yield lab
            display.show_warnings(lab.warnings([sample]))


def _synthesize_table(job: "SynthesisJob", data: str, rows: int | None, outputs: _Outputs) -> None:
    from raytab.cli import display
    from raytab.tables import read_tables
    from raytab.tables.io.writing import table_writer
    from raytab.workflows.synthesis import fit_and_sample, plan_synthesis

    write_table = table_writer(outputs.out)  # refuses an unknown format before anything is trained
    table = read_tables({"train": data}, job.data).tables["train"]
    sample = plan_synthesis(table, job.generator, rows, job.seed)
    display.show_schema(table.schema)
    with outputs.built(sample) as lab:
        if lab is None:
            return
        frame, model = fit_and_sample(sample, lab)
        write_table(frame)
        if outputs.save_model:
            _save(model, job.generator.name, outputs.save_model)
    display.say(f"Wrote {len(frame):,} rows to {outputs.out}. Audit them before release.")


def _synthesize_database(job: "SynthesisJob", data: str, people: int | None, outputs: _Outputs) -> None:
    from raytab.cli import display
    from raytab.tables.linked import database_writer, read_linked
    from raytab.tables.linked.names import all_columns
    from raytab.workflows.synthesis import plan_linked_synthesis

    read = read_linked({"train": data}, job.data)
    database = read.databases["train"]
    write_tables = database_writer(outputs.out, database.structure.tables)
    sample = plan_linked_synthesis(database, job.generator, people, job.seed)
    display.show_schema(all_columns(database))
    with outputs.built(sample, in_parallel=True) as lab:
        if lab is None:
            return
        write_tables(sample.load(lab.read).to_frames())
        if outputs.save_model:
            sample.model.load(lab.read).save(outputs.save_model)
    tables = len(database.tables)
    display.say(f"Wrote {tables} tables of {len(sample):,} people to {outputs.out}. Audit them before release.")


def _save(model: "Generator", name: str, folder: Path) -> None:
    from raytab.cli import display
    from raytab.generators import save_model
    from raytab.generators.rows import KeepsRows

    save_model(model, folder)
    if isinstance(model, KeepsRows):
        display.show_warnings([f"a {name} model is its training rows: {folder} holds them."])
