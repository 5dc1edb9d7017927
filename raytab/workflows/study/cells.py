"""Running a study's cells. A finished cell is kept in the store, so that it is not run twice."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from raytab.attacks.registry import BUILT_IN as BUILT_IN_ATTACKS
from raytab.attacks.registry import DEFAULT
from raytab.engine.lab import BaseLab, LocalLab
from raytab.engine.store import Store
from raytab.generators import State
from raytab.generators.specs import Spec
from raytab.risks.registry import BUILT_IN as BUILT_IN_RISKS
from raytab.support.devices import best_device
from raytab.support.errors import InputError
from raytab.tables import Reconciled
from raytab.workflows.assess import assess
from raytab.workflows.dry_run import Estimate, estimate_specs, feature_flops
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.sizing import MOST_SMALL_CASES, is_small
from raytab.workflows.study.design import Cell, Study
from raytab.workflows.study.keys import cell_key
from raytab.workflows.study.result import CellResult


@dataclass(frozen=True)
class Prepared:
    """A study whose tables have been read, and which is ready to run."""

    study: Study
    cells: list[Cell]  # for a search, only one point of its space, with which the job is checked
    populations: dict[str, Reconciled]  # keyed by the JSON of the `data` settings

    def population(self, cell: Cell) -> Reconciled:
        """Return the real rows that a cell draws from."""
        return self.populations[cell.job.data.model_dump_json()]

    def key(self, cell: Cell) -> str:
        """Return the store key of a cell's result."""
        return cell_key(cell.job, self.population(cell))

    def is_small(self) -> bool:
        """Return whether the study is done sooner in one process than on Ray. A search never is."""
        if self.study.design.search or len(self.cells) > MOST_SMALL_CASES:
            return False
        try:
            return is_small([prepare_run(cell.job, self.population(cell)) for cell in self.cells])
        except InputError:  # the cell reports this when it runs
            return False

    def estimate(self, store: Store) -> Estimate:
        """Check every cell, and estimate the work that `store` does not hold yet. A shared model counts once."""
        plan: dict[str, Spec] = {}
        flops = 0.0
        for cell in self.cells:
            try:
                case = prepare_run(cell.job, self.population(cell))
                plan |= {spec.key: spec for spec in case.plan}
            except InputError as error:
                raise InputError(f"{cell.name}: {error}") from None
            if not store.get("cells", self.key(cell)):
                flops += feature_flops(case)
        return estimate_specs(list(plan.values()), flops, store)


def run_cells(prepared: Prepared, cells: Sequence[Cell], lab: BaseLab, stage: str) -> list[CellResult]:
    """Return the result of each cell, running those that the store lacks. `stage` labels the progress."""
    keys = [prepared.key(cell) for cell in cells]
    results: dict[str, CellResult] = {}
    waiting: dict[str, Cell] = {}
    for key, cell in zip(keys, cells, strict=True):
        stored = lab.store.get("cells", key)
        if stored:
            results[key] = stored.facts
        else:
            waiting[key] = cell

    reused = len(results)
    total = reused + len(waiting)
    lab.progress(stage, reused, total)
    concurrency = prepared.study.design.concurrency
    if isinstance(lab, LocalLab) and not _can_share_a_process(cells):
        concurrency = 1
    measured = lab.run_trials(
        partial(_run_point, prepared, lab.without_progress()),
        [{"cell": cell, "key": key} for key, cell in waiting.items()],
        concurrency,
        lambda ended: lab.progress(stage, reused + ended, total),
    )
    results |= dict(zip(waiting, measured, strict=True))
    return [results[key] | {"reused": key not in waiting} for key in keys]


def run_cell(prepared: Prepared, lab: BaseLab, cell: Cell, key: str) -> CellResult:
    """Return the result that the store has under `key`, or else run the cell and store its result there."""
    with lab.relaying_warnings():  # this runs in a trial's process
        stored = lab.store.get("cells", key)
        if stored:
            return stored.facts | {"reused": True}
        result = assess(prepare_run(cell.job, prepared.population(cell)), lab)
        cell_result = {
            "result": result.model_dump(mode="json"),
            "models": [model["key"] for model in result.job["models"]],
        }
        if not result.incomplete:  # an incomplete cell is tried again next time
            lab.store.put("cells", key, State(facts=cell_result))
    return cell_result


def _run_point(prepared: Prepared, lab: BaseLab, point: dict[str, Any]) -> CellResult:
    own_lab = lab.without_progress()  # a copy, so that cells in threads each count the models that they trained
    return run_cell(prepared, own_lab, point["cell"], point["key"])


def _can_share_a_process(cells: Sequence[Cell]) -> bool:
    """Return whether the cells may run in threads at the same time.

    Plug-ins may not be safe in threads. On a GPU, one thread's work fails while another captures a CUDA graph.
    """
    return best_device().type == "cpu" and not any(map(_has_plug_ins, cells))


def _has_plug_ins(cell: Cell) -> bool:
    return not {*cell.job.attacks, *cell.job.risks} <= {DEFAULT, *BUILT_IN_ATTACKS, *BUILT_IN_RISKS}
