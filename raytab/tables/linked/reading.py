"""Reading several of a user's databases, table by table, under one schema for each table."""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from raytab.support.errors import InputError
from raytab.tables.io.digests import InputTable
from raytab.tables.io.files import name_key
from raytab.tables.io.loading import is_real
from raytab.tables.io.reconcile import Reconciled, read_tables
from raytab.tables.linked.columns import check_options, named_columns, options_for
from raytab.tables.linked.database import LinkedTables
from raytab.tables.linked.folders import LinkedSource
from raytab.tables.linked.keys import Keys
from raytab.tables.linked.loading import LoadedDatabase, load_database
from raytab.tables.linked.metadata import read_metadata
from raytab.tables.options import TableOptions
from raytab.tables.table import Column, Schema, Table

# `read_tables` refuses a table with no features, such as one that only links two others. So each gets this one.
_FILLER = Column(name="\ue000", kind="integer")


@dataclass(frozen=True)
class ReconciledLinked:
    """Databases of one structure, with one schema for each table."""

    databases: dict[str, LinkedTables]  # by role
    by_table: dict[str, Reconciled]  # what `read_tables` found in each table. It omits a role that has no rows there.
    options: dict[str, TableOptions]  # with which each table was read
    keys: dict[str, Keys]  # by role
    unread: dict[str, list[str]]  # by role, the files or tables that the metadata does not name
    inputs: tuple[InputTable, ...] = ()  # each database's files, if digests were asked for

    @property
    def releases(self) -> list[str]:
        """The roles of the synthetic databases."""
        return [role for role in self.databases if not is_real(role)]


def read_linked(
    sources: Mapping[str, LinkedSource],
    options: TableOptions,
    base: Mapping[str, Schema] | None = None,
    digests: bool = False,
) -> ReconciledLinked:
    """Read databases by role, as `read_tables` reads single tables. `options.metadata` describes them all.

    Each source is a folder with a file for each table, or a mapping from tables' names to DataFrames or paths.
    `base` has a saved model's schema for each table. `InputError` names a missing table, a repeated primary key, or
    an orphan key in a real database.
    """
    if options.metadata is None:
        raise InputError("linked tables need SDV's metadata. Pass --metadata FILE (`data.metadata` in a job file).")
    metadata = read_metadata(options.metadata, options.root)
    structure = metadata.structure
    loaded = {role: load_database(source, role, metadata, options, digests) for role, source in sources.items()}
    first = next(iter(loaded.values()))
    columns = {
        table: list(dict.fromkeys(name for database in loaded.values() for name in database.frames[table]))
        for table in structure.tables
    }
    check_options(options, columns)

    own_options = {}
    by_table = {}
    for table in structure.tables:
        if first.frames[table].empty:
            raise InputError(f"{first.sources[table]} has no rows. Remove the table '{table}' from the metadata.")
        own_options[table] = options_for(table, list(first.frames[table]), columns[table], metadata, options)
        read = _read_table(table, loaded, own_options[table], base[table] if base else None)
        by_table[table] = read if base else _with_integers(read, named_columns(options.types, table, columns[table]))

    databases = {}
    for role, database in loaded.items():
        tables = {table: _rows_in(read, role) for table, read in by_table.items()}
        databases[role] = LinkedTables(structure, tables, database.keys.parents, database.keys.orphan_codes)
    return ReconciledLinked(
        databases,
        by_table,
        own_options,
        keys={role: database.keys for role, database in loaded.items()},
        unread={role: database.unread for role, database in loaded.items()},
        inputs=tuple(database.input for database in loaded.values()) if digests else (),
    )


def _read_table(
    table: str, loaded: Mapping[str, LoadedDatabase], options: TableOptions, base: Schema | None
) -> Reconciled:
    """Read one table of every database. Its frames are taken out of `loaded`, so that their text can be freed."""
    frames = {role: database.frames.pop(table) for role, database in loaded.items()}
    frames = {role: _with_filler(frame) for role, frame in frames.items() if len(frame)}
    present = {name_key(name) for frame in frames.values() for name in frame}
    ignored = tuple(name for name in options.ignore if name_key(name) in present)
    options = options.model_copy(update={"ignore": ignored, "types": options.types | {_FILLER.name: _FILLER.kind}})
    names = {role: loaded[role].sources[table] for role in frames}
    read = read_tables(frames, options, base and Schema(columns=(*base.columns, _FILLER)), names=names)

    schema = Schema(columns=next(iter(read.tables.values())).schema.columns[:-1])
    return replace(read, tables={role: Table(schema, rows.values[:, :-1]) for role, rows in read.tables.items()})


def _with_integers(read: Reconciled, typed: Collection[str]) -> Reconciled:
    """Call the columns of whole numbers integers, unless the user has `typed` them. SDV has one type for both."""
    schema = next(iter(read.tables.values())).schema
    real = np.concatenate([rows.values for role, rows in read.tables.items() if is_real(role)])
    is_whole = (np.nan_to_num(real) % 1 == 0).all(axis=0)
    whole = set(itertools.compress(schema.names, is_whole)) - set(typed)
    columns = (
        column.model_copy(update={"kind": "integer"}) if column.kind == "number" and column.name in whole else column
        for column in schema.columns
    )
    schema = Schema(columns=tuple(columns))
    return replace(read, tables={role: Table(schema, rows.values) for role, rows in read.tables.items()})


def _with_filler(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with the filler last. A column of row names loses the name that reading gave it."""
    return frame.rename(columns={frame.attrs.get("row_names"): ""}).assign(**{_FILLER.name: 0})


def _rows_in(read: Reconciled, role: str) -> Table:
    return read.tables[role] if role in read.tables else next(iter(read.tables.values())).take(slice(0))
