"""Flat tables without keys, through which a database is attacked.

A row is joined only to its ancestors, of which it has one a link. So no view has more rows than its own table has,
and no two child tables are ever multiplied.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from raytab.tables.linked.database import NO_ROW, LinkedTables, follow
from raytab.tables.linked.structure import Link
from raytab.tables.linked.summaries import Feature, People, as_table, features_of, profile, with_missing_label
from raytab.tables.table import Table

ViewKind = Literal["table", "joined", "profile", "choices", "family", "summary"]
_PERSONAL_SHARE = 0.8  # distinct rows for each reference, in a shared table that is about single people


@dataclass(frozen=True)
class ViewRows:
    """One database's rows in one view."""

    rows: Table
    person: np.ndarray  # of each row, or NO_ROW
    origins: tuple[str, ...]  # for each column, the user's column that it comes from

    def take(self, rows: np.ndarray | slice) -> "ViewRows":
        """Return the rows that an array of positions, a mask or a slice selects."""
        return replace(self, rows=self.rows.take(rows), person=self.person[rows])

    def sampled(self, most: int, rng: np.random.Generator) -> "ViewRows":
        """Return up to `most` rows in random order. Everyone keeps equally many, or all theirs, and at least one."""
        shuffled = self.take(rng.permutation(len(self.person)))
        if len(self.person) <= most:
            return shuffled
        order = np.argsort(shuffled.person, kind="stable")
        turn = np.empty_like(order)  # how many earlier rows the same person has
        turn[order] = np.arange(len(order)) - np.searchsorted(shuffled.person[order], shuffled.person[order])
        each = int(np.count_nonzero(np.cumsum(np.bincount(turn)) <= most))
        return shuffled.take(turn < max(each, 1))


@dataclass(frozen=True)
class LinkedView:
    """A way to see a database as one table. Databases that were read together give it the same schema."""

    kind: ViewKind
    table: str
    without: tuple[str, ...] = ()  # the shared tables that a join leaves out

    @property
    def name(self) -> str:
        """The view in words."""
        return {
            "table": f"the rows of '{self.table}'",
            "joined": f"'{self.table}' joined to its parents",
            "profile": f"each person's rows of '{self.table}' together",
            "choices": f"the shared rows that each person's rows of '{self.table}' refer to",
            "family": f"the rows of '{self.table}' that have one parent, together",
            "summary": "the summary of each person",
        }[self.kind]

    def of_release(self, database: LinkedTables) -> Table:
        """Return all of a release's rows in this view, whether or not they have a person."""
        if self.kind == "table":
            rows = database.tables[self.table]
            return as_table(list(features_of(rows, self.table)), len(rows))
        if self.kind in ("profile", "choices"):
            return self._profiles(database, database.apparent_person[self.table]).rows
        return self._every_row(database).rows

    def of_people(self, database: LinkedTables) -> ViewRows:
        """Return the rows that have a person. A row of a shared table stands once for each person who refers to it."""
        every = self._every_row(database)
        return every.take(every.person != NO_ROW)

    def _every_row(self, database: LinkedTables) -> ViewRows:
        if self.kind == "summary":
            people = People.of(database)
            return ViewRows(people.take(slice(None)), np.arange(len(people)), tuple(people.schema.names))
        if self.kind in ("profile", "choices"):
            return self._profiles(database, database.person[self.table])
        if self.kind == "family":
            link = _owning_link(database, self.table)
            families = self._profiles(database, database.siblings(link))
            parents = np.where(families.person < len(database.tables[link.parent]), families.person, NO_ROW)
            return replace(families, person=follow(database.person[link.parent], parents))
        person, rows = references(database, self.table)
        features = list(features_of(database.tables[self.table].take(rows), self.table))
        if self.kind == "joined":
            features += ancestors_features(database, self.table, self.without)
        return _view_rows(features, person)

    def profile_features(self, database: LinkedTables, group: np.ndarray, groups: int) -> list[Feature]:
        """Return the `profile` of each of so many groups of the table's rows. `group` has each row's, or NO_ROW."""
        own = [] if self.kind == "choices" else list(features_of(database.tables[self.table], self.table))
        chosen = [] if self.kind == "profile" else ancestors_features(database, self.table, database.structure.owned)
        return profile(self.table, [*own, *chosen], group, groups)

    def _profiles(self, database: LinkedTables, group: np.ndarray) -> ViewRows:
        groups = group.max(initial=NO_ROW) + 1
        features = self.profile_features(database, group, groups)
        return _view_rows(features, np.arange(groups)).take(features[0].values > 0)


def _owning_link(database: LinkedTables, table: str) -> Link:
    """Return the first link from an owned table toward the root."""
    return next(link for link in database.structure.links_from(table) if link.parent in database.structure.owned)


def _view_rows(features: Sequence[Feature], person: np.ndarray) -> ViewRows:
    return ViewRows(as_table(features, len(person)), person, tuple(feature.origin for feature in features))


def views_of(database: LinkedTables) -> list[LinkedView]:
    """Return the views that have columns of their own: each table, each join, each profile, and the summary."""
    structure = database.structure
    filled = [table for table in (*structure.owned, *structure.shared) if database.tables[table].schema.features]
    views = [LinkedView("table", table) for table in filled]
    views += [LinkedView("joined", table) for table in structure.owned if joins_tables(database, table)]
    views += [LinkedView("profile", table) for table in structure.owned[1:] if table in filled]
    views += [LinkedView("choices", table) for table in structure.owned[1:] if _has_choices(database, table)]
    return [*views, LinkedView("summary", structure.root)]


def copy_views(database: LinkedTables) -> list[LinkedView]:
    """Return the views that are checked for copies: those that are attacked, and the families of the deeper tables.

    The drugs of one visit can be unique as a set, and no person's profile shows it once the visit is another's.
    """
    structure = database.structure
    deeper = [table for table in structure.owned[1:] if _owning_link(database, table).parent != structure.root]
    filled = [table for table in deeper if database.tables[table].schema.features or _has_choices(database, table)]
    return [*views_of(database), *(LinkedView("family", table) for table in filled)]


def _has_choices(database: LinkedTables, table: str) -> bool:
    """Say whether a table's rows get columns from shared tables, as an order does from its product."""
    shared = ancestors(database, table, database.structure.owned)
    return any(database.tables[link.parent].schema.features for _, link, _ in shared)


def joins_tables(database: LinkedTables, table: str, without: Collection[str] = ()) -> bool:
    """Say whether joining a table to its ancestors brings the columns of two or more tables together."""
    joined = [table, *(link.parent for _, link, _ in ancestors(database, table, without))]
    return sum(bool(database.tables[name].schema.features) for name in joined) > 1


def lookup_tables(database: LinkedTables) -> tuple[str, ...]:
    """Return the shared tables whose rows many people refer to, such as districts.

    The others, such as the clients of a bank whose root is the account, are as personal as any owned table.
    """
    referred = {table: references(database, table)[1] for table in database.structure.shared}
    return tuple(table for table, rows in referred.items() if len(np.unique(rows)) < _PERSONAL_SHARE * len(rows))


def references(database: LinkedTables, table: str) -> tuple[np.ndarray, np.ndarray]:
    """Return people, and beside each the position of a row of `table` that is theirs or that they refer to."""
    structure = database.structure
    pairs = {name: np.array([person, np.arange(len(person))]) for name, person in database.person.items()}
    for shared in [] if table in pairs else reversed(structure.shared):
        links = [link for link in structure.links_to(shared) if link.child in pairs]
        found = np.hstack([(pairs[link.child][0], database.parents[link][pairs[link.child][1]]) for link in links])
        pairs[shared] = np.unique(found[:, (found != NO_ROW).all(axis=0)], axis=1)
    return pairs[table][0], pairs[table][1]


def ancestors(
    database: LinkedTables, table: str, without: Collection[str] = ()
) -> Iterator[tuple[str, Link, np.ndarray]]:
    """Yield each ancestor of a table, nearest first: its name in a join, the link to it, and each row's row in it.

    An owned table is joined once. A shared table is joined once for each link, since a client and their account
    may be in different districts; after the first time it is named by that link.
    """
    structure = database.structure
    owned = structure.owned
    reached = {table: np.arange(len(database.tables[table]))}
    queue = [table]
    for child in queue:
        for link in structure.links_from(child):
            rows = follow(database.parents[link], reached[child])
            if link.parent in without:
                continue
            if link.parent not in reached:
                reached[link.parent] = rows
                queue.append(link.parent)
                yield link.parent, link, rows
            elif link.parent not in owned:
                yield f"{link.parent} (by {link.child}.{'+'.join(link.foreign_key)})", link, rows


def ancestors_features(database: LinkedTables, table: str, without: Collection[str] = ()) -> Iterator[Feature]:
    """Yield the columns that a table's rows get from their ancestors. A row that lacks one gets missing values."""
    for name, link, rows in ancestors(database, table, without):
        for feature in features_of(database.tables[link.parent], name):
            column = with_missing_label(feature.column) if feature.column.categorical else feature.column
            missing = column.labels.index("") if column.categorical else np.nan
            yield Feature(column, np.append(feature.values, missing)[rows], f"{link.parent}{column.name[len(name) :]}")
