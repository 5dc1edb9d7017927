"""Parting a real database by person. No cell is interpreted but the keys, and rows keep their order."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from raytab.attacks.linked.attacks import variant_count
from raytab.support.errors import InputError
from raytab.tables import Column, Schema, Table, TableOptions
from raytab.tables.linked import NO_ROW, LinkedTables, read_linked, read_metadata
from raytab.tables.linked.columns import check_options
from raytab.tables.linked.database import column_named
from raytab.tables.linked.loading import load_database
from raytab.tables.linked.views import references

_WIDELY_SHARED = 10  # people for each row, on average


@dataclass(frozen=True)
class RealDatabase:
    """A database as it was read, and its links."""

    frames: dict[str, pd.DataFrame]
    links: LinkedTables  # each table has one blank column

    @classmethod
    def read(cls, source: Any, options: TableOptions) -> "RealDatabase":
        """Read a folder or a dict of tables, which `options.metadata` describes."""
        metadata = read_metadata(options.metadata or {}, options.root)
        loaded = load_database(source, "real", metadata, options)
        check_options(options, {table: list(frame) for table, frame in loaded.frames.items()})
        schema = Schema(columns=(Column(name="blank", kind="number"),))
        tables = {table: Table(schema, np.zeros((len(frame), 1))) for table, frame in loaded.frames.items()}
        return cls(loaded.frames, LinkedTables(metadata.structure, tables, loaded.keys.parents))

    @property
    def attack_variants(self) -> int:
        """The most scores that the linked attacks could give each person in an audit."""
        return variant_count(self.links)

    def parts(self, people: Mapping[str, np.ndarray]) -> tuple[dict[str, dict[str, pd.DataFrame]], list[str]]:
        """Return the tables of each set of people, and warnings about the rows that could not simply be shared out.

        Every part gets all of a table that many people share, such as districts. Of another shared table it gets only
        the rows that it refers to, or the generator would learn from the holdout's clients.
        """
        whole = [table for table in self.links.structure.shared if self._is_widely_shared(table)]
        rows = {role: self.links.rows_of(own, whole) for role, own in people.items()}
        rows = {role: {table: np.sort(kept) for table, kept in own.items()} for role, own in rows.items()}
        warnings = []
        for table, frame in self.frames.items():
            parts = np.bincount(np.concatenate([own[table] for own in rows.values()]), minlength=len(frame))
            if unowned := np.count_nonzero(parts == 0):
                warnings.append(f"{unowned:,} rows of '{table}' belong to no person, and are in no part.")
            if table not in whole and (repeated := np.count_nonzero(parts > 1)):
                warnings.append(f"{repeated:,} rows of '{table}' serve people of several parts, and are in each.")
        return {role: self._frames_of(own, role, warnings) for role, own in rows.items()}, warnings

    def _is_widely_shared(self, table: str) -> bool:
        referred = references(self.links, table)[1]
        return len(referred) >= _WIDELY_SHARED * len(np.unique(referred))

    def _frames_of(self, rows: Mapping[str, np.ndarray], role: str, warnings: list[str]) -> dict[str, pd.DataFrame]:
        """Return these rows. A key to a row of another part is emptied, since it would be an orphan."""
        frames = {table: frame.iloc[rows[table]].reset_index(drop=True) for table, frame in self.frames.items()}
        for link, parents in self.links.with_rows(rows).parents.items():
            broken = (parents == NO_ROW) & (self.links.parents[link][rows[link.child]] != NO_ROW)
            if broken.any():
                frame = frames[link.child]
                name = column_named(frame, link.foreign_key[-1])
                frame[name] = (
                    frame[name].mask(broken, "")
                    if frame[name].dtype == "str"
                    else frame[name].convert_dtypes().mask(broken)
                )
                warnings.append(
                    f"In the {role} part, {broken.sum():,} keys of {link.name} named a person of another part, and "
                    f"were emptied. Check that '{self.links.structure.root}' is the right --root."
                )
        return frames

    def audit_warnings(self, options: TableOptions) -> list[str]:
        """Warn of whatever an audit would refuse."""
        try:
            read_linked({"train": self.frames}, options)
        except InputError as error:
            return [f"An audit of these parts will need more options: {error}"]
        return []
