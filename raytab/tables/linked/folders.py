"""A database as a folder with a file for each table, or as a mapping from tables' names to their rows."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from raytab.support.errors import InputError
from raytab.support.folders import Folder, is_uri
from raytab.tables.io.digests import printable
from raytab.tables.io.files import Source, name_key
from raytab.tables.io.finding import find_files
from raytab.tables.io.writing import table_writer

LinkedSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Source]


def table_sources(source: LinkedSource, tables: Sequence[str], role: str) -> tuple[dict[str, Source], list[str]]:
    """Return where each of `tables` is to be read from, and the names of whatever else `source` holds.

    In a folder, a table is the file or Parquet folder that has its name, in any letter case and with any suffixes.
    """
    if isinstance(source, Mapping):
        where = f"the {role} database"
        entries = {str(name): rows for name, rows in source.items()}
    elif isinstance(source, str | os.PathLike):
        where = f"{printable(source)} ({role})"
        entries = dict(_entries(os.fspath(source), where))
    else:
        raise InputError(
            f"{role} is of the type {type(source).__name__}. With metadata, give a folder, or a dict that has a "
            "DataFrame for each table."
        )
    found: dict[str, list[str]] = {name_key(table): [] for table in tables}
    others: list[str] = []
    for entry in entries:
        stems = [key for key in found if f"{name_key(entry)}.".startswith(f"{key}.")]
        (found[max(stems, key=len)] if stems else others).append(entry)
    sources = {}
    for table, names in zip(tables, found.values(), strict=True):
        if not names:
            wanted = "it" if isinstance(source, Mapping) else f"a file such as {table}.csv"
            raise InputError(f"{where} lacks the table '{table}'. Add {wanted}, or remove the table from the metadata.")
        if len(names) > 1:
            raise InputError(f"{where} has the table '{table}' more than once: {', '.join(names)}. Keep one.")
        sources[table] = entries[names[0]]
    return sources, others


def _entries(folder: str, where: str) -> dict[str, str]:
    """Return the location of each file and folder in `folder`, by name, but for hidden ones and lock files."""
    found = find_files(folder)
    if len(found.matches) != 1 or not found.is_folder(found.matches[0]):
        problem = "it is not a folder" if found.matches else "no such folder"
        raise InputError(f"{where}: {problem}. With metadata, give a folder that has a file for each table.")
    top = found.matches[0]
    if is_uri(folder):
        names = {path.removeprefix(top).strip("/").split("/")[0] for path in found.files_under(top)}
        located = {name: (Folder.at(folder) / name).location for name in sorted(names)}
    else:
        try:
            located = {path.name: str(path) for path in sorted(Path(top).iterdir())}
        except OSError as error:
            raise InputError(f"cannot read {where}: {error.strerror}") from None
    return {name: location for name, location in located.items() if not name.startswith((".", "~$"))}


def file_name(table: str, suffix: str) -> str:
    """Return the name of a table's file, or raise `InputError` if the table's name would lead out of its folder."""
    if table.startswith(".") or set(table) & set("/\\\0"):
        raise InputError(f"the table '{table}' cannot be a file's name. Rename it in the metadata.")
    return f"{table}{suffix}"


def database_writer(
    folder: Path, tables: Sequence[str], suffix: str = ".csv"
) -> Callable[[Mapping[str, pd.DataFrame]], None]:
    """Return a function that writes frames, such as those of `LinkedTables.to_frames`, to a file each in `folder`.

    A bad path raises `InputError` now, before the work of making the rows is done.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Linked tables are written to a folder.")
    writers = {table: table_writer(folder / file_name(table, suffix)) for table in tables}

    def write(frames: Mapping[str, pd.DataFrame]) -> None:
        for table, writer in writers.items():
            writer(frames[table])

    return write
