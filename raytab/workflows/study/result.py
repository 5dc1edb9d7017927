"""What a study found, and the files in which it is kept."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, Self

import pandas as pd
from pydantic import ConfigDict, Field

from raytab.support.folders import Folder, Location
from raytab.support.settings import Record
from raytab.workflows.result import FORMAT, read_table, reading_result
from raytab.workflows.study.design import Cell, Study
from raytab.workflows.study.effects import effects
from raytab.workflows.study.table import tidy_table


class Choice(Record):
    """The outcome of a search."""

    settings: dict[str, Any] | None  # None if no setting that was tried passed
    confirmed: bool
    verdicts: tuple[str, ...]  # on fresh seeds


class StudyResult(Record):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    format: int = FORMAT
    factors: dict[str, tuple[str, ...]]
    cells: int
    cells_reused: int
    models: int
    failed: dict[str, str]  # cell to cause
    choice: Choice | None
    job: dict[str, Any]
    version: str
    table: pd.DataFrame = Field(exclude=True, repr=False)
    effects: pd.DataFrame = Field(exclude=True, repr=False)

    def save(self, location: Location) -> None:
        folder = Folder.at(location)
        folder.write("table.parquet", self.table.to_parquet(index=False))
        folder.write("effects.parquet", self.effects.to_parquet(index=False))
        folder.write("result.json", self.model_dump_json(indent=1).encode())

    @classmethod
    def load(cls, location: Location) -> Self:
        with reading_result(folder := Folder.at(location)) as content:
            return cls(**content, table=read_table(folder, "table"), effects=read_table(folder, "effects"))


def collect(
    study: Study, cells: Sequence[Cell], outcomes: Sequence[dict[str, Any]], choice: Choice | None = None
) -> StudyResult:
    table = tidy_table(cells, outcomes)
    factors = {
        factor: tuple(dict.fromkeys([*(["base"] if cells[0].levels[factor] not in levels else []), *levels]))
        for factor, levels in study.factors.items()
    }
    errors = table.dropna(subset="error")
    return StudyResult(
        factors=factors,
        cells=len(cells),
        cells_reused=sum(outcome.get("reused", False) for outcome in outcomes),
        models=len({key for outcome in outcomes for key in outcome.get("models", ())}),
        failed={cells[number - 1].name: error for number, error in zip(errors["cell"], errors["error"], strict=True)},
        choice=choice,
        job=study.base | {"study": study.design.model_dump(mode="json")},
        version=version("raytab"),
        table=table,
        effects=effects(table, factors),
    )
