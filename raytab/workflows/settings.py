"""What a job file or an audit's options may say."""

import datetime
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from raytab.attacks.registry import DEFAULT
from raytab.engine.resources import Resources
from raytab.generators import Recipe, parse_recipe
from raytab.generators.registry import AnyRecipe
from raytab.metrics.verdict import Budget
from raytab.risks import Risk
from raytab.risks.columns import Names
from raytab.risks.linkability import NameSets
from raytab.risks.registry import select_risks
from raytab.support.errors import InputError
from raytab.support.settings import Settings, merge, read_yaml
from raytab.tables import TableOptions
from raytab.workflows.canaries.settings import OptionalCanaries

MIN_ROWS = 8
MAX_MODELS = 10_000  # targets or shadows
HELD_OUT_SHADOWS = 2  # on which `count: auto` judges the attacks
_RISK_OF_KEY = {"secret": "inference", "known": "inference", "link": "linkability"}
JobSource = str | os.PathLike[str] | Mapping[str, Any]


class Data(TableOptions):
    path: str | None = None  # a file or a glob
    openml: PositiveInt | None = None  # or a dataset's number at openml.org


class Targets(Settings):
    count: int = Field(3, ge=1, le=MAX_MODELS)
    rows: int = Field(500, ge=MIN_ROWS)
    challenge: int | None = Field(None, ge=2 * MIN_ROWS)  # half of them members; None scores every member
    synthetic_ratio: PositiveFloat = 1
    control: bool = False  # score each challenge against the next target, which never saw its rows
    test_share: float | None = Field(None, gt=0, lt=1)  # of the population, set aside first for non-members

    @property
    def non_members(self) -> int:
        return self.challenge // 2 if self.challenge else self.rows


class Shadows(Settings):
    count: int | Literal["auto"] = 4
    max_count: int = Field(34, gt=HELD_OUT_SHADOWS, le=MAX_MODELS)  # the cap on `auto`
    rows: int | None = Field(None, ge=MIN_ROWS)  # None: as many as a target
    challenge: int = Field(6000, ge=2 * MIN_ROWS)  # the most labelled rows from each
    generator: dict[str, Any] = Field(default_factory=dict)  # where they differ from the target's

    @field_validator("count", mode="plain")
    @classmethod
    def _number_or_auto(cls, given: Any) -> int | str:
        if given != "auto" and not (str(given).isdecimal() and int(given) <= MAX_MODELS):
            raise ValueError(f"give a number from 0 to {MAX_MODELS:,}, or auto")
        return given if given == "auto" else int(given)

    @property
    def most(self) -> int:
        return self.max_count if self.count == "auto" else self.count

    def recipe(self, target: Recipe) -> Recipe:
        return parse_recipe(merge({"generator": target.model_dump()}, {"generator": self.generator})["generator"])


class Later(Settings):
    column: str
    after: float | datetime.date


class Attacker(Settings):
    """How the attacker's rows differ from the targets'."""

    disjoint: str | None = None  # a column, such as the account, in which the two share no value
    later: Later | None = None
    noisy: float = Field(0, ge=0, le=1)  # the share of columns replaced by uniform noise
    marginals: float = Field(0, ge=0, le=1)  # the share of columns of which only the marginal is kept

    @model_validator(mode="after")
    def _one_partition(self) -> Self:
        if self.disjoint and self.later:
            raise ValueError("give either `disjoint` or `later`")
        return self


class Assessment(Settings):
    """The settings that audits and runs share."""

    seed: NonNegativeInt = 0
    shadows: Shadows = Shadows()
    attacks: tuple[str, ...] = (DEFAULT,)
    attack_settings: dict[str, dict[str, Any]] = Field(default_factory=dict)
    risks: tuple[str, ...] = (DEFAULT,)
    risk_settings: dict[str, dict[str, Any]] = Field(default_factory=dict)
    secret: Names = ()  # these three are short for settings of `inference` and `linkability`
    known: Names = ()
    link: NameSets = ()
    budget: Budget = Budget()
    quality: bool = True
    target_column: str | None = None  # for downstream utility; None is the last
    resources: Resources = Resources()

    @field_validator("shadows", mode="before")
    @classmethod
    def _count_alone(cls, given: Any) -> Any:
        return {"count": given} if isinstance(given, int | str) else given

    @field_validator("attacks", "risks", mode="before")
    @classmethod
    def _name_alone(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    def planned_risks(self) -> dict[str, Risk]:
        """Return the risks to measure, by name. Raise `InputError` for a setting that none of them would use."""
        settings = dict(self.risk_settings)
        given = {key: name for key, name in _RISK_OF_KEY.items() if getattr(self, key)}
        for key, name in given.items():
            settings[name] = settings.get(name, {}) | {key: getattr(self, key)}
        risks = select_risks(self.risks, settings)
        for key, name in given.items():
            if name not in risks:
                raise InputError(f"{key} is for the risk {name}, which `risks` leaves out")
        if self.budget.max_risk is not None and not risks:
            raise InputError("budget.max_risk is set, but `risks` is empty")
        return risks


class AuditJob(Assessment):
    data: TableOptions = TableOptions()
    generator: AnyRecipe | None = None
    max_rows: int = Field(20_000, ge=MIN_ROWS)  # scored from each of the training and holdout tables
    remedies: bool = True  # whether to search for what to change, after a leak is found
    population: PositiveInt | None = None  # the people among whom an attacker would look for the members


class RunJob(Assessment):
    data: Data = Data()
    generator: AnyRecipe = Field(default_factory=lambda: parse_recipe("tabddpm"))
    targets: Targets = Targets()
    attacker: Attacker = Attacker()
    canaries: OptionalCanaries = None

    @field_validator("generator", mode="before")
    @classmethod
    def _tabddpm_unless_named(cls, given: Any) -> Any:
        return {"name": "tabddpm", **given} if isinstance(given, Mapping) else given

    @model_validator(mode="after")
    def _canaries_on_one_table(self) -> Self:
        if self.canaries and self.data.metadata is not None:
            raise ValueError(
                "canaries and --claimed-epsilon work on a single table, and data.metadata makes this a job on linked "
                "tables. Leave them out, or test one table."
            )
        return self


class SynthesisJob(Settings):
    seed: NonNegativeInt = 0
    data: TableOptions = TableOptions()
    generator: AnyRecipe


class MidstJob(Settings):
    seed: NonNegativeInt = 0
    attacks: str  # one
    attack_settings: dict[str, dict[str, Any]] = Field(default_factory=dict)
    resources: Resources = Resources()


def read_job(source: JobSource, overrides: Mapping[str, Any], seed: int | None = None) -> dict[str, Any]:
    """`seed` takes the place of the job's, and of all a study's seeds."""
    job = merge({}, source if isinstance(source, Mapping) else read_yaml(Path(source)))
    if not isinstance(source, Mapping):
        job = _with_metadata_beside(job, Path(source))
    if seed is None:
        return merge(job, overrides)
    job = merge(job | {"seed": seed}, overrides)
    return merge(job, {"study.seeds": [seed]}) if "study" in job else job


def _with_metadata_beside(job: dict[str, Any], file: Path) -> dict[str, Any]:
    """Look for the `data.metadata` that a job file names in that file's own folder first."""
    metadata = job["data"].get("metadata") if isinstance(job.get("data"), Mapping) else None
    if isinstance(metadata, str) and (file.parent / metadata).is_file():
        return merge(job, {"data.metadata": str(file.parent / metadata)})
    return job
