"""The names of a database's columns, which results give as `table.column`."""

from collections.abc import Iterable, Iterator

from raytab.support.errors import InputError
from raytab.support.settings import unknown
from raytab.tables.io.files import name_key
from raytab.tables.linked.database import LinkedTables
from raytab.tables.linked.summaries import People
from raytab.tables.table import Schema


def qualified(given: Iterable[str], database: LinkedTables, setting: str) -> Iterator[str]:
    """Yield the full name of each feature that a user names, or raise `InputError` under the name of the `setting`.

    The table may be left out if only one has the column. An entry may list several, with commas between them.
    """
    columns = [(f"{table}.{name}", name) for table, rows in database.tables.items() for name in rows.schema.names]
    full = {name_key(name): name for name in (*dict(columns), *People.of(database.take(slice(0))).schema.names)}
    bare = {name_key(name) for _, name in columns}
    for entry in given:
        for part in [entry] if name_key(entry) in full.keys() | bare else entry.split(","):
            key = name_key(part)
            found = [full[key]] if key in full else [name for name, own in columns if name_key(own) == key]
            if len(found) > 1:
                raise InputError(f"{setting}: several tables have a column '{part}'. Write {' or '.join(found)}.")
            if not found:
                raise InputError(
                    f"{setting}: {unknown('column', part.strip(), full.values())} A key, an ID, or a column that is "
                    "ignored or that the release lacks, cannot be used."
                )
            yield found[0]


def in_summary(name: str | None, database: LinkedTables) -> str | None:
    """Return the column of a person's summary that stands for the one named. By default it is the root's last."""
    root = database.structure.root
    if name is None:
        return next((f"{root}.{last}" for last in reversed(database.tables[root].schema.names)), None)
    full = next(qualified([name], database, "target_column"))
    summarised = People.of(database.take(slice(0))).schema.names
    return next((own for own in summarised if own in (f"{full} (mean)", f"{full} (commonest)")), full)


def all_columns(database: LinkedTables) -> Schema:
    """Return the columns of all the tables, with their keys, each named `table.column`."""
    columns = ((table, column) for table, rows in database.tables.items() for column in rows.schema.columns)
    return Schema(columns=tuple(own.model_copy(update={"name": f"{table}.{own.name}"}) for table, own in columns))


def table_of(column: str, tables: Iterable[str]) -> str:
    """Return the table of a column that is named `table.column`, or `table (rows)` in a summary."""
    return max((table for table in tables if column.startswith((f"{table}.", f"{table} ("))), key=len)
