"""Running a study's cells on Ray Tune. A finished cell is kept in the store, so nothing is run twice."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import optuna

from raytab.engine.lab import BaseLab
from raytab.engine.store import Store
from raytab.generators import State
from raytab.generators.specs import Spec
from raytab.support.errors import InputError
from raytab.tables import Reconciled
from raytab.tables.io.files import Source
from raytab.workflows.assess import assess
from raytab.workflows.dry_run import Estimate, estimate_specs, feature_flops
from raytab.workflows.run.population import read_population
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.study.design import Cell, Range, Search, Study, label
from raytab.workflows.study.keys import cell_key
from raytab.workflows.study.result import Choice, StudyResult, collect

Outcome = dict[str, Any]


@dataclass(frozen=True)
class Prepared:
    """A study whose tables have been read."""

    study: Study
    cells: list[Cell]  # for a search, only a first guess, to check the job with
    populations: dict[str, Reconciled]  # by `data` settings

    def population(self, cell: Cell) -> Reconciled:
        return self.populations[cell.job.data.model_dump_json()]

    def key(self, cell: Cell) -> str:
        """Return the store key of a cell's result."""
        return cell_key(cell.job, self.population(cell))

    def estimate(self, store: Store) -> Estimate:
        plan: dict[str, Spec] = {}
        flops = 0.0
        for cell in self.cells:
            try:
                case = prepare_run(cell.job, self.population(cell))
                plan |= {spec.key: spec for spec in case.plan}
            except InputError as error:
                raise InputError(f"{cell.name}: {error}") from None
            flops += 0 if store.get("cells", self.key(cell)) else feature_flops(case)
        return estimate_specs(list(plan.values()), flops, store)


def prepare_study(study: Study, data: Source | None = None) -> Prepared:
    cells = study.cells()
    if search := study.design.search:
        first = {key: span.low if isinstance(span, Range) else span[0] for key, span in search.space.items()}
        cells = [_searched(study, first, study.seeds[0])]
    settings = {cell.job.data.model_dump_json(): cell.job.data for cell in cells}
    return Prepared(study, cells, {key: read_population(options, data) for key, options in settings.items()})


def run_study(prepared: Prepared, lab: BaseLab) -> StudyResult:
    if search := prepared.study.design.search:
        return _search(prepared, search, lab)
    return collect(prepared.study, prepared.cells, _run_cells(prepared, prepared.cells, lab, "Cells"))


def _run_cells(prepared: Prepared, cells: Sequence[Cell], lab: BaseLab, stage: str) -> list[Outcome]:
    from raytab.engine.cluster.tuning import run_grid  # only now that Ray has been set up

    keys = [prepared.key(cell) for cell in cells]
    outcomes = {key: kept.facts for key in keys if (kept := lab.store.get("cells", key))}
    waiting, done = {key: cell for key, cell in zip(keys, cells, strict=True) if key not in outcomes}, len(outcomes)
    lab.progress(stage, done, done + len(waiting))
    found = run_grid(
        partial(_run_cell, prepared, lab.without_progress()),
        [{"cell": cell, "key": key} for key, cell in waiting.items()],
        prepared.study.design.concurrency,
        lambda ended: lab.progress(stage, done + ended, done + len(waiting)),
    )
    outcomes |= dict(zip(waiting, found, strict=True))
    return [outcomes[key] | {"reused": key not in waiting} for key in keys]


def _run_cell(prepared: Prepared, lab: BaseLab, point: dict[str, Any]) -> Outcome:
    cell: Cell = point["cell"]
    key: str = point["key"]
    if kept := lab.store.get("cells", key):
        return kept.facts | {"reused": True}
    result = assess(prepare_run(cell.job, prepared.population(cell)), lab)
    outcome = {"result": result.model_dump(mode="json"), "models": [model["key"] for model in result.job["models"]]}
    if not result.failed:  # an incomplete cell is tried again next time
        lab.store.put("cells", key, State(facts=outcome))
    return outcome


def _searched(study: Study, changes: dict[str, Any], seed: int) -> Cell:
    levels = {key: label(value) for key, value in changes.items()}
    return study.cell(next(iter(study.datasets)), seed, levels, [changes, {"quality": True}])


def _changes(search: Search, point: dict[str, Any]) -> dict[str, Any]:
    """Optuna is given the places of a list's choices, since those may be lists themselves."""
    return {key: point[key] if isinstance(span, Range) else span[point[key]] for key, span in search.space.items()}


def _try_setting(prepared: Prepared, search: Search, lab: BaseLab, point: dict[str, Any]) -> Outcome:
    """A pass scores its quality. Anything else scores less, the further it is from passing."""
    cell = _searched(prepared.study, _changes(search, point), prepared.study.seeds[0])
    outcome = _run_cell(prepared, lab, {"cell": cell, "key": prepared.key(cell)})
    result = outcome["result"]
    passed = result["verdict"] == "pass"
    return outcome | {
        "objective": max(result["quality"][search.quality] or 0, 0) if passed else -result["worst_case"]["auc"]
    }


def _search(prepared: Prepared, search: Search, lab: BaseLab) -> StudyResult:
    from raytab.engine.cluster.tuning import run_search

    study, seed = prepared.study, prepared.study.seeds[0]
    space = {key: _distribution(span) for key, span in search.space.items()}
    trial = partial(_try_setting, prepared, search, lab.without_progress())
    tried = run_search(trial, space, search.trials, seed, lambda ended: lab.progress("Searching", ended, search.trials))
    cells, outcomes = [_searched(study, _changes(search, point), seed) for point, _ in tried], [o for _, o in tried]
    point, best = max(tried, key=lambda attempt: attempt[1].get("objective", -2))
    if best.get("objective", -2) < 0:
        return collect(study, cells, outcomes, Choice(settings=None, confirmed=False, verdicts=()))

    # The best of many tries is partly lucky, so only seeds that the search never saw can confirm it.
    fresh = [_searched(study, _changes(search, point), max(study.seeds) + 1 + n) for n in range(search.confirmations)]
    checks = _run_cells(prepared, fresh, lab, "Confirming")
    verdicts = tuple(check["result"]["verdict"] if "result" in check else "failed" for check in checks)
    choice = Choice(settings=_changes(search, point), confirmed=set(verdicts) == {"pass"}, verdicts=verdicts)
    return collect(study, [*cells, *fresh], [*outcomes, *checks], choice)


def _distribution(span: Range | list[Any]) -> optuna.distributions.BaseDistribution:
    if not isinstance(span, Range):
        return optuna.distributions.CategoricalDistribution(range(len(span)))
    if isinstance(span.low, int) and isinstance(span.high, int):
        return optuna.distributions.IntDistribution(span.low, span.high, span.log)
    return optuna.distributions.FloatDistribution(span.low, span.high, span.log)
