"""Preparing a study and running it: over its grid of cells, or as a search if it has one."""

from raytab.engine.lab import BaseLab
from raytab.tables.io.files import Source
from raytab.tables.linked import LinkedSource
from raytab.workflows.run.population import read_population
from raytab.workflows.study.cells import Prepared, run_cells
from raytab.workflows.study.design import Study
from raytab.workflows.study.result import StudyResult, summarize_study
from raytab.workflows.study.search import first_cell, search_and_confirm


def prepare_study(study: Study, data: Source | LinkedSource | None = None) -> Prepared:
    """List a study's cells, and read each of their tables once. `data` takes the place of the job's `data.path`."""
    cells = study.cells()
    if study.design.search:
        cells = [first_cell(study, study.design.search)]
    data_settings = {cell.job.data.model_dump_json(): cell.job.data for cell in cells}
    populations = {key: read_population(settings, data) for key, settings in data_settings.items()}
    return Prepared(study, cells, populations)


def run_study(prepared: Prepared, lab: BaseLab) -> StudyResult:
    """Run the study in `lab`, which for a search must be on Ray. A cell that fails is recorded in the result."""
    search = prepared.study.design.search
    if search:
        return search_and_confirm(prepared, search, lab)
    results = run_cells(prepared, prepared.cells, lab, "Cells")
    return summarize_study(prepared.study, prepared.cells, results)
