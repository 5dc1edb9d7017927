"""The `split` job: part a real table by person, before a generator sees any of it."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from raytab.support.errors import InputError
from raytab.support.folders import Folder, Location
from raytab.support.seeds import derive_rng
from raytab.support.settings import merge, unknown
from raytab.tables import TableOptions, read_tables
from raytab.tables.io.cells import Cells
from raytab.tables.io.files import Source, name_key, read_frame
from raytab.tables.io.formats import is_parquet
from raytab.tables.io.reconcile import person_codes
from raytab.tables.io.writing import as_read
from raytab.tables.linked import LinkedSource, MetadataSource
from raytab.tables.linked.folders import file_name
from raytab.tables.linked.metadata import linked_settings
from raytab.workflows.groups import repeating_ids
from raytab.workflows.holdout_size import Headcount, HoldoutSize
from raytab.workflows.linked.split import RealDatabase
from raytab.workflows.policy import PolicySource, audit_job
from raytab.workflows.settings import MIN_ROWS, AuditJob

_ROLES = ("train", "holdout", "reference")
_FORMATS = ("csv", "parquet")
Part: TypeAlias = Any  # a DataFrame or, of linked tables, a dict of them by name


@dataclass(frozen=True)
class Split:
    """A table's rows in three parts, with each person in one of them."""

    train: Part = field(repr=False)
    holdout: Part = field(repr=False)
    reference: Part | None = field(repr=False)  # None if its share is 0
    people: Mapping[str, int]  # in each part
    holdout_size: HoldoutSize | None  # if there is a budget
    warnings: tuple[str, ...]
    files: Mapping[str, str]  # the name of each part's file or folder in `out`

    def rows(self, role: str) -> int:
        """Return the number of rows in one part, over all its tables."""
        part = getattr(self, role)
        return sum(map(len, part.values())) if isinstance(part, dict) else len(part)


def split(
    data: Source | LinkedSource,
    *,
    group: str | None = None,
    metadata: MetadataSource | None = None,
    root: str | None = None,
    holdout_share: float = 0.3,
    reference_share: float = 0.2,
    policy: PolicySource | None = None,
    max_auc: float | None = None,
    max_tpr: tuple[float, float] | str | None = None,
    max_risk: float | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    out: Location | None = None,
    format: str | None = None,
) -> Split:
    """Split a DataFrame or a file into training, holdout and reference rows, at random and by person.

    `group` is the column that names each row's person. The shares are of the people. With a budget, the result says
    how large the holdout must be. `out` is a folder for the parts, whose `format` is "csv" or "parquet"; by default,
    text stays text. Rows keep their order and their cells.

    With `metadata`, SDV's JSON or its path, `data` is a dict of linked DataFrames or their folder, and so is each part.
    A person is then a row of the `root` table.
    """
    given = {"data.group": group, "budget.max_auc": max_auc, "budget.max_tpr": max_tpr, "budget.max_risk": max_risk}
    given = {key: value for key, value in (given | {"seed": seed}).items() if value is not None}
    job, _ = audit_job(merge(merge({}, given | linked_settings(metadata, root)), settings or {}), policy)
    if not (holdout_share > 0 and reference_share >= 0 and holdout_share + reference_share < 1):
        raise InputError("the holdout's share must be above 0, the reference's 0 or more, and their sum below 1")
    if format not in (None, *_FORMATS):
        raise InputError(unknown("format", str(format), _FORMATS))
    options = job.data.for_table("train")
    name = str(data) if isinstance(data, str | os.PathLike) else "the table"
    if options.metadata is not None:
        return _split_linked(RealDatabase.read(data, options), name, (holdout_share, reference_share), job, out, format)
    if options.root:
        raise InputError("--root names one of several linked tables, so it needs --metadata")
    frame = read_frame(data, name, options)

    person = _people(frame, name, options)
    sizes = _sizes(int(person.max()) + 1, holdout_share, reference_share, name)
    role_of_person = _roles(sizes, job.seed)
    parts = {role: frame[role_of_person[person] == role].reset_index(drop=True) for role in sizes}
    headcount = Headcount(len(role_of_person), len(frame), sizes.get("reference", 0))
    is_text = all(dtype == "str" for dtype in frame.dtypes) and not is_parquet(Path(name))
    suffix = f".{format or ('csv' if is_text else 'parquet')}"
    return Split(
        train=parts["train"],
        holdout=parts["holdout"],
        reference=parts.get("reference"),
        people=sizes,
        holdout_size=headcount.holdout_size(sizes["holdout"], job) if job.budget.is_set else None,
        warnings=tuple(_warnings(frame, job)),
        files={} if out is None else _write(parts, Folder.at(out), suffix, options),
    )


def _split_linked(
    real: RealDatabase, name: str, shares: tuple[float, float], job: AuditJob, out: Location | None, format: str | None
) -> Split:
    people = len(real.links)
    sizes = _sizes(people, *shares, f"the table '{real.links.structure.root}' of {name}")
    role_of_person = _roles(sizes, job.seed)
    parts, warnings = real.parts({role: role_of_person == role for role in sizes})
    if out is not None:
        is_text = all(dtype == "str" for frame in real.frames.values() for dtype in frame.dtypes)
        suffix = f".{format or ('csv' if is_text else 'parquet')}"
        options = job.data.for_table("train")
        contents = {
            f"{role}/{file_name(table, suffix)}": as_read(frame, suffix, options)
            for role, frames in parts.items()
            for table, frame in frames.items()
        }
        earlier = [f"{role}/{file.base_name}" for role in _ROLES for file in Folder.at(out).files(role)]
        _write_new(contents, earlier, Folder.at(out))
    headcount = Headcount(people, people, sizes.get("reference", 0), real.attack_variants)
    return Split(
        train=parts["train"],
        holdout=parts["holdout"],
        reference=parts.get("reference"),
        people=sizes,
        holdout_size=headcount.holdout_size(sizes["holdout"], job) if job.budget.is_set else None,
        warnings=(*warnings, *real.audit_warnings(job.data)),
        files={} if out is None else {role: role for role in parts},
    )


def _roles(sizes: Mapping[str, int], seed: int) -> np.ndarray:
    """Return each person's part, at random."""
    return derive_rng(seed, "split").permutation(np.repeat(list(sizes), list(sizes.values())))


def _people(frame: pd.DataFrame, source: str, options: TableOptions) -> np.ndarray:
    if not options.group:
        return np.arange(len(frame))
    names = {name_key(name): name for name in frame}
    if name_key(options.group) not in names:
        raise InputError(f"{source}: " + unknown("column", options.group, names.values()))
    return person_codes([Cells(frame[names[name_key(options.group)]], source, options.decimal or ".")])


def _sizes(people: int, holdout_share: float, reference_share: float, source: str) -> dict[str, int]:
    holdout, reference = round(holdout_share * people), round(reference_share * people)
    sizes = {"train": people - holdout - reference, "holdout": holdout}
    if reference_share:
        sizes["reference"] = reference
    for role, size in sizes.items():
        if size < MIN_ROWS:
            raise InputError(
                f"{source} is about {people:,} people, of whom the {role} part would get {size}. An audit needs "
                f"{MIN_ROWS} or more in each part. Check --group or --root, and the shares."
            )
    return sizes


def _warnings(frame: pd.DataFrame, job: AuditJob) -> list[str]:
    """Warn of people who may be in two parts, and of whatever an audit would refuse. A split itself reads no value."""
    try:
        tables = read_tables({"train": frame}, job.data)
    except InputError as error:
        return [f"An audit of these parts will need more options: {error}"]
    if job.data.group:
        return []
    return [
        f"{finding}. If that column names people, some are now in two parts: split again with --group '{name}'."
        for name, finding in repeating_ids(tables, "train").items()
    ]


def _write(parts: Mapping[str, pd.DataFrame], folder: Folder, suffix: str, options: TableOptions) -> dict[str, str]:
    """Write each part as one file, and return their names."""
    contents = {f"{role}{suffix}": as_read(part, suffix, options) for role, part in parts.items()}
    _write_new(contents, [f"{role}.{kind}" for role in _ROLES for kind in _FORMATS], folder)
    return dict(zip(parts, contents, strict=True))


def _write_new(contents: Mapping[str, bytes], earlier: Iterable[str], folder: Folder) -> None:
    """Write files, unless one named in `earlier` differs. A generator may have learnt from that one."""
    folder.create()
    for name in earlier:
        if folder.has(name) and folder.read(name) != contents.get(name):
            raise InputError(f"{folder} already holds another {name}. Remove the earlier split, or use another --out.")
    for name, content in contents.items():
        folder.write(name, content)
