"""What a job found, and the files in which it is kept."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd
from pydantic import ConfigDict, Field

from raytab.errors import InputError
from raytab.files import write_private
from raytab.metrics.comparability import Shift
from raytab.metrics.copies import Copies
from raytab.metrics.divergence import Divergence
from raytab.metrics.heuristics import Heuristic
from raytab.metrics.leakage import Success, WorstCase
from raytab.metrics.quality import Quality
from raytab.metrics.verdict import Budget, Verdict
from raytab.settings import Record

FORMAT = 1


class AttackResult(Success):
    threat_model: Literal["white-box", "black-box"]
    uses: tuple[str, ...]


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
    columns: dict[str, str]  # name to kind
    models_trained: int
    models_reused: int
    scores: pd.DataFrame = Field(exclude=True, repr=False)  # one row for each real row; no cell values
    job: dict[str, Any] = Field(exclude=True, repr=False)  # settings, seeds, input digests and versions

    def save(self, folder: Path) -> None:
        """`result.json` is written last, so its presence means that the rest is whole."""
        write_private(folder / "scores.parquet", self.scores.to_parquet(index=False))
        write_private(folder / "job.json", json.dumps(self.job, indent=1).encode())
        write_private(folder / "result.json", self.model_dump_json(indent=1).encode())

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        with reading_result(folder) as content:
            job = json.loads(Path(folder, "job.json").read_bytes())
            return cls(**content, job=job, scores=pd.read_parquet(Path(folder, "scores.parquet")))


@contextlib.contextmanager
def reading_result(folder: str | os.PathLike[str]) -> Iterator[dict[str, Any]]:
    """The content of `result.json`. Whatever goes wrong while the rest is read names the folder."""
    try:
        content = json.loads(Path(folder, "result.json").read_bytes())
        if content["format"] > FORMAT:
            raise InputError(f"{folder} has result format {content['format']}. Upgrade raytab to open it.")
        yield content
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder} does not hold a raytab result: {error}") from None
