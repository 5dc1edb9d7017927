"""What a study found, and the files in which it is kept."""

import os
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import pandas as pd
from pydantic import ConfigDict, Field

from raytab.files import write_private
from raytab.settings import Record
from raytab.workflows.result import FORMAT, reading_result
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

    def save(self, folder: Path) -> None:
        write_private(folder / "table.parquet", self.table.to_parquet(index=False))
        write_private(folder / "effects.parquet", self.effects.to_parquet(index=False))
        write_private(folder / "result.json", self.model_dump_json(indent=1).encode())

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        with reading_result(folder) as content:
            return cls(
                **content, **{name: pd.read_parquet(Path(folder, f"{name}.parquet")) for name in ("table", "effects")}
            )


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
