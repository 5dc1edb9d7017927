"""The bodies of the commands that end in a result."""

from typing import Any

import typer

from raytab.api import execute, execute_study, store_location
from raytab.cli import display
from raytab.cli.status import status_of, status_of_study
from raytab.engine.store import Store
from raytab.report import write_report, write_study_report
from raytab.support.folders import Folder
from raytab.workflows.case import Case
from raytab.workflows.dry_run import estimate
from raytab.workflows.result import Result, reading_result
from raytab.workflows.study.design import Study
from raytab.workflows.study.grid import prepare_study
from raytab.workflows.study.result import StudyResult


def carry_out(case: Case, out: str, store: str | None, address: str | None, dry_run: bool) -> None:
    display.show_schema(case.reference.schema)
    if dry_run:
        display.show_estimate(estimate(case, Store.at(store_location(out, store) or out)))
        return
    with display.progress_bars() as progress:
        result = execute(case, out, store, address, progress)
    display.show_result(result, out)
    raise typer.Exit(status_of(result))


def carry_out_study(job: dict[str, Any], out: str, store: str | None, address: str | None, dry_run: bool) -> None:
    prepared = prepare_study(Study.parse(job))
    if dry_run:
        search = prepared.study.design.search
        display.say(f"One of {search.trials} trials:" if search else f"{len(prepared.cells):,} cells:")
        display.show_estimate(prepared.estimate(Store.at(store_location(out, store) or out)))
        return
    with display.progress_bars() as progress:
        result = execute_study(prepared, out, store, address, progress)
    display.show_study(result, out)
    raise typer.Exit(status_of_study(result))


def report_again(out: str) -> None:
    with reading_result(folder := Folder.at(out)) as content:
        is_study = "cells" in content
    if is_study:
        study = StudyResult.load(out)
        write_study_report(study, folder)
        display.show_study(study, out)
    else:
        result = Result.load(out)
        write_report(result, folder)
        display.show_result(result, out)
