"""The jobs as Python functions."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from raytab.engine.labs import open_lab, open_store
from raytab.engine.local import Progress, no_progress
from raytab.files import private_folder
from raytab.metrics.quality import target_column
from raytab.report import write_report
from raytab.settings import merge
from raytab.tables.reading import Source
from raytab.workflows.assessment import assess
from raytab.workflows.audit import ModelSource, prepare_audit
from raytab.workflows.case import Case
from raytab.workflows.experiment import prepare_run, read_population
from raytab.workflows.job import AuditJob, JobSource, RunJob, read_job
from raytab.workflows.result import Result

Location = str | os.PathLike[str]


def audit(
    train: Source,
    holdout: Source,
    synthetic: Source,
    *,
    reference: Source | None = None,
    generator: Location | Mapping[str, Any] | None = None,
    model: ModelSource | None = None,
    max_auc: float | None = None,
    max_tpr: tuple[float, float] | str | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    out: Location | None = None,
    store: Location | None = None,
    address: str | None = None,
) -> Result:
    """Attack a release and judge it against a budget. Each table is a DataFrame or a path.

    `generator` adds the shadow attacks, and `model` the white-box ones. `max_tpr` is (TPR, FPR).
    `settings` takes the keys that `--set` does, such as `{"data.group": "patient"}`.
    """
    named = {"generator": generator, "seed": seed, "budget.max_auc": max_auc, "budget.max_tpr": max_tpr}
    job = AuditJob.parse(merge(merge({}, _given(named)), settings or {}))
    sources = _given({"train": train, "holdout": holdout, "synthetic": synthetic, "reference": reference})
    return execute(prepare_audit(job, sources, model), out, store, address)


def run(
    job: JobSource,
    data: Source | None = None,
    *,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    out: Location | None = None,
    store: Location | None = None,
    address: str | None = None,
) -> Result:
    """Train targets and shadows on a population, and attack the targets.

    `job` is a job file or its content as a mapping. `data` takes the place of its `data.path`.
    """
    parsed = RunJob.parse(read_job(job, {**_given({"seed": seed}), **(settings or {})}))
    return execute(prepare_run(parsed, read_population(parsed, data)), out, store, address)


def execute(
    case: Case,
    out: Location | None,
    store: Location | None,
    address: str | None,
    progress: Progress = no_progress,
) -> Result:
    # Whatever can still be refused is refused before anything is started or replaced.
    trains = bool(case.plan)
    target_column(case.reference.schema, case.job.target_column)
    if out is not None:
        (private_folder(Path(out)) / "result.json").unlink(missing_ok=True)  # an old pass must not outlive a crash
    with (
        open_store(store_location(out, store)) as opened,
        open_lab(opened, case.job.resources, progress, address, trains) as lab,
    ):
        result = assess(case, lab)
    if out is not None:
        result.save(Path(out))
        write_report(result, Path(out))
    return result


def store_location(out: Location | None, store: Location | None) -> Location | None:
    return Path(out, "store") if store is None and out is not None else store


def _given(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}
