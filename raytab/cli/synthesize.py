"""The body of `raytab synthesize`."""

from pathlib import Path
from typing import Any

from raytab.cli import display
from raytab.engine.lab import LocalLab
from raytab.engine.opening import open_store
from raytab.generators import save_model
from raytab.generators.rows import KeepsRows
from raytab.generators.specs import with_inputs
from raytab.support.errors import InputError
from raytab.support.files import private_folder
from raytab.support.settings import merge
from raytab.tables import read_tables
from raytab.tables.io.writing import table_writer
from raytab.workflows.dry_run import estimate_specs
from raytab.workflows.settings import SynthesisJob
from raytab.workflows.synthesis import plan_synthesis, synthesize


def synthesize_file(
    data: str,
    settings: dict[str, Any],
    rows: int | None,
    out: Path,
    model_folder: Path | None,
    store: str | None,
    dry_run: bool,
) -> None:
    job, write = SynthesisJob.parse(merge({}, settings)), table_writer(out)
    if out.resolve() == Path(data).resolve():
        raise InputError(f"--out would overwrite the real table {data}")
    table = read_tables({"train": data}, job.data).tables["train"]
    sample = plan_synthesis(table, job.generator, rows, job.seed)
    display.show_schema(table.schema)
    with open_store(store) as opened:
        if dry_run:
            display.show_estimate(estimate_specs(with_inputs([sample]), 0, opened))
            return
        for folder in filter(None, (out.parent, model_folder)):
            private_folder(folder)
        with display.progress_bars() as progress:
            lab = LocalLab(opened, progress=progress)
            frame, model = synthesize(sample, lab)
        write(frame)
        if model_folder:
            save_model(model, model_folder)
            if isinstance(model, KeepsRows):
                display.show_warnings(
                    [f"a {job.generator.name} model is its training rows: {model_folder} holds them."]
                )
        display.show_warnings(lab.warnings([sample]))
    display.say(f"Wrote {len(frame):,} rows to {out}. Audit them before release.")
