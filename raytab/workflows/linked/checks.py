"""The checks on linked tables that need no attack. Most are those of a single table, made on each."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from raytab.attacks.linked.evidence import FEWEST_ROWS
from raytab.metrics.checks.row_order import check_row_order, steady_columns
from raytab.metrics.checks.units import recoded_columns
from raytab.metrics.checks.whole_table import copies_whole_table
from raytab.metrics.doubts import Doubt
from raytab.risks.columns import select_columns
from raytab.support.seeds import derive_rng
from raytab.tables import Reconciled, Table
from raytab.tables.identifiers import counts_rows
from raytab.tables.io.files import name_key
from raytab.tables.linked import NO_ROW, LinkedTables, ReconciledLinked, Structure
from raytab.tables.linked.views import LinkedView, ancestors, lookup_tables, references
from raytab.workflows.audit.side_columns import check_side_columns, row_orders
from raytab.workflows.settings import MIN_ROWS

# The files that go with a release, and hold no rows. A table can be called `license` or `visit_metadata` too.
_DESCRIPTIONS = r"README|LICEN[CS]E|(?i:(readme|licen[cs]e)\.(md|rst|txt)|.*metadata.*\.json)"
_TOLERATED_UNOWNED = 0.1
_FEW_SHARERS = 5  # people for each row of a shared table, on average
_MOSTLY_DISTINCT = 0.9


def in_table(table: str, doubts: Iterable[Doubt]) -> list[Doubt]:
    """Return the doubts with the name of the table that they are about."""
    return [
        doubt.model_copy(
            update={"title": f"{doubt.title} (table '{table}')", "message": f"In the table '{table}': {doubt.message}"}
        )
        for doubt in doubts
    ]


def as_single_table(tables: ReconciledLinked, table: str, codes: dict[str, np.ndarray]) -> Reconciled:
    """Return one table as the checks of a single table take it. `codes` has each real database's people.

    A foreign key that names a row says no more than that row's own key, so only those of orphans are kept.
    """
    read = tables.by_table[table]
    structure = tables.databases["train"].structure
    identifiers = {}
    people: dict[str, np.ndarray] = {}
    for role, database in tables.databases.items():
        columns = dict(read.identifiers.get(role, {}))
        for link in structure.links_from(table):
            for name in columns.keys() & spelt_like(link.foreign_key, columns):
                columns[name] = columns[name].where(database.parents[link] == NO_ROW, "")
        identifiers[role] = columns
        if role in codes:
            # A row that belongs to nobody counts as a person of its own.
            people[role] = -1 - len(people) - len(codes) * np.arange(len(database.tables[table]))
            if table not in structure.detached:
                person, rows = references(database, table)
                people[role][rows[person != NO_ROW]] = codes[role][person[person != NO_ROW]]
    rows_by_role = {role: database.tables[table] for role, database in tables.databases.items()}
    unread = {role: read.unread.get(role, {}) for role in tables.databases}
    return replace(read, tables=rows_by_role, people=people, identifiers=identifiers, unread=unread)


def spelt_like(names: Iterable[str], columns: Iterable[str]) -> set[str]:
    """Return those of `columns` that are among `names`, in any letter case."""
    keys = set(map(name_key, names))
    return {column for column in columns if name_key(column) in keys}


def check_release(
    tables: ReconciledLinked, singles: dict[str, Reconciled], role: str, seed: int
) -> tuple[list[Doubt], list[str]]:
    """Return the doubts and the warnings about one synthetic database. `singles` has each `as_single_table`."""
    train = tables.databases["train"]
    structure = train.structure
    lookups = lookup_tables(train)
    doubts = [_unaudited_file(name) for name in tables.unread[role] if not re.fullmatch(_DESCRIPTIONS, name)]
    warnings = list(tables.keys[role].warnings)
    for table, single in singles.items():
        if not len(single.tables[role]):
            warnings.append(f"The table '{table}' has no rows in the release.")
            continue
        own, own_warnings = check_side_columns(
            _with_real_foreign_keys(tables, single, table), tables.options[table], role
        )
        warnings += [f"In the table '{table}': {warning}" for warning in own_warnings]
        own += _check_unlisted_codes(tables, single.identifiers[role], table, lookups)
        compared = single.tables["train"], single.tables["holdout"], single.tables[role]
        if table in lookups:  # which a release may well hold unchanged
            own = [doubt for doubt in own if doubt.code == "unaudited_column"]
            own += _check_small_groups(train, table, single.tables[role])
        elif table in structure.detached:
            own += [_detached(table, structure.root)] if _holds_data(single, structure, table, role) else []
        elif compared[0].schema.features:
            own += recoded_columns(*compared) + copies_whole_table(*compared, _has_fixed_size(train, table))
            own += _check_order(tables, single, table, role, seed)
        doubts += in_table(table, own)
    return doubts, warnings


def _with_real_foreign_keys(tables: ReconciledLinked, single: Reconciled, table: str) -> Reconciled:
    """Restore the real foreign keys, with which those of a release's orphans are compared, unless they only count."""
    read = tables.by_table[table].identifiers
    names: set[str] = set()
    for link in tables.databases["train"].structure.links_from(table):
        keys = tables.by_table[link.parent].identifiers["train"]
        if not all(counts_rows(keys[name]) for name in spelt_like(link.parent_key, keys)):
            names |= spelt_like(link.foreign_key, read["train"])
    real = {
        role: single.identifiers[role] | {name: read[role][name] for name in names}
        for role in single.people
        if role in read
    }
    return replace(single, identifiers=single.identifiers | real)


def _check_unlisted_codes(
    tables: ReconciledLinked, released: dict[str, pd.Series], table: str, lookups: Iterable[str]
) -> list[Doubt]:
    """Doubt orphans that name real rows of a lookup table. A reader may know what they mean, and no view does."""
    structure = tables.databases["train"].structure
    doubts = []
    for link in (link for link in structure.links_from(table) if link.parent in lookups and table in structure.owned):
        real = tables.by_table[table].identifiers["train"]
        for name in sorted(spelt_like(link.foreign_key, released)):
            if ((released[name] != "") & released[name].isin(real[name])).mean() > _TOLERATED_UNOWNED:
                message = (
                    f"Many values of '{name}' name real rows of '{link.parent}' that the release lacks, so they were "
                    f"not attacked. Add those rows to the release's '{link.parent}'."
                )
                title = f"the column '{name}' was not audited"
                doubts.append(Doubt(code="unaudited_column", title=title, message=message))
    return doubts


def _check_small_groups(train: LinkedTables, table: str, released: Table) -> list[Doubt]:
    """Doubt a release that has the real rows of a table such as households, each of which describes a few people.

    The attacks cannot tell if the holdout has the same rows. Only a table above the root describes its people.
    """
    rows = train.tables[table]
    above = {link.parent for _, link, _ in ancestors(train, train.structure.root)}
    referred = references(train, table)[1]
    if table not in above or not rows.values.size or len(referred) >= _FEW_SHARERS * len(np.unique(referred)):
        return []
    keys = np.unique(rows.row_keys)
    if len(keys) < _MOSTLY_DISTINCT * len(rows) or np.isin(keys, released.row_keys).mean() < 0.5:
        return []
    message = (
        f"The release has most of its real rows, and fewer than {_FEW_SHARERS} people share a row on average. If it "
        f"describes them, make it the --root and synthesise it. If it is public, --ignore each '{table}.COLUMN'."
    )
    return [Doubt(code="copies", title="rows that few people share are copied", message=message)]


def _holds_data(single: Reconciled, structure: Structure, table: str, role: str) -> bool:
    """Say whether a released table has more than fresh keys. Text counts, since the holdout may have the same."""
    train, released = single.identifiers["train"], single.identifiers[role]
    keys = [structure.primary_keys[table], *(link.foreign_key for link in structure.links_from(table))]
    key_columns = spelt_like(itertools.chain(*keys), released)
    return bool(single.tables[role].schema.features) or any(
        name not in key_columns or (values[values != ""].isin(train[name]).any() and not counts_rows(values))
        for name, values in released.items()
    )


def _has_fixed_size(database: LinkedTables, table: str) -> bool:
    """Say whether everyone has equally many rows, so that a release of as many people has as many rows."""
    person = references(database, table)[0]
    return not np.ptp(np.bincount(person[person != NO_ROW], minlength=len(database)))


def _check_order(tables: ReconciledLinked, single: Reconciled, table: str, role: str, seed: int) -> list[Doubt]:
    """Check the order of a table's rows, and that of its people, which rows of other lengths would put out of step."""
    roles = ("train", "holdout", role)
    if min(len(single.tables[name]) for name in roles) < MIN_ROWS:
        return []
    orders = list(itertools.product(*(row_orders(single, name) for name in roles)))
    steady = steady_columns(single.tables["train"], single.people["train"], derive_rng(seed, "row order"))
    orders = [tuple(select_columns(rows, steady) for rows in order) for order in orders if steady]
    if table in tables.databases["train"].structure.owned[1:]:
        profiles = tuple(_profiles_in_file_order(tables.databases[name], table) for name in roles)
        orders += [profiles] if min(map(len, profiles)) >= MIN_ROWS else []
    return next(filter(None, itertools.starmap(check_row_order, orders)), [])


def _profiles_in_file_order(database: LinkedTables, table: str) -> Table:
    """Return each person's profile, in the order in which they first appear in the table."""
    profiles = LinkedView("profile", table).of_people(database)
    person = database.person[table]
    return profiles.rows.take(np.searchsorted(profiles.person, pd.unique(person[person != NO_ROW])))


def check_coverage(train: LinkedTables, reference: LinkedTables) -> tuple[list[Doubt], list[str]]:
    """Return doubts about the training rows that no attack can score, and what a pass must say of them."""
    structure = train.structure
    lookups = lookup_tables(train)
    doubts, caveats = [], []
    for table in (*structure.owned, *structure.shared):
        rows = len(train.tables[table])
        person, positions = references(train, table)
        unowned = rows - len(np.unique(positions[person != NO_ROW]))
        if table in lookups:
            caveats.append(f"People share the rows of '{table}', so it was audited only as columns of theirs.")
        elif unowned:
            message = f"{unowned:,} training rows of '{table}' belong to no person, and were not audited."
            caveats.append(message)
            if unowned > _TOLERATED_UNOWNED * rows:
                title = f"many rows of '{table}' were not audited"
                remedy = "Train the generator without them, as `raytab split` does, or choose another --root."
                doubts.append(Doubt(code="unowned_rows", title=title, message=f"{message} {remedy}"))
        if np.count_nonzero(references(reference, table)[0] != NO_ROW) < FEWEST_ROWS and table not in lookups:
            message = (
                f"The reference has under {FEWEST_ROWS} rows of '{table}', too few to attack it. Give more people."
            )
            doubts.append(Doubt(code="unaudited_table", title=f"the table '{table}' was not attacked", message=message))
    caveats += [f"The table '{table}' is linked to no person, and was not attacked." for table in structure.detached]
    return doubts, caveats


def _unaudited_file(name: str) -> Doubt:
    message = f"The release holds '{name}', which the metadata does not name. Add it there, or take it out."
    return Doubt(code="unaudited_table", title=f"'{name}' was not audited", message=message)


def _detached(table: str, root: str) -> Doubt:
    message = (
        f"Its rows neither hang from '{root}' nor supply columns to rows that do, so they were not attacked. Take it "
        f"out of the release and the metadata, choose another --root, or --ignore each '{table}.COLUMN'."
    )
    return Doubt(code="unaudited_table", title="a table was not audited", message=message)
