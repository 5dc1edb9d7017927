"""Searching for the settings that give the best quality within a leakage budget.

Optuna proposes settings, and each is run as a cell. The best of many tries is partly lucky, so it counts only if it
also passes on seeds that the search never saw.
"""

from functools import partial
from typing import TYPE_CHECKING, Any

from raytab.engine.lab import BaseLab
from raytab.workflows.study.cells import Prepared, run_cell, run_cells
from raytab.workflows.study.design import Cell, Changes, Range, Search, Study, level_label
from raytab.workflows.study.result import CellResult, Choice, StudyResult, summarize_study

if TYPE_CHECKING:
    from optuna.distributions import BaseDistribution


def first_cell(study: Study, search: Search) -> Cell:
    """Return the cell at the first value of each setting, with which the job can be checked before it starts."""
    changes = {key: values.low if isinstance(values, Range) else values[0] for key, values in search.space.items()}
    return _cell_with(study, changes, study.seeds[0])


def search_and_confirm(prepared: Prepared, search: Search, lab: BaseLab) -> StudyResult:
    """Run the search's trials, then check the best on fresh seeds. The result's `choice` says what was found."""
    from raytab.engine.cluster.tuning import objective_of, run_search  # only now that Ray has been set up

    study = prepared.study
    seed = study.seeds[0]
    tried = run_search(
        partial(_run_trial, prepared, search, lab.without_progress()),
        {key: _distribution(values) for key, values in search.space.items()},
        search.trials,
        seed,
        lambda ended: lab.progress("Searching", ended, search.trials),
    )
    cells = [_cell_with(study, _changes_at(search, point), seed) for point, _ in tried]
    results = [result for _, result in tried]
    best_point, best_result = max(tried, key=lambda trial: objective_of(trial[1]))
    if objective_of(best_result) < 0:  # no trial passed
        return summarize_study(study, cells, results, Choice(settings=None, confirmed=False, verdicts=()))

    best = _changes_at(search, best_point)
    first_fresh_seed = max(study.seeds) + 1
    fresh_cells = [_cell_with(study, best, first_fresh_seed + n) for n in range(search.confirmations)]
    checks = run_cells(prepared, fresh_cells, lab, "Confirming")
    verdicts = tuple(check["result"]["verdict"] if "result" in check else "failed" for check in checks)
    choice = Choice(settings=best, confirmed=set(verdicts) == {"pass"}, verdicts=verdicts)
    return summarize_study(study, [*cells, *fresh_cells], [*results, *checks], choice)


def _run_trial(prepared: Prepared, search: Search, lab: BaseLab, point: dict[str, Any]) -> CellResult:
    """Run the cell at one of Optuna's points, and add the objective to its result."""
    cell = _cell_with(prepared.study, _changes_at(search, point), prepared.study.seeds[0])
    cell_result = run_cell(prepared, lab, cell, prepared.key(cell))
    result = cell_result["result"]
    if result["verdict"] == "pass":
        objective = max(result["quality"][search.quality] or 0, 0)
    else:  # below any pass, and lower the more it leaks, which leads the search towards the budget
        objective = -result["worst_case"]["auc"]
    return cell_result | {"objective": objective}


def _cell_with(study: Study, changes: Changes, seed: int) -> Cell:
    levels = {key: level_label(value) for key, value in changes.items()}
    dataset = next(iter(study.datasets))  # a search has only one
    return study.cell(dataset, seed, levels, [changes, {"quality": True}])


def _distribution(values: Range | list[Any]) -> "BaseDistribution":
    from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

    if not isinstance(values, Range):
        # Optuna chooses an index into the list, since it cannot take choices that are lists themselves.
        return CategoricalDistribution(range(len(values)))
    if isinstance(values.low, int) and isinstance(values.high, int):
        return IntDistribution(values.low, values.high, values.log)
    return FloatDistribution(values.low, values.high, values.log)


def _changes_at(search: Search, point: dict[str, Any]) -> Changes:
    """Turn one of Optuna's points into changes to the job."""
    return {
        key: point[key] if isinstance(values, Range) else values[point[key]] for key, values in search.space.items()
    }
