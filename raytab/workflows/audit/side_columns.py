"""The columns that are not features: IDs, text, ignored columns, and those that only a release has."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from raytab.attacks.evidence import Identifiers
from raytab.metrics.checks.reused_values import Reuse, reused_identifiers, reused_values
from raytab.metrics.checks.units import respelt_text
from raytab.metrics.doubts import Doubt
from raytab.tables import Reconciled, Table, TableOptions
from raytab.tables.identifiers import counts_rows
from raytab.tables.io.files import name_key
from raytab.tables.io.kinds import named_like_id
from raytab.workflows.candidates import Candidates

_MOST_PAIRED = 8  # with more ignored columns than this, only adjacent pairs are tried
_MANY_LABELS = 30
_REAL = ("train", "holdout")


def check_side_columns(tables: Reconciled, options: TableOptions, role: str) -> tuple[list[Doubt], list[str]]:
    """Return the doubts and the warnings about the release that has this role."""
    ignored_keys = set(map(name_key, options.ignore))
    identifiers = dict(tables.identifiers[role])
    ignored: dict[str, pd.Series] = {}
    doubts = []
    for name, values in tables.unread[role].items():
        if name_key(name) in ignored_keys:
            ignored[name] = values
        elif named_like_id(name):
            identifiers[name] = values
        elif not counts_rows(values):
            doubts.append(_unaudited(name))
    doubts += _check_identifiers(tables, identifiers)
    for name in (name for name in tables.guessed_ids if name in identifiers):
        train = tables.identifiers["train"][name]
        doubts += respelt_text(name, train, tables.identifiers["holdout"].get(name, train[:0]), identifiers[name])
    # An ID column that only the release has is not understood any better than an ignored one.
    unknown = ignored | {
        name: values for name, values in identifiers.items() if name not in tables.identifiers["train"]
    }
    if not any(doubt.code == "reused_identifiers" for doubt in doubts):
        doubts += _check_ignored(tables, unknown)
    warnings = [f"The column '{name}' was ignored, so it was only checked for reused values." for name in ignored]
    return doubts, warnings


def _unaudited(name: str) -> Doubt:
    message = (
        f"The synthetic table has a column '{name}' that the training table lacks, so it was not audited. "
        f"Drop it, or pass --ignore '{name}' if it holds nothing real."
    )
    return Doubt(code="unaudited_column", title=f"the column '{name}' was not audited", message=message)


def _check_identifiers(tables: Reconciled, released: Mapping[str, pd.Series]) -> list[Doubt]:
    """Compare each released ID column with the real one of its name, or with all of them if there is none."""
    real = _real_columns(tables, tables.identifiers)
    doubts = []
    for name, values in released.items():
        sources = [real[name_key(name)]] if name_key(name) in real else real.values()
        for source in [] if counts_rows(values) else sources:
            if reuse := reused_identifiers(source, values, *_labels_and_people(tables)):
                doubts.append(_reuse_doubt("reused_identifiers", f"the ID or text column '{name}'", reuse))
    return doubts


def _check_ignored(tables: Reconciled, released: Mapping[str, pd.Series]) -> list[Doubt]:
    """Look for real values in the ignored columns that go out: in each alone, in pairs, and in all together."""
    # A count from 1 says nothing alone. If its values repeat, it may be a month or an age, which matters in a pair.
    counts = {name for name, values in released.items() if counts_rows(values)}
    released = {name: values for name, values in released.items() if not (name in counts and values.is_unique)}
    if not released:
        return []
    real = _real_columns(tables, tables.unread)
    shared = [name for name in released if name_key(name) in real]
    groups: list[Sequence[str]] = [[name] for name in shared if name not in counts]
    if 2 < len(shared) <= _MOST_PAIRED:
        groups += itertools.combinations(shared, 2)
    elif len(shared) > _MOST_PAIRED:
        groups += [*itertools.pairwise(shared), shared[: len(shared) // 2], shared[len(shared) // 2 :]]
    if len(shared) > 1:
        groups.append(shared)
    comparisons = [(names, [real[name_key(name)] for name in names]) for names in groups]
    if renamed := [name for name in released if name not in {*shared, *counts}]:  # it could hold any real column
        every = [*real.values(), *_real_columns(tables, tables.identifiers).values(), *_feature_columns(tables)]
        comparisons += [([name], [column]) for name in renamed for column in every]

    doubts = []
    named: set[str] = set()
    for names, sources in comparisons:
        if named.isdisjoint(names):
            theirs = [released[name] for name in names]
            if reuse := reused_values(sources, theirs, *_labels_and_people(tables), tests=len(comparisons)):
                where = f"the ignored column{'s' * (len(names) > 1)} " + ", ".join(f"'{name}'" for name in names)
                doubts.append(_reuse_doubt("reused_ignored", where, reuse))
                named.update(names)
    return doubts


def _reuse_doubt(code: str, where: str, reuse: Reuse) -> Doubt:
    message = (
        f"The synthetic table repeats {reuse.train:,} training values in {where}, against {reuse.holdout:,} "
        "holdout values. Drop them from the release, or give it fresh values."
    )
    return Doubt(code=code, title=f"training values are repeated in {where}", message=message)


def _labels_and_people(tables: Reconciled) -> tuple[np.ndarray, np.ndarray]:
    people = np.concatenate([tables.people[role] for role in _REAL])
    return np.arange(len(people)) < len(tables.people["train"]), people


def _real_columns(tables: Reconciled, by_role: Mapping[str, Mapping[str, pd.Series]]) -> dict[str, pd.Series]:
    """Return each column's text in the training rows and then the holdout rows, blank if the holdout lacks it."""
    holdout = {name_key(name): values for name, values in by_role["holdout"].items()}
    blank = pd.Series([""] * len(tables.tables["holdout"]), dtype="str")
    return {
        name_key(name): pd.concat([values, holdout.get(name_key(name), blank)], ignore_index=True)
        for name, values in by_role["train"].items()
    }


def _feature_columns(tables: Reconciled) -> list[pd.Series]:
    frame = pd.concat([tables.tables[role].to_frame() for role in _REAL], ignore_index=True)
    names = tables.tables["train"].schema.names
    return [frame[name].astype("str").fillna("").str.removesuffix(".0") for name in names]


def row_orders(tables: Reconciled, role: str) -> list[Table]:
    """Return a table in file order, and in the order of its first column that numbers the rows, if that differs."""
    table = tables.tables[role]
    for values in (tables.identifiers[role] | tables.unread[role]).values():
        if counts_rows(values):
            numbers = pd.to_numeric(values, errors="coerce")
            if not numbers.is_monotonic_increasing:
                return [table, table.take(np.argsort(numbers.to_numpy(), kind="stable"))]
    return [table]


def identifiers_of(tables: Reconciled, options: TableOptions, candidates: Candidates) -> Identifiers | None:
    """Return the text that the `identifiers` attack compares, or None if either side has none."""
    text = text_of(tables, options, candidates)
    return text if text.candidates and text.released else None


def text_of(tables: Reconciled, options: TableOptions, candidates: Candidates) -> Identifiers:
    """Return the IDs, text and rare labels of the candidates, and those of the releases."""
    ignored = set(map(name_key, options.ignore))
    released = []
    for role in tables.releases:
        columns = tables.identifiers[role] | tables.unread[role]
        released += [values.rename(name) for name, values in columns.items() if name_key(name) not in ignored]
    released = [values for values in released if not counts_rows(values)]

    own = {}
    position = candidates.source_row - 1 + np.where(candidates.is_member, 0, len(tables.tables["train"]))
    for name in tables.identifiers["train"]:
        if name in tables.identifiers["holdout"]:  # otherwise having a value at all would mark the members
            own[name] = pd.concat([tables.identifiers[role][name] for role in _REAL]).iloc[position]
    for j, column in enumerate(candidates.table.schema.features):
        labels = pd.Series(column.labels, dtype="str")
        if len(labels) > _MANY_LABELS:
            own[column.name] = labels.iloc[candidates.table.values[:, j].astype(int)]
        if column.categorical:  # a label that no real row has may be text from another column
            real = np.concatenate([tables.tables[role].values[:, j] for role in tables.people])
            if len(foreign := labels[~np.isin(labels.index, real)]):
                released.append(foreign.rename(column.name))
    return Identifiers(own, released)
