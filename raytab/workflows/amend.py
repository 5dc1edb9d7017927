"""The `amend` job: drop or coarsen columns of a release, as an audit's remedies advise."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from raytab.support.errors import InputError
from raytab.support.files import write_private
from raytab.support.folders import is_uri
from raytab.support.settings import merge
from raytab.tables.changes import DROP, Change, apply_changes
from raytab.tables.io.files import Source, read_frame
from raytab.tables.io.matches import Matches
from raytab.tables.io.writing import as_read
from raytab.workflows.policy import PolicySource, read_policy
from raytab.workflows.remedies.advice import Remedy
from raytab.workflows.settings import AuditJob

_SUFFIXES = (".csv", ".tsv", ".parquet")


@dataclass(frozen=True)
class Amended:
    """A release with changes made. It has not been audited."""

    table: pd.DataFrame = field(repr=False)
    changes: tuple[Change, ...]


def amend(
    synthetic: Source,
    remedy: Remedy | None = None,
    *,
    drop: str | Sequence[str] = (),
    coarsen: Mapping[str, str] | None = None,
    policy: PolicySource | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Amended:
    """Return a synthetic table with some columns dropped or coarsened, and all its rows and other cells as they were.

    `remedy` is one of an audit's `advice.remedies`. `coarsen` maps a column to "round:STEP", "year", "month", "day",
    "prefix:LENGTH" or "pool:ROWS". `policy` and `settings` give the table options. `out` is a file to write.
    """
    changes = list(remedy.changes if remedy else ())
    changes += [Change(column=name, how=DROP) for name in ([drop] if isinstance(drop, str) else drop)]
    changes += [Change.coarsening(name, how) for name, how in (coarsen or {}).items()]
    if not changes:
        raise InputError("name a change, with --drop or --coarsen")
    if out is not None:
        _check_destination(out, synthetic)
    job = AuditJob.parse(merge(read_policy(policy).settings if policy else {}, settings or {}))
    options = job.data.for_table("synthetic")
    name = str(synthetic) if isinstance(synthetic, str | os.PathLike) else "the synthetic table"
    table = apply_changes(read_frame(synthetic, name, options), changes, options, name)
    if out is not None:
        write_private(Path(out).expanduser(), as_read(table, Path(out).suffix.lower(), options))
    return Amended(table, tuple(changes))


def _check_destination(out: str | os.PathLike[str], synthetic: Source) -> None:
    path = Path(out).expanduser()
    if is_uri(out) or path.is_dir() or path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{out} must be a local file whose name ends in one of {', '.join(_SUFFIXES)}")
    if not (isinstance(synthetic, str | os.PathLike) and path.exists()):
        return
    for file in map(Path, Matches(os.fspath(synthetic), str(synthetic)).paths):
        if file.exists() and file.samefile(path):
            raise InputError(f"--out would overwrite {file}, which is being amended. Name a new file.")
