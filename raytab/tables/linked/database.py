"""`LinkedTables`, the form that a database takes once it is read."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from raytab.support.caching import cached_property
from raytab.tables.io.files import name_key
from raytab.tables.linked.structure import Link, Structure
from raytab.tables.table import Table

NO_ROW = -1  # the parent of a row whose foreign key is empty or names no row, and the person of a row that has none


@dataclass(frozen=True, eq=False, repr=False)
class LinkedTables:
    """Encoded tables, and the positions that stand for their keys. Its length is the number of people.

    Key columns stay in each table's schema as identifiers, so a table that has only keys has no features.
    """

    structure: Structure
    tables: Mapping[str, Table]
    parents: Mapping[Link, np.ndarray]  # for each child row, the position of its parent row, or NO_ROW
    # For each link that has orphans: a code for each orphan's foreign key, and NO_ROW for the other rows.
    orphans: Mapping[Link, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.tables[self.structure.root])

    def __repr__(self) -> str:
        return f"LinkedTables({', '.join(f'{name}: {len(table)} rows' for name, table in self.tables.items())})"

    @cached_property
    def person(self) -> dict[str, np.ndarray]:
        """For each owned table, the position of each row's person in the root table, or NO_ROW.

        A row whose links lead to two people, such as a transfer, belongs to the one that its first link leads to.
        """
        root, *others = self.structure.owned
        person = {root: np.arange(len(self))}
        for table in others:
            found = np.full(len(self.tables[table]), NO_ROW)
            for link in self.structure.links_from(table):
                if link.parent in person:
                    found = np.where(found == NO_ROW, follow(person[link.parent], self.parents[link]), found)
            person[table] = found
        return person

    def siblings(self, link: Link) -> np.ndarray:
        """Return a code for each child row's foreign key: its parent's position, or a higher one for an orphan."""
        orphans = self.orphans.get(link, NO_ROW)
        return np.where(orphans == NO_ROW, self.parents[link], len(self.tables[link.parent]) + orphans)

    @cached_property
    def apparent_person(self) -> dict[str, np.ndarray]:
        """Like `person`, but rows of nobody that their keys hold together get a code too, above those of people.

        Whoever reads a release can still tell that such rows are about one person.
        """
        found = dict(self.person)
        codes = len(self)
        for table in self.structure.owned[1:]:
            for link in (link for link in self.structure.links_from(table) if link.parent in found):
                siblings = self.siblings(link)
                above = np.full(max(len(found[link.parent]), siblings.max(initial=NO_ROW) + 1), NO_ROW)
                above[: len(found[link.parent])] = found[link.parent]
                nobodys = np.flatnonzero(above == NO_ROW)
                above[nobodys] = codes + np.arange(len(nobodys))
                codes += len(nobodys)
                found[table] = np.where(found[table] == NO_ROW, follow(above, siblings), found[table])
        return found

    def row_counts(self) -> np.ndarray:
        """Return how many rows each person has in all the owned tables together."""
        person = np.concatenate(list(self.person.values()))
        return np.bincount(person[person != NO_ROW], minlength=len(self))

    def child_counts(self, link: Link) -> np.ndarray:
        """Return how many children each parent row has under `link`."""
        parents = self.parents[link]
        return np.bincount(parents[parents != NO_ROW], minlength=len(self.tables[link.parent]))

    def rows_of(self, people: np.ndarray | slice, whole: Collection[str] = ()) -> dict[str, np.ndarray]:
        """Return, by table, the positions of the rows that `take` keeps. `whole` names shared tables to keep all of."""
        chosen = np.arange(len(self))[people]
        turn = _new_positions(chosen, len(self))
        rows = {}
        for table, person in self.person.items():
            turns = follow(turn, person)
            kept = np.flatnonzero(turns != NO_ROW)
            rows[table] = kept[np.argsort(turns[kept], kind="stable")]
        for table in reversed(self.structure.shared):
            used = [
                self.parents[link][rows[link.child]] for link in self.structure.links_to(table) if link.child in rows
            ]
            used += [np.arange(len(self.tables[table]))] if table in whole else []
            rows[table] = np.setdiff1d(np.concatenate(used), [NO_ROW])
        for table in self.structure.detached:
            kept = np.ones(len(self.tables[table]), dtype=bool)
            for link in self.structure.links_from(table):
                kept &= np.isin(self.parents[link], np.append(rows[link.parent], NO_ROW))
            rows[table] = np.flatnonzero(kept)
        return {table: rows[table] for table in self.structure.tables}

    def take(self, people: np.ndarray | slice) -> "LinkedTables":
        """Return the people that distinct positions, a mask or a slice select, in that order, with all their rows.

        A shared table keeps only the rows that these people refer to. A link to another person's row becomes NO_ROW.
        """
        return self.with_rows(self.rows_of(people))

    def with_rows(self, rows: Mapping[str, np.ndarray]) -> "LinkedTables":
        """Return the rows of each table that distinct positions select. A link to a row left out becomes NO_ROW."""
        moved = {table: _new_positions(rows[table], len(own)) for table, own in self.tables.items()}
        parents = {link: follow(moved[link.parent], own[rows[link.child]]) for link, own in self.parents.items()}
        tables = {table: own.take(rows[table]) for table, own in self.tables.items()}
        orphans = {link: own[rows[link.child]] for link, own in self.orphans.items()}
        return LinkedTables(self.structure, tables, parents, orphans)

    @staticmethod
    def concat(parts: Sequence["LinkedTables"]) -> "LinkedTables":
        """Return databases of one structure and schemas as one. Each keeps its own rows of the shared tables."""
        first = parts[0]
        parents, orphans = {}, {}
        for link in first.structure.links:
            sizes = [len(part.tables[link.parent]) for part in parts]
            parents[link] = _end_to_end([part.parents[link] for part in parts], sizes)
            if any(link in part.orphans for part in parts):
                codes = [part.orphans.get(link, np.full(len(part.parents[link]), NO_ROW)) for part in parts]
                orphans[link] = _end_to_end(codes, [own.max(initial=NO_ROW) + 1 for own in codes])
        tables = {table: Table.concat([part.tables[table] for part in parts]) for table in first.tables}
        return LinkedTables(first.structure, tables, parents, orphans)

    @cached_property
    def digest(self) -> str:
        """A SHA-256 digest of the structure, the tables and the links, which identifies the database."""
        content = hashlib.sha256(self.structure.model_dump_json().encode())
        for table in self.structure.tables:
            content.update(f"{len(self.tables[table])} {self.tables[table].digest}".encode())
        for link in self.structure.links:
            content.update(self.siblings(link).astype("<i8").tobytes())
        return content.hexdigest()

    def to_frames(self) -> dict[str, pd.DataFrame]:
        """Return each table in its original columns and types, with fresh keys.

        Identifiers count up from 1. A foreign key holds its parent's key, or is empty if the row has no parent.
        """
        frames: dict[str, pd.DataFrame] = {}
        for table in self.structure.tables:
            frame = frames[table] = self.tables[table].to_frame()
            # Where two foreign keys share a column, the first has the last word.
            for link in reversed(self.structure.links_from(table)):
                for theirs, ours in zip(link.parent_key, link.foreign_key, strict=True):
                    keys = frames[link.parent][column_named(frames[link.parent], theirs)]
                    if keys.dtype.kind == "i" and (self.parents[link] == NO_ROW).any():
                        keys = keys.astype("Int64")
                    frame[column_named(frame, ours)] = keys.reindex(self.parents[link]).reset_index(drop=True)
        return frames


def follow(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return the integer `values` at `positions`, with NO_ROW where a position is NO_ROW."""
    return np.append(values, NO_ROW)[positions]


def column_named(frame: pd.DataFrame, name: str) -> str:
    """Return a frame's own spelling of a column's name."""
    return {name_key(own): own for own in frame}[name_key(name)]


def _end_to_end(codes: Sequence[np.ndarray], sizes: Sequence[int]) -> np.ndarray:
    """Return several arrays of codes as one. Each is raised by the `sizes` of the earlier ones, but for NO_ROW."""
    each = zip(codes, np.cumsum([0, *sizes[:-1]]), strict=True)
    return np.concatenate([np.where(own == NO_ROW, NO_ROW, own + offset) for own, offset in each])


def _new_positions(kept: np.ndarray, count: int) -> np.ndarray:
    """Return where each of `count` rows stands among the `kept` ones, or NO_ROW."""
    positions = np.full(count, NO_ROW)
    positions[kept] = np.arange(len(kept))
    return positions
