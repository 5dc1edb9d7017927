"""What a job found, and the files in which it is kept."""

import contextlib
import io
import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal, Self

import pandas as pd
from pydantic import ConfigDict, Field

from raytab.metrics.checks.copies import Copies
from raytab.metrics.checks.shift import Shift
from raytab.metrics.doubts import Doubt
from raytab.metrics.leakage.accusations import InPopulation
from raytab.metrics.leakage.claims import CanaryResult
from raytab.metrics.leakage.columns import LeakingSubset
from raytab.metrics.leakage.exposure import Exposure
from raytab.metrics.leakage.subgroups import Subgroup
from raytab.metrics.leakage.success import Success
from raytab.metrics.leakage.worst_case import WorstCase
from raytab.metrics.outlook import Outlook
from raytab.metrics.quality.divergence import Divergence
from raytab.metrics.quality.heuristics import Heuristic
from raytab.metrics.quality.summary import Quality
from raytab.metrics.risks.figures import RiskResult
from raytab.metrics.verdict import Budget, Finding, Unit, Verdict
from raytab.support.errors import InputError
from raytab.support.folders import Folder, Location
from raytab.support.settings import Record
from raytab.tables.io.digests import InputTable
from raytab.tables.io.loading import is_real
from raytab.workflows.audit.sensitivity import PlantedLeak
from raytab.workflows.linked.findings import Linked
from raytab.workflows.policy import Policy
from raytab.workflows.remedies.advice import Advice
from raytab.workflows.viewable import Viewable

FORMAT = 1


class AttackResult(Success):
    """One attack's success, and the evidence that it used."""

    threat_model: Literal["white-box", "black-box"]
    uses: tuple[str, ...]


class ShadowRound(Record):
    """The best attack of each threat model on the held-out shadows, with so many others to learn from."""

    shadows: int
    auc: dict[str, float]
    tpr: dict[str, float]  # at 10% FPR
    models: int | None = None  # that the attacks need, proxies included
    flops: float | None = None  # of training and sampling them, if their generator can tell


class Result(Viewable):
    """What an audit or a run found. Results from before a field existed have its default."""

    model_config = ConfigDict(arbitrary_types_allowed=True)

    format: int = FORMAT
    verdict: Verdict | None
    reasons: tuple[str, ...]
    budget: Budget
    policy: Policy | None = None
    created: datetime | None = None  # in UTC
    inputs: tuple[InputTable, ...] = ()  # each table's files and their digests
    unit: Unit = "row"  # what the figures count
    worst_case: WorstCase
    attacks: dict[str, AttackResult]
    risks: dict[str, RiskResult] = Field(default_factory=dict)  # such as "inference"
    failed_risks: dict[str, str] = Field(default_factory=dict)  # the reason for each
    unmeasured_risks: dict[str, str] = Field(default_factory=dict)  # not asked for, or the table is too narrow
    findings: tuple[Finding, ...] = ()  # what the budget was held to
    doubts: tuple[Doubt, ...] = ()  # each stops a pass
    canaries: CanaryResult | None = None  # in a run that tests a claim of differential privacy
    exposure: Exposure | None = None
    leaking_columns: tuple[str, ...] = ()  # strongest first
    leaking_subsets: tuple[LeakingSubset, ...] = ()  # how those columns leak together
    sensitivity: tuple[PlantedLeak, ...] = ()  # in an audit that found nothing
    advice: Advice | None = None  # what to change, in an audit that found a leak
    outlook: Outlook | None = None  # what would settle an inconclusive verdict
    population: InPopulation | None = None  # the worst case in a population of the size that the user gave
    targets: dict[str, Subgroup] = Field(default_factory=dict)  # in a run with several
    worst_target: str | None = None
    by_rows: dict[str, Subgroup] = Field(default_factory=dict)  # by a person's number of rows
    failed: dict[str, str]
    not_run: dict[str, str]
    warnings: tuple[str, ...]
    sampling: tuple[str, ...]  # every place where only some of the rows were used
    copies: Copies
    shift: Shift | None  # in an audit
    divergence: Divergence | None  # in a run
    heuristics: dict[str, Heuristic]
    quality: Quality | None
    shadow_rounds: tuple[ShadowRound, ...]  # with `shadows: auto`
    columns: dict[str, str]  # name to kind
    linked: Linked | None = None  # for linked tables, in which a row of `scores` is a row of the root table
    forms: dict[str, str] = Field(default_factory=dict)  # how a coarsened column was compared, or "absent"
    models_trained: int
    models_reused: int
    devices: dict[str, str] = Field(default_factory=dict)  # on which each model and sample was made, by name
    scores: pd.DataFrame = Field(exclude=True, repr=False)  # one row for each real row; no cell values
    job: dict[str, Any] = Field(exclude=True, repr=False)  # settings, seeds, input digests and versions

    @property
    def is_audit(self) -> bool:
        """Whether this judges given synthetic tables. A run judges a generator."""
        return "synthetic" in self.job["inputs"]

    @property
    def incomplete(self) -> bool:
        """Whether an attack, a risk or a canaries' model failed."""
        return bool(self.failed or self.failed_risks or (self.canaries and self.canaries.failed))

    @property
    def releases(self) -> list[InputTable]:
        """The synthetic tables among the inputs."""
        return [table for table in self.inputs if not is_real(table.role)]

    @property
    def date(self) -> str:
        """When the job finished, as pages give it."""
        return f"{self.created:%Y-%m-%d %H:%M} UTC" if self.created else "an unrecorded date"

    def save(self, location: Location) -> None:
        """Write the result to a folder. `result.json` comes last, so its presence means that the rest is whole."""
        folder = Folder.at(location)
        folder.write("scores.parquet", self.scores.to_parquet(index=False))
        folder.write("job.json", json.dumps(self.job, indent=1).encode())
        folder.write("result.json", self.model_dump_json(indent=1).encode())

    @classmethod
    def load(cls, location: Location) -> Self:
        """Open the result in a folder, or raise `InputError` if it holds none."""
        with reading_result(folder := Folder.at(location)) as content:
            return cls(**content, job=json.loads(folder.read("job.json")), scores=read_table(folder, "scores"))


def holds_a_study(folder: Folder) -> bool:
    """Return whether the result in a folder is a study's, or raise `InputError` if it holds none."""
    with reading_result(folder) as content:
        return "cells" in content


def read_table(folder: Folder, name: str) -> pd.DataFrame:
    """Read one of a result's Parquet files."""
    return pd.read_parquet(io.BytesIO(folder.read(f"{name}.parquet")))


@contextlib.contextmanager
def reading_result(folder: Folder) -> Iterator[dict[str, Any]]:
    """Yield the content of `result.json`. Whatever goes wrong while the rest is read names the folder."""
    try:
        content = json.loads(folder.read("result.json"))
        if content["format"] > FORMAT:
            raise InputError(f"{folder} has result format {content['format']}. Upgrade raytab to open it.")
        yield content
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} does not hold a raytab result: {error}") from None
