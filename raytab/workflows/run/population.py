"""Reading a population, and splitting it between the targets and the attacker."""

from dataclasses import dataclass, replace
from http.client import HTTPException
from json import JSONDecodeError
from typing import cast

import numpy as np
import pandas as pd
from sklearn.datasets import fetch_openml

from raytab.metrics.quality.summary import target_column
from raytab.metrics.quality.utility import classes_of
from raytab.support.errors import InputError, RunError
from raytab.support.seeds import derive_rng
from raytab.support.settings import unknown
from raytab.tables import Reconciled, Table, read_tables
from raytab.tables.io.files import Source, name_key
from raytab.tables.linked import LinkedSource, People, read_linked
from raytab.tables.perturbing import with_marginals_only, with_uniform_noise
from raytab.tables.splits import Membership, split_people, split_population
from raytab.tables.table import SECONDS
from raytab.workflows.candidates import Rows
from raytab.workflows.settings import MIN_ROWS, Data, RunJob

_HOLDOUT_ROWS = (500, 10_000)  # a target's size, within these bounds


@dataclass(frozen=True)
class PopulationSplit:
    """A population's rows, shared out by person."""

    targets: list[tuple[Rows, Rows]]  # members and non-members
    attacker: Rows
    holdout: Table  # for heuristics and utility


def read_population(settings: Data, data: Source | LinkedSource | None = None) -> Reconciled:
    """Read `data`, or else the table that the settings name."""
    if data is None and settings.path:
        data = settings.path
    elif data is None and settings.openml:
        data = _from_openml(settings.openml)
    elif data is None:
        raise InputError("data.path is not set. Give a file or a glob: --set data.path=FILE")
    if settings.metadata is not None:
        return _read_people(cast(LinkedSource, data), settings)
    return read_tables({"population": cast(Source, data)}, settings, digests=True)


def _read_people(data: LinkedSource, settings: Data) -> Reconciled:
    """Read linked tables as one table that has a summary row for each person, and keeps the database."""
    role = "population"
    read = read_linked({role: data}, settings, digests=True)
    people = People.of(read.databases[role])
    codes = np.arange(len(people))
    return Reconciled({role: people}, {role: role}, {role: codes}, {role: {}}, {role: {}}, inputs=read.inputs)


def _from_openml(identifier: int) -> pd.DataFrame:
    try:
        fetched = fetch_openml(data_id=identifier, as_frame=True)
    except (OSError, EOFError, HTTPException, JSONDecodeError) as error:  # no answer, or a broken one
        raise RunError(f"cannot fetch dataset {identifier} from openml.org: {error}. Give a local file.") from None
    except ValueError as error:  # no such dataset, or one that is sparse or fails its checksum
        reason = str(error).rstrip(".")
        raise InputError(
            f"cannot use dataset {identifier} of openml.org: {reason}. Check data.openml, or give a local file."
        ) from None
    return pd.concat([fetched.data, fetched.target], axis=1)  # the target last


def split_for_run(job: RunJob, tables: Reconciled) -> PopulationSplit:
    """Give each target its members and non-members, and the attacker the rest."""
    population = Rows.of(tables.tables["population"], tables.people["population"])
    targets = job.targets
    shadow_rows = job.shadows.rows or targets.rows
    attacker_needs = shadow_rows + min(job.shadows.challenge // 2, shadow_rows) if job.shadows.count else MIN_ROWS
    apart = _attacker_side(job, tables)
    pool = population if apart is None else population.take(~apart)
    if targets.test_share:
        splits, rest, holdout = _split_with_test_rows(job, pool)
    else:
        sizes = (targets.count, targets.rows, targets.non_members, attacker_needs if apart is None else 0)
        splits, rest = split_population(pool.people, *sizes, job.seed)
    pairs = [(pool.take(split.members), pool.take(split.non_members)) for split in splits]
    attacker = pool.take(rest)
    if not targets.test_share:
        spare = rest if len(rest) >= MIN_ROWS else splits[0].non_members
        holdout = spare[: np.clip(targets.rows, *_HOLDOUT_ROWS)]
    if apart is not None:
        taken = np.concatenate([rows.people for pair in pairs for rows in pair])
        attacker = population.take(apart & ~np.isin(population.people, taken)).shuffled(derive_rng(job.seed, "apart"))
    if len(attacker) < attacker_needs:
        raise InputError(
            f"only {len(attacker):,} rows are left for the attacker, who needs {attacker_needs:,}. "
            "Lower shadows.rows, or give more data."
        )
    return PopulationSplit(pairs, _degraded(job, attacker), pool.table.take(holdout))


def _attacker_side(job: RunJob, tables: Reconciled) -> np.ndarray | None:
    """Mark the rows that the attacker alone may draw from, if the job sets any apart."""
    attacker, table = job.attacker, tables.tables["population"]
    columns = {name_key(name): values for name, values in zip(table.schema.names, table.values.T, strict=True)}
    if attacker.later:
        column = table.schema.features[target_column(table.schema, attacker.later.column, "attacker.later.column")]
        after = attacker.later.after
        if column.categorical or isinstance(after, float) == (column.kind in SECONDS):
            raise InputError(f"attacker.later.after must be a value of the {column.kind} column '{column.name}'")
        cutoff = after if isinstance(after, float) else pd.Timestamp(after).timestamp() / SECONDS[column.kind]
        return columns[name_key(column.name)] > cutoff
    if attacker.disjoint:
        columns |= {name_key(name): labels.to_numpy() for name, labels in tables.identifiers["population"].items()}
        if name_key(attacker.disjoint) not in columns:
            raise InputError("attacker.disjoint: " + unknown("column", attacker.disjoint, columns))
        owners = pd.factorize(columns[name_key(attacker.disjoint)], use_na_sentinel=False)[0]
        return np.isin(
            np.arange(len(table)), split_people(owners, [len(table) / 2], derive_rng(job.seed, "disjoint"))[1]
        )
    return None


def _split_with_test_rows(job: RunJob, pool: Rows) -> tuple[list[Membership], np.ndarray, np.ndarray]:
    """As in "Risk In Context": members come from one side of a stratified split, non-members from the other."""
    targets, rng = job.targets, derive_rng(job.seed, "test split")
    classes = classes_of(pool.table, pool.table, target_column(pool.table.schema, job.target_column))
    strata = [np.flatnonzero(classes == label) for label in np.unique(classes)]
    if job.data.group:  # a person's rows may span classes
        strata = [np.arange(len(pool))]
    share = targets.test_share or 0
    sides = [
        [rows[part] for part in split_people(pool.people[rows], [round(share * len(rows))], rng)] for rows in strata
    ]
    test, train = (rng.permutation(np.concatenate(side)) for side in zip(*sides, strict=True))
    *members, rest = (train[part] for part in split_people(pool.people[train], [targets.rows] * targets.count, rng))
    if job.data.group:  # people stay whole, as the members are, until the candidates are drawn
        sizes = [len(test) // targets.count] * targets.count
        non_members = [test[part] for part in split_people(pool.people[test], sizes, rng)[:-1]]
    else:
        non_members = [part[: targets.non_members] for part in np.array_split(test, targets.count)]
    if len(members[-1]) < targets.rows or len(non_members[-1]) < MIN_ROWS:
        raise InputError(
            f"{len(pool):,} rows are too few for {targets.count} targets of {targets.rows:,} rows beside a test "
            f"share of {share:g}. Lower targets.count or targets.rows, or give more data."
        )
    pairs = zip(members, non_members, strict=True)
    return [Membership(a[: targets.rows], b) for a, b in pairs], rest, test[: _HOLDOUT_ROWS[1]]


def _degraded(job: RunJob, attacker: Rows) -> Rows:
    table, rng = attacker.table, derive_rng(job.seed, "degrade")
    if job.attacker.noisy:
        table = with_uniform_noise(table, job.attacker.noisy, rng)
    if job.attacker.marginals:
        table = with_marginals_only(table, job.attacker.marginals, rng)
    return replace(attacker, table=table)
