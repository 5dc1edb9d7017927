"""The jobs as Python functions."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from raytab.attacks import Attack
from raytab.engine.lab import BaseLab, Progress, no_progress
from raytab.engine.opening import open_lab, open_store
from raytab.engine.resources import Resources
from raytab.generators.specs import ModelSpec
from raytab.report import write_report, write_study_report
from raytab.report.comparison import write_comparison
from raytab.report.progress import showing_progress
from raytab.risks import Risk
from raytab.support.folders import Folder, Location, discard_result
from raytab.support.given import using_given
from raytab.support.settings import merge
from raytab.tables.io.files import Source
from raytab.tables.linked import LinkedSource, MetadataSource
from raytab.tables.linked.metadata import linked_settings
from raytab.workflows.assess import assess
from raytab.workflows.audit.prepare import audit_sources
from raytab.workflows.audit.saved_model import ModelSource
from raytab.workflows.case import Case
from raytab.workflows.compare import Comparison, Results, compare_results
from raytab.workflows.linked.audit import prepare_any_audit
from raytab.workflows.naming import with_names
from raytab.workflows.policy import PolicySource, audit_job
from raytab.workflows.remedies.search import find_remedies
from raytab.workflows.result import Result
from raytab.workflows.run.population import read_population
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.screening import RECIPE_FOLDER, PreparedScreening, Screening, prepare_screening
from raytab.workflows.settings import JobSource, RunJob, read_job
from raytab.workflows.sizing import is_small
from raytab.workflows.study.design import Study
from raytab.workflows.study.grid import Prepared, prepare_study, run_study
from raytab.workflows.study.result import StudyResult

# A name, a recipe or its file, or a class or an instance that has `fit` and `sample`.
GeneratorSource = Location | Mapping[str, Any] | object


def audit(
    train: Source | LinkedSource,
    holdout: Source | LinkedSource,
    synthetic: Source | LinkedSource | Sequence[Source | LinkedSource],
    *,
    reference: Source | LinkedSource | None = None,
    metadata: MetadataSource | None = None,
    root: str | None = None,
    generator: GeneratorSource | None = None,
    attacks: Sequence[str | type[Attack] | Attack] | None = None,
    risks: Sequence[str | type[Risk] | Risk] | None = None,
    model: ModelSource | None = None,
    policy: PolicySource | None = None,
    max_auc: float | None = None,
    max_tpr: tuple[float, float] | str | None = None,
    max_risk: float | None = None,
    secret: str | Sequence[str] | None = None,
    known: str | Sequence[str] | None = None,
    link: Sequence[Sequence[str]] | None = None,
    population: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    out: Location | None = None,
    store: Location | None = None,
    address: str | None = None,
    progress: bool | None = None,
) -> Result:
    """Attack a release and judge it against a budget. Each table is a DataFrame or a path.

    `synthetic` may be a list of releases of the same training rows, which the attacker then has together.
    With `metadata`, SDV's JSON or its path, each table is a database: a dict of DataFrames, or a folder. `root` is
    then the table that has one row for each person.
    `generator` adds the shadow attacks, and `model` the white-box ones. `max_tpr` is (TPR, FPR).
    `max_risk` is the budget for singling out, linkability and inference. `secret` and `known` name the columns
    for inference, and `link` has two lists of columns for linkability; without them, the columns are searched.
    `population` is the number of people among whom an attacker would look for the members.
    `settings` takes the keys that `--set` does, such as `{"data.group": "patient"}`. `policy` is a file of such
    keys with a budget, which the other arguments may tighten and cannot loosen.
    `generator`, `attacks` and `risks` take classes and instances as well as names, also ones defined in a notebook.
    `progress` turns the display of progress on or off. By default it is shown in a terminal or a notebook.
    """
    if out is not None:
        discard_screening(out)
    budget = {"budget.max_auc": max_auc, "budget.max_tpr": max_tpr, "budget.max_risk": max_risk}
    named = {"generator": generator, "seed": seed, "secret": secret, "known": known, "link": link}
    named |= {"population": population, "attacks": attacks, "risks": risks}
    given = _given(named) | _given(budget) | linked_settings(metadata, root)
    job, applied = audit_job(_overrides(given, settings), policy)
    sources = audit_sources(train, holdout, synthetic, reference)
    case = prepare_any_audit(job, sources, model, applied)
    with showing_progress(progress) as shown:
        return execute(case, out, store, address, shown)


def screen(
    train: Source,
    synthetic: Source,
    *,
    generator: GeneratorSource | None = None,
    attacks: Sequence[str | type[Attack] | Attack] | None = None,
    risks: Sequence[str | type[Risk] | Risk] | None = None,
    policy: PolicySource | None = None,
    max_auc: float | None = None,
    max_tpr: tuple[float, float] | str | None = None,
    max_risk: float | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    out: Location | None = None,
    store: Location | None = None,
    address: str | None = None,
    progress: bool | None = None,
) -> Screening:
    """Check a release that has no holdout for copies, and audit `generator`, its recipe, on parts of `train`.

    The arguments are those of `audit`. The verdict is "fail" or "inconclusive": without a holdout, no file passes.
    """
    if out is not None:
        discard_screening(out)
    budget = {"budget.max_auc": max_auc, "budget.max_tpr": max_tpr, "budget.max_risk": max_risk}
    given = _given({"generator": generator, "attacks": attacks, "risks": risks, "seed": seed} | budget)
    job, _ = audit_job(_overrides(given, settings), policy)
    prepared = prepare_screening(job, train, synthetic)
    with showing_progress(progress) as shown:
        return execute_screening(prepared, out, store, address, shown)


def run(
    job: JobSource,
    data: Source | LinkedSource | None = None,
    *,
    generator: GeneratorSource | None = None,
    attacks: Sequence[str | type[Attack] | Attack] | None = None,
    risks: Sequence[str | type[Risk] | Risk] | None = None,
    claimed_epsilon: float | None = None,
    delta: float | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    out: Location | None = None,
    store: Location | None = None,
    address: str | None = None,
    progress: bool | None = None,
) -> Result:
    """Train targets and shadows on a population, and attack the targets.

    `job` is a job file or its content as a mapping. `data` takes the place of its `data.path`. With
    `data.metadata`, it is a folder or a dict of DataFrames.
    `claimed_epsilon` and `delta` are a claim of differential privacy, which canaries then try to refute.
    The other arguments are those of `audit`, and change the job's keys of the same names.
    """
    _discard_earlier(out)
    given = _given({"generator": generator, "attacks": attacks, "risks": risks})
    parsed = RunJob.parse(_job_content(job, given, _with_claim(settings, claimed_epsilon, delta), seed))
    case = prepare_run(parsed, read_population(parsed.data, data))
    with showing_progress(progress) as shown:
        return execute(case, out, store, address, shown)


def study(
    job: JobSource,
    data: Source | LinkedSource | None = None,
    *,
    generator: GeneratorSource | None = None,
    attacks: Sequence[str | type[Attack] | Attack] | None = None,
    risks: Sequence[str | type[Risk] | Risk] | None = None,
    claimed_epsilon: float | None = None,
    delta: float | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    out: Location | None = None,
    store: Location | None = None,
    address: str | None = None,
    progress: bool | None = None,
) -> StudyResult:
    """Vary a run's settings as the job's `study` section says. Cells that the store holds are not run again."""
    _discard_earlier(out)
    given = _given({"generator": generator, "attacks": attacks, "risks": risks})
    parsed = Study.parse(_job_content(job, given, _with_claim(settings, claimed_epsilon, delta), seed))
    prepared = prepare_study(parsed, data)
    with showing_progress(progress) as shown:
        return execute_study(prepared, out, store, address, shown)


def compare(results: Results, *, out: Location | None = None) -> Comparison:
    """Set two or more audits or runs side by side, leakage against quality.

    `results` is a list of `Result`s or of their folders, or a mapping from labels to them. With `out`, the
    comparison is written there as `compare.html`, `compare.md` and `compare.json`.
    """
    if out is not None:
        discard_result(Folder.at(out), "compare")
    comparison = compare_results(results)
    if out is not None:
        write_comparison(comparison, Folder.at(out))
    return comparison


def execute(
    case: Case,
    out: Location | None,
    store: Location | None,
    address: str | None,
    progress: Progress = no_progress,
) -> Result:
    """Assess a prepared audit or run, and write its result and report to `out` if that is given."""
    # Whatever can still be refused is refused before anything is started.
    trains = bool(case.plan)
    _ = case.target_column
    # A saved model's recipe is named only in the plan.
    recipes = [spec.recipe.name for spec in case.plan if isinstance(spec, ModelSpec)]
    with (
        using_given([case.job.model_dump(mode="json"), recipes]),
        _working(case.job.resources, out, store, address, progress, trains, is_small([case])) as lab,
    ):
        result = assess(case, lab)
        result = result.model_copy(update={"advice": find_remedies(case, result, lab)})
    if out is not None:
        result.save(out)
        write_report(result, Folder.at(out))
    return result


def execute_screening(
    prepared: PreparedScreening,
    out: Location | None,
    store: Location | None,
    address: str | None,
    progress: Progress = no_progress,
) -> Screening:
    """Audit a prepared screening's recipe. If `out` is given, write `screening.json` and the recipe's result there."""
    if out is None:
        return Screening.of(prepared.file, execute(prepared.case, None, store, address, progress))
    folder = Folder.at(out)
    folder.create()
    run = execute(prepared.case, (folder / RECIPE_FOLDER).location, store_location(out, store), address, progress)
    screening = Screening.of(prepared.file, run)
    folder.write("screening.json", screening.model_dump_json(indent=1).encode())
    return screening


def discard_screening(out: Location) -> None:
    """Delete the screening and the audit's result in `out`, since either could be taken for the other's verdict."""
    folder = Folder.at(out)
    discard_result(folder)
    discard_result(folder, "screening")
    discard_result(folder / RECIPE_FOLDER)


def execute_study(
    prepared: Prepared,
    out: Location | None,
    store: Location | None,
    address: str | None,
    progress: Progress = no_progress,
) -> StudyResult:
    """Run a prepared study, and write its result and report to `out` if that is given."""
    resources = prepared.cells[0].job.resources
    with (
        using_given([prepared.study.base, prepared.study.design.model_dump(mode="json")]),
        _working(resources, out, store, address, progress, trains=True, small=prepared.is_small()) as lab,
    ):
        result = run_study(prepared, lab)
    if out is not None:
        result.save(out)
        write_study_report(result, Folder.at(out))
    return result


@contextlib.contextmanager
def _working(
    resources: Resources,
    out: Location | None,
    store: Location | None,
    address: str | None,
    progress: Progress,
    trains: bool,
    small: bool,
) -> Iterator[BaseLab]:
    if out is not None:
        (folder := Folder.at(out)).create()
        discard_result(folder)
    with (
        open_store(store_location(out, store)) as opened,
        open_lab(opened, resources, progress, address, trains, small) as lab,
    ):
        yield lab


def _discard_earlier(out: Location | None) -> None:
    """Delete the result in `out` before any input is checked, so that bad input cannot leave its verdict standing."""
    if out is not None:
        discard_result(Folder.at(out))


def store_location(out: Location | None, store: Location | None) -> Location | None:
    """Return where models are kept: `store`, or else a folder in `out`. None means a temporary folder."""
    return (Folder.at(out) / "store").location if store is None and out is not None else store


def _with_claim(settings: Mapping[str, Any] | None, epsilon: float | None, delta: float | None) -> dict[str, Any]:
    return {**(settings or {}), **_given({"canaries.claimed_epsilon": epsilon, "canaries.delta": delta})}


def _given(arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _overrides(arguments: Mapping[str, Any], settings: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return an audit's keys from its named arguments and, over those, its `settings`."""
    arguments, settings = with_names(arguments, settings or {})
    return merge(merge({}, arguments), settings)


def _job_content(
    job: JobSource, arguments: Mapping[str, Any], settings: Mapping[str, Any] | None, seed: int | None
) -> dict[str, Any]:
    """Return a job's keys with its named arguments over them, and its `settings` over those."""
    content = job if isinstance(job, Mapping) else read_job(job, {})
    content, arguments, settings = with_names(content, arguments, settings or {})
    return read_job(merge(merge({}, content), arguments), settings, seed)
