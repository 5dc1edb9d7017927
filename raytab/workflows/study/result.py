"""What a study found, and the files in which it is kept."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, Self

import pandas as pd
from pydantic import ConfigDict, Field

from raytab.support.folders import Folder, Location
from raytab.support.settings import Record
from raytab.workflows.result import FORMAT, read_table, reading_result
from raytab.workflows.study.claims import CellCanaries, cell_canaries
from raytab.workflows.study.design import BASE_LEVEL, Cell, Study
from raytab.workflows.study.effects import effects
from raytab.workflows.study.table import tidy_table
from raytab.workflows.viewable import Viewable

# What running a cell gives, as JSON. It has the run's "result" and the keys of its "models", or else an "error".
# "reused" is true if it came from the store.
CellResult = dict[str, Any]


class Choice(Record):
    """The settings that a search chose, and how they did on fresh seeds."""

    settings: dict[str, Any] | None  # None if no setting that was tried passed
    confirmed: bool  # whether they passed on every fresh seed
    verdicts: tuple[str, ...]  # on fresh seeds


class StudyResult(Viewable):
    """The result of a study.

    `table` has a row for each cell and attack, and for each cell's worst cases. `effects` has the main effects and
    two-way interactions of the factors.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    format: int = FORMAT
    factors: dict[str, tuple[str, ...]]  # the levels of each; the first is the baseline
    baselines: dict[str, str] = Field(default_factory=dict)  # the setting that each level called "base" stands for
    cells: int
    cells_reused: int
    models: int
    failed: dict[str, str]  # the reason for each failed cell, by the cell's name
    choice: Choice | None  # None unless the study was a search
    canaries: tuple[CellCanaries, ...] = ()  # of each cell that has some
    job: dict[str, Any]
    version: str
    table: pd.DataFrame = Field(exclude=True, repr=False)
    effects: pd.DataFrame = Field(exclude=True, repr=False)

    @property
    def settings(self) -> list[str]:
        """The columns of `table` that the study varied: its factors, or the keys that it searched."""
        return list(self.factors) or list((self.job["study"]["search"] or {}).get("space", ()))

    def save(self, location: Location) -> None:
        """Write the result to a folder or a URI. `result.json` goes last, so its presence means that all is there."""
        folder = Folder.at(location)
        folder.write("table.parquet", self.table.to_parquet(index=False))
        folder.write("effects.parquet", self.effects.to_parquet(index=False))
        folder.write("result.json", self.model_dump_json(indent=1).encode())

    @classmethod
    def load(cls, location: Location) -> Self:
        """Read a result from the folder or URI that `save` wrote to."""
        folder = Folder.at(location)
        with reading_result(folder) as content:
            return cls(**content, table=read_table(folder, "table"), effects=read_table(folder, "effects"))


def summarize_study(
    study: Study, cells: Sequence[Cell], results: Sequence[CellResult], choice: Choice | None = None
) -> StudyResult:
    """Put the cells' results into one table, and estimate the effect of each factor."""
    table = tidy_table(cells, results)
    factors = {}
    for factor, levels in study.factors.items():
        # Varied one at a time, a factor may start from a setting that is not among its levels.
        baseline = [] if cells[0].levels[factor] in levels else [BASE_LEVEL]
        factors[factor] = tuple(dict.fromkeys([*baseline, *levels]))
    errors = table.dropna(subset="error")
    return StudyResult(
        factors=factors,
        baselines={factor: study.base_label(factor) for factor in factors if factors[factor][0] == BASE_LEVEL},
        cells=len(cells),
        cells_reused=sum(result.get("reused", False) for result in results),
        models=len({key for result in results for key in result.get("models", ())}),
        failed={cells[number - 1].name: error for number, error in zip(errors["cell"], errors["error"], strict=True)},
        choice=choice,
        canaries=cell_canaries(cells, results),
        job=study.base | {"study": study.design.model_dump(mode="json")},
        version=version("raytab"),
        table=table,
        effects=effects(table, factors),
    )
