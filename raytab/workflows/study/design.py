"""A study's job file, and the cells that it spells out."""

import itertools
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from raytab.support.errors import InputError
from raytab.support.settings import Settings, merge
from raytab.workflows.settings import RunJob

MAX_CELLS = 10_000
Changes = dict[str, Any]


class Range(Settings):
    """Of integers, if both ends are."""

    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be below high, and above 0 on a log scale")
        return self


class Search(Settings):
    space: dict[str, Range | list[Any]] = Field(min_length=1)
    quality: Literal["shape", "pair_trends", "alpha_precision", "beta_recall"] = "pair_trends"
    trials: PositiveInt = 20
    confirmations: PositiveInt = 3


class Design(Settings):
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
        """So that `--set study.variants.tabpfn=null` takes one away."""
        return (
            {name: value for name, value in given.items() if value is not None} if isinstance(given, Mapping) else given
        )

    @field_validator("factors", mode="before")
    @classmethod
    def _dotted(cls, given: Any) -> Any:
        """`--set study.factors.generator.steps=[...]` arrives nested."""

        def flat(key: str, value: Any) -> Iterator[tuple[str, Any]]:
            if isinstance(value, Mapping) and key.split(".")[0] in RunJob.model_fields:
                for inner, deeper in value.items():
                    yield from flat(f"{key}.{inner}", deeper)
            elif value is not None:  # null takes a factor away
                yield key, value

        return dict(item for pair in given.items() for item in flat(*pair)) if isinstance(given, Mapping) else given


@dataclass(frozen=True)
class Cell:
    dataset: str
    levels: dict[str, str]  # factor to the label of its level
    job: RunJob

    @property
    def name(self) -> str:
        levels = (f"{factor}={level}" for factor, level in self.levels.items())
        return ", ".join([self.dataset, *levels, f"seed {self.job.seed}"])


@dataclass(frozen=True)
class Study:
    base: dict[str, Any]  # a run's settings
    design: Design

    @classmethod
    def parse(cls, content: Mapping[str, Any]) -> Self:
        if "study" not in content:
            raise InputError("the job has no `study` section. For a single setting, use `raytab run`.")
        base = {key: value for key, value in content.items() if key != "study"}
        study = cls(base, Design.parse(content["study"], "study"))
        if study.design.search and (study.factors or len(study.datasets) > 1 or not RunJob.parse(base).budget.is_set):
            raise InputError("study.search needs a budget and one dataset, and takes the place of factors and variants")
        return study

    @property
    def seeds(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(self.design.seeds)) or (RunJob.parse(self.base).seed,)

    @property
    def factors(self) -> dict[str, dict[str, Changes]]:
        """Each factor's levels by label. The first is what the others are compared with."""
        given = self.design.factors | ({"variant": self.design.variants} if self.design.variants else {})
        if empty := [factor for factor, levels in given.items() if not levels]:
            raise InputError(f"study.factors.{empty[0]} has no levels")
        return {
            factor: levels if isinstance(levels, dict) else {label(value): {factor: value} for value in levels}
            for factor, levels in given.items()
        }

    @cached_property
    def datasets(self) -> dict[str, Changes]:
        folder, listed = self.design.folder, self.design.datasets
        if folder is None:
            return listed or {"data": {}}
        files = {path.name.split(".")[0]: str(path) for path in sorted(Path(folder).glob("[!.]*")) if path.is_file()}
        found = {}
        for name, data in (listed or {name: {} for name in files}).items():
            if "path" not in data and name not in files:
                raise InputError(f"study.folder: {folder} has no file for the dataset '{name}'")
            found[name] = data | {"path": str(Path(folder, data["path"])) if "path" in data else files[name]}
        if not found:
            raise InputError(f"study.folder: {folder} has no files")
        return found

    def cell(self, dataset: str, seed: int, levels: dict[str, str], changes: list[Changes]) -> Cell:
        content = reduce(merge, [{"data": self.datasets[dataset], "seed": seed}, *changes], self.base)
        try:
            return Cell(dataset, levels, RunJob.parse(content))
        except InputError as error:
            where = ", ".join(f"{factor} = {level}" for factor, level in levels.items()) or f"the dataset '{dataset}'"
            raise InputError(f"with {where}: {error}") from None

    def cells(self) -> list[Cell]:
        factors, seeds = self.factors, self.seeds
        if self.design.design == "factorial":
            settings = (dict(zip(factors, labels, strict=True)) for labels in itertools.product(*factors.values()))
        else:
            usual = {factor: self._usual_level(levels) for factor, levels in factors.items()}
            varied = (usual | {f: level} for f, levels in factors.items() for level in levels if level != usual[f])
            settings = (levels for levels in itertools.chain([usual], varied))
        chosen = list(itertools.islice(settings, MAX_CELLS + 1))
        if len(chosen) * len(self.datasets) * len(seeds) > MAX_CELLS:
            raise InputError(f"the study has more than {MAX_CELLS:,} cells. Drop levels, or vary one factor at a time.")
        return [
            self.cell(dataset, seed, levels, [factors[factor].get(level, {}) for factor, level in levels.items()])
            for dataset, levels, seed in itertools.product(self.datasets, chosen, seeds)
        ]

    def _usual_level(self, levels: dict[str, Changes]) -> str:
        """The level that changes nothing, or "base" if none is listed."""
        base = RunJob.parse(self.base)
        return next(
            (name for name, changes in levels.items() if RunJob.parse(merge(self.base, changes)) == base), "base"
        )


def label(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, default=str)
