"""Loading one database's tables as frames, with their keys checked and matched, but no other cell interpreted."""

import os
from dataclasses import dataclass

import pandas as pd

from raytab.support.errors import InputError
from raytab.support.settings import unknown
from raytab.tables.io.digests import FileDigest, InputTable, digest_files, printable
from raytab.tables.io.files import NoRowsError, name_key, read_frame, read_with_digests
from raytab.tables.io.loading import is_real
from raytab.tables.linked.folders import LinkedSource, table_sources
from raytab.tables.linked.keys import Keys, resolve_keys
from raytab.tables.linked.metadata import Metadata
from raytab.tables.options import TableOptions


@dataclass(frozen=True)
class LoadedDatabase:
    """One database as it was read."""

    frames: dict[str, pd.DataFrame]  # by table
    sources: dict[str, str]  # how messages name each table
    keys: Keys
    unread: list[str]  # the files or tables that the metadata does not name
    input: InputTable  # all its files together; their digests are left out unless they were asked for


def load_database(
    source: LinkedSource, role: str, metadata: Metadata, options: TableOptions, digests: bool = False
) -> LoadedDatabase:
    """Read each table that the metadata names. Raise `InputError` if one is missing or its keys cannot be used."""
    structure = metadata.structure
    located, unread = table_sources(source, structure.tables, role)
    frames = {}
    names = {}
    files: list[FileDigest] = []
    for table, rows in located.items():
        path = os.fspath(rows) if isinstance(rows, str | os.PathLike) else None
        name = names[table] = f"{printable(path)} ({role})" if path else f"the {role} table '{table}'"
        own: list[FileDigest] = []
        try:
            if digests:
                frames[table], own = read_with_digests(rows, name, options.for_table(role))
            else:
                frames[table] = read_frame(rows, name, options.for_table(role))
        except NoRowsError as error:  # a few people may well have no loan between them
            if table == structure.root:
                raise
            frames[table] = pd.DataFrame(columns=error.columns, dtype="str")
            own = digest_files(path) if digests and path else []
        files += [file.model_copy(update={"table": table}) for file in own]
        present = set(map(name_key, frames[table]))
        for key in metadata.key_columns(table):
            if name_key(key) not in present:
                raise InputError(f"{name} lacks a key that the metadata names: {unknown('column', key, frames[table])}")
    if {file.table for file in files} != set(frames):  # a part of a database must not be verified as all of it
        files = []
    folder = printable(source) if isinstance(source, str | os.PathLike) else None
    described = InputTable(role=role, name=folder, rows=sum(map(len, frames.values())), files=tuple(files))
    return LoadedDatabase(frames, names, resolve_keys(structure, frames, names, is_real(role)), unread, described)
