"""A study's job file, and the cells that it spells out."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from raytab.support.caching import cached_property
from raytab.support.errors import InputError
from raytab.support.settings import Settings, merge
from raytab.workflows.settings import RunJob

MAX_STUDY_CELLS = 10_000
BASE_LEVEL = "base"  # the label of the job's own setting, where no listed level equals it
Changes = dict[str, Any]  # job keys and their new values


class Range(Settings):
    """The values that a search may try for one setting. They are integers if both ends are."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above 0 on a log scale")
        return self


class Search(Settings):
    """The `study.search` section of a job."""

    space: dict[str, Range | list[Any]] = Field(min_length=1)
    quality: Literal["shape", "pair_trends", "alpha_precision", "beta_recall"] = "pair_trends"
    trials: PositiveInt = 20
    confirmations: PositiveInt = 3

    @model_validator(mode="after")
    def _within_the_limit(self) -> Self:
        if self.trials + self.confirmations > MAX_STUDY_CELLS:
            raise ValueError(f"the trials and confirmations come to more than {MAX_STUDY_CELLS:,} cells")
        return self


class Design(Settings):
    """The `study` section of a job."""

    design: Literal["factorial", "one_at_a_time"] = "factorial"
    factors: dict[str, list[Any] | dict[str, Changes]] = Field(default_factory=dict)  # a key's values, or named levels
    variants: dict[str, Changes] = Field(default_factory=dict)  # short for the factor `variant`
    datasets: dict[str, Changes] = Field(default_factory=dict)  # each one's `data` settings
    folder: str | None = None  # where their files are
    seeds: tuple[NonNegativeInt, ...] = ()  # by default, the job's one
    search: Search | None = None
    concurrency: PositiveInt = 2

    @field_validator("variants", "datasets", mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        """Drop entries that are null, so that `--set study.variants.tabpfn=null` takes one away."""
        if not isinstance(given, Mapping):
            return given
        return {name: value for name, value in given.items() if value is not None}

    @field_validator("factors", mode="before")
    @classmethod
    def _with_dotted_keys(cls, given: Any) -> Any:
        """Restore a factor's dotted name, since `--set study.factors.generator.steps=[...]` arrives nested."""
        if not isinstance(given, Mapping):
            return given
        return dict(factor for key, value in given.items() for factor in _flattened(key, value))


def _flattened(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    # Under a job's key, a mapping holds deeper keys. Under any other name, it holds named levels.
    if isinstance(value, Mapping) and key.split(".")[0] in RunJob.model_fields:
        for inner_key, inner_value in value.items():
            yield from _flattened(f"{key}.{inner_key}", inner_value)
    elif value is not None:  # null takes a factor away
        yield key, value


@dataclass(frozen=True)
class Cell:
    """One run of a study."""

    dataset: str
    levels: dict[str, str]  # factor to the label of its level
    job: RunJob

    @property
    def name(self) -> str:
        """The name by which messages refer to the cell."""
        levels = (f"{factor}={level}" for factor, level in self.levels.items())
        return ", ".join([self.dataset, *levels, f"seed {self.job.seed}"])


@dataclass(frozen=True)
class Study:
    """A study's job: the settings that all its runs start from, and the design that varies them."""

    base: dict[str, Any]  # a run's settings
    design: Design

    @classmethod
    def parse(cls, content: Mapping[str, Any]) -> Self:
        """Validate the content of a study's job file. Raise `InputError` if it is wrong."""
        if "study" not in content:
            raise InputError("the job has no `study` section. For a single setting, use `raytab run`.")
        base = {key: value for key, value in content.items() if key != "study"}
        study = cls(base, Design.parse(content["study"], "study"))
        if study.design.search and (study.factors or len(study.datasets) > 1 or not RunJob.parse(base).budget.is_set):
            raise InputError("study.search needs a budget and one dataset, and takes the place of factors and variants")
        return study

    @property
    def seeds(self) -> tuple[int, ...]:
        """The seeds that each setting is run with: those listed, or else the job's own."""
        return tuple(dict.fromkeys(self.design.seeds)) or (RunJob.parse(self.base).seed,)

    @property
    def factors(self) -> dict[str, dict[str, Changes]]:
        """The changes that each level of each factor makes. A factor's first level is its baseline."""
        given = dict(self.design.factors)
        if self.design.variants:
            given["variant"] = self.design.variants
        factors = {}
        for factor, levels in given.items():
            if not levels:
                raise InputError(f"study.factors.{factor} has no levels")
            if isinstance(levels, dict):
                factors[factor] = levels
            else:
                factors[factor] = {level_label(value): {factor: value} for value in levels}
        return factors

    @cached_property
    def datasets(self) -> dict[str, Changes]:
        """The `data` settings of each dataset, by its name."""
        folder = self.design.folder
        listed = self.design.datasets
        if folder is None:
            return listed or {"data": {}}
        files = {path.name.split(".")[0]: str(path) for path in sorted(Path(folder).glob("[!.]*")) if path.is_file()}
        wanted = listed or {name: {} for name in files}
        if not wanted:
            raise InputError(f"study.folder: {folder} has no files")
        datasets = {}
        for name, data in wanted.items():
            if "path" in data:
                datasets[name] = data | {"path": str(Path(folder, data["path"]))}
            elif name in files:
                datasets[name] = data | {"path": files[name]}
            else:
                raise InputError(f"study.folder: {folder} has no file for the dataset '{name}'")
        return datasets

    def base_label(self, factor: str) -> str:
        """Return the job's own value of the key `factor` as a label, or `BASE_LEVEL` if the factor is no key."""
        value = RunJob.parse(self.base).model_dump(mode="json")
        for part in factor.split("."):
            if not isinstance(value, dict) or part not in value:
                return BASE_LEVEL
            value = value[part]
        return level_label(value)

    def cell(self, dataset: str, seed: int, levels: dict[str, str], changes: list[Changes]) -> Cell:
        """Return the cell whose job is the base with `changes` applied in order. `levels` labels it."""
        content = reduce(merge, [{"data": self.datasets[dataset], "seed": seed}, *changes], self.base)
        try:
            return Cell(dataset, levels, RunJob.parse(content))
        except InputError as error:
            where = ", ".join(f"{factor} = {level}" for factor, level in levels.items()) or f"the dataset '{dataset}'"
            raise InputError(f"with {where}: {error}") from None

    def cells(self) -> list[Cell]:
        """Return a cell for each dataset, combination of levels and seed."""
        factors = self.factors
        seeds = self.seeds
        if self._count_combinations(factors) * len(self.datasets) * len(seeds) > MAX_STUDY_CELLS:
            raise InputError(
                f"the study has more than {MAX_STUDY_CELLS:,} cells. Drop levels, or vary one factor at a time."
            )
        cells = []
        for dataset, levels, seed in itertools.product(self.datasets, self._combinations(factors), seeds):
            changes = [factors[factor].get(level, {}) for factor, level in levels.items()]
            cells.append(self.cell(dataset, seed, levels, changes))
        return cells

    def _count_combinations(self, factors: dict[str, dict[str, Changes]]) -> int:
        """Count the combinations without listing them, which could exhaust memory. Past the limit it may stop short."""
        if self.design.design == "factorial":
            return math.prod(map(len, factors.values()))
        at_least = 1 + sum(len(levels) - 1 for levels in factors.values())
        if at_least > MAX_STUDY_CELLS:
            return at_least
        return at_least + sum(self._unchanged_level(levels) not in levels for levels in factors.values())

    def _combinations(self, factors: dict[str, dict[str, Changes]]) -> Iterator[dict[str, str]]:
        """Yield each combination that the design calls for, as a level for each factor."""
        if self.design.design == "factorial":
            for labels in itertools.product(*factors.values()):
                yield dict(zip(factors, labels, strict=True))
            return
        unchanged = {factor: self._unchanged_level(levels) for factor, levels in factors.items()}
        yield unchanged
        for factor, levels in factors.items():
            for level in levels:
                if level != unchanged[factor]:
                    yield unchanged | {factor: level}

    def _unchanged_level(self, levels: dict[str, Changes]) -> str:
        """Return the level that leaves the job as it is, or `BASE_LEVEL` if none does."""
        base = RunJob.parse(self.base)
        for name, changes in levels.items():
            if RunJob.parse(merge(self.base, changes)) == base:
                return name
        return BASE_LEVEL


def level_label(value: Any) -> str:
    """Return the text by which tables and reports show a setting's value."""
    return value if isinstance(value, str) else json.dumps(value, default=str)
