"""The options with which each table of a database is read, from the metadata and from the user's own."""

from collections.abc import Collection, Mapping
from typing import TypeVar

from raytab.support.errors import InputError
from raytab.support.settings import unknown
from raytab.tables.io.files import name_key
from raytab.tables.linked.metadata import Metadata
from raytab.tables.options import TableOptions
from raytab.tables.table import Kind

T = TypeVar("T")
# The kinds of all other columns, such as dates and SDV's `email` or `city`, are inferred from their values.
_KINDS: dict[str, Kind] = {"numerical": "number", "categorical": "category", "boolean": "boolean", "id": "id"}
_ROLES = ("train", "holdout", "reference", "synthetic")


def check_options(options: TableOptions, columns: Mapping[str, Collection[str]]) -> None:
    """Raise `InputError` for an option that linked tables cannot use. `columns` has each table's column names."""
    if options.group:
        raise InputError("--group is for a single table. In linked tables, a person is a row of the --root table.")
    if options.preset:
        raise InputError("--preset is for a single table. In linked tables, the metadata gives the columns' types.")
    qualified = [f"{table}.{name}" for table, names in columns.items() for name in names]
    known = {name_key(name) for names in (qualified, *columns.values()) for name in names}
    dated = [name for role in _ROLES for name in options.for_table(role).date_formats]
    for name in (*options.ignore, *options.types, *options.forms, *dated):
        if name_key(name) not in known:
            raise InputError(unknown("column", name, qualified))


def named_columns(given: Mapping[str, T], table: str, columns: Collection[str]) -> dict[str, T]:
    """Return the value for each of a table's `columns` that `given` names, as `table.column` or else as `column`."""
    by_key = {name_key(name): value for name, value in given.items()}
    spellings = ((column, name_key(name)) for column in columns for name in (column, f"{table}.{column}"))
    return {column: by_key[key] for column, key in spellings if key in by_key}


def options_for(
    table: str, first: Collection[str], anywhere: Collection[str], metadata: Metadata, options: TableOptions
) -> TableOptions:
    """Return the options for one table. `first` has its columns in the first database, and `anywhere` those in any.

    The user names a column as `table.column`, or as `column` for every table that has it. That overrides the
    metadata, except that keys are always identifiers.
    """

    def own(given: Mapping[str, T], columns: Collection[str]) -> dict[str, T]:
        return named_columns(given, table, columns)

    declared = own(metadata.columns[table], first)
    keys = own(dict.fromkeys(metadata.identifying_columns(table), "id"), first)
    kinds = {name: _KINDS[column.sdtype] for name, column in declared.items() if column.sdtype in _KINDS}
    formats = {name: column.datetime_format for name, column in declared.items() if column.datetime_format}
    given_formats = own(options.date_formats, anywhere)
    kinds = {name: kind for name, kind in kinds.items() if name not in given_formats}
    by_role = {}
    for role in _ROLES:
        file_options = getattr(options, role)
        if role_formats := own(file_options.date_formats, anywhere):
            role_formats = formats | given_formats | role_formats
        by_role[role] = file_options.model_copy(update={"date_formats": role_formats})
    changes = {
        "metadata": None,
        "root": None,
        "types": kinds | own(options.types, first) | keys,
        "date_formats": formats | given_formats,
        "forms": own(options.forms, first),
        "ignore": tuple(name for name in own(dict.fromkeys(options.ignore), anywhere) if name not in keys),
    }
    return options.model_copy(update=changes | by_role)
