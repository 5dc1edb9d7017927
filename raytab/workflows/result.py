"""What a job found, and the files in which it is kept."""

import contextlib
import io
import json
from collections.abc import Iterator
from typing import Any, Literal, Self

import pandas as pd
from pydantic import ConfigDict, Field

from raytab.metrics.checks.copies import Copies
from raytab.metrics.checks.shift import Shift
from raytab.metrics.leakage.worst_case import Success, WorstCase
from raytab.metrics.quality.divergence import Divergence
from raytab.metrics.quality.heuristics import Heuristic
from raytab.metrics.quality.summary import Quality
from raytab.metrics.verdict import Budget, Verdict
from raytab.support.errors import InputError
from raytab.support.folders import Folder, Location
from raytab.support.settings import Record

FORMAT = 1


class AttackResult(Success):
    threat_model: Literal["white-box", "black-box"]
    uses: tuple[str, ...]


class ShadowRound(Record):
    """The best attack of each threat model on the held-out shadows, with so many others to learn from."""

    shadows: int
    auc: dict[str, float]
    tpr: dict[str, float]  # at 10% FPR


class Result(Record):
    model_config = ConfigDict(arbitrary_types_allowed=True)

    format: int = FORMAT
    verdict: Verdict | None
    reasons: tuple[str, ...]
    budget: Budget
    worst_case: WorstCase
    attacks: dict[str, AttackResult]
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
    models_trained: int
    models_reused: int
    scores: pd.DataFrame = Field(exclude=True, repr=False)  # one row for each real row; no cell values
    job: dict[str, Any] = Field(exclude=True, repr=False)  # settings, seeds, input digests and versions

    def save(self, location: Location) -> None:
        """`result.json` is written last, so its presence means that the rest is whole."""
        folder = Folder.at(location)
        folder.write("scores.parquet", self.scores.to_parquet(index=False))
        folder.write("job.json", json.dumps(self.job, indent=1).encode())
        folder.write("result.json", self.model_dump_json(indent=1).encode())

    @classmethod
    def load(cls, location: Location) -> Self:
        with reading_result(folder := Folder.at(location)) as content:
            return cls(**content, job=json.loads(folder.read("job.json")), scores=read_table(folder, "scores"))


def read_table(folder: Folder, name: str) -> pd.DataFrame:
    return pd.read_parquet(io.BytesIO(folder.read(f"{name}.parquet")))


@contextlib.contextmanager
def reading_result(folder: Folder) -> Iterator[dict[str, Any]]:
    """The content of `result.json`. Whatever goes wrong while the rest is read names the folder."""
    try:
        content = json.loads(folder.read("result.json"))
        if content["format"] > FORMAT:
            raise InputError(f"{folder} has result format {content['format']}. Upgrade raytab to open it.")
        yield content
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} does not hold a raytab result: {error}") from None
