"""Reading SDV's metadata, which names a database's tables, keys and column types."""

import graphlib
import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeAlias

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from raytab.support.errors import InputError
from raytab.support.settings import unknown
from raytab.tables.io.files import name_key
from raytab.tables.linked.structure import Link, Structure

MetadataSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
MAX_TABLES = 100
_MAX_FILE_BYTES = 2**24
Key = Annotated[tuple[str, ...], BeforeValidator(lambda key: [key] if isinstance(key, str) else key or [])]


class SdvColumn(BaseModel):
    """What the metadata says of one column. These models pass over the keys that raytab has no use for."""

    sdtype: str = "unknown"
    datetime_format: str | None = None


class _SdvTable(BaseModel):
    columns: dict[str, SdvColumn] = Field(default_factory=dict)
    primary_key: Key = ()


class _SdvRelationship(BaseModel):
    parent_table_name: str
    child_table_name: str
    parent_primary_key: Key = ()
    child_foreign_key: Key


class _SdvMetadata(BaseModel):
    tables: dict[str, _SdvTable] = Field(max_length=MAX_TABLES)
    relationships: list[_SdvRelationship] = Field(default_factory=list)


@dataclass(frozen=True)
class Metadata:
    """A database's structure, and the declared types of its columns."""

    structure: Structure
    columns: dict[str, dict[str, SdvColumn]]  # by table and column

    def key_columns(self, table: str) -> list[str]:
        """Return the columns of a table's primary key, of its foreign keys, and of the keys that others refer to."""
        structure = self.structure
        keys = [structure.primary_keys[table]]
        keys += [link.foreign_key for link in structure.links_from(table)]
        keys += [link.parent_key for link in structure.links_to(table)]
        return list(dict.fromkeys(name for key in keys for name in key))

    def identifying_columns(self, table: str) -> list[str]:
        """Return the key columns that hold no data. A date that is part of a composite primary key is data too."""
        primary = self.structure.primary_keys[table]
        foreign = {name for link in self.structure.links_from(table) for name in link.foreign_key}
        declared = self.columns[table]
        # Beside a foreign key, a column that the metadata does not list is likely data, such as a diagnosis.
        unlisted = SdvColumn(sdtype="id" if foreign.isdisjoint(primary) else "unknown")
        data = {name for name in primary if declared.get(name, unlisted).sdtype != "id"} - foreign
        return [name for name in self.key_columns(table) if len(primary) == 1 or name not in data]


def metadata_content(source: MetadataSource) -> dict[str, Any]:
    """Return the JSON of SDV metadata, given its path, its content or SDV's own `Metadata` object."""
    if isinstance(source, Mapping):
        return dict(source)
    if hasattr(source, "to_dict"):
        return dict(source.to_dict())
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"metadata is of the type {type(source).__name__}. Give the path of SDV's JSON, or a dict.")
    try:
        with Path(source).expanduser().open("rb") as file:
            raw = file.read(_MAX_FILE_BYTES + 1)
        if len(raw) > _MAX_FILE_BYTES:
            raise ValueError("it is over the limit of 16 MiB for metadata")
        content = json.loads(raw)
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"cannot read the metadata {source}: {error}") from None
    if not isinstance(content, dict):
        raise InputError(f"{source} must hold SDV's metadata, with `tables` and `relationships`")
    return content


def linked_settings(metadata: MetadataSource | None, root: str | None) -> dict[str, Any]:
    """Return the dotted job keys that a Python function's `metadata` and `root` arguments set."""
    settings: dict[str, Any] = {} if root is None else {"data.root": root}
    if isinstance(metadata, str | os.PathLike):
        return settings | {"data.metadata": os.fspath(metadata)}
    return settings if metadata is None else settings | {"data.metadata": metadata_content(metadata)}


def read_metadata(source: MetadataSource, root: str | None = None) -> Metadata:
    """Read SDV's multi-table metadata, or raise `InputError` that names what is wrong with it.

    `root` is the table that has a row for each person. By default it is the only table that has no parent.
    """
    where = str(source) if isinstance(source, str | os.PathLike) else "the metadata"
    content = metadata_content(source)
    if "tables" not in content and "columns" in content:
        raise InputError(f"{where} describes a single table. Give that table's file, without --metadata.")
    try:
        sdv = _SdvMetadata.model_validate(content)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
        raise InputError(f"{where} is not SDV's metadata for several tables. {'; '.join(problems)}") from None
    if len(set(map(name_key, sdv.tables))) < len(sdv.tables):
        raise InputError(f"{where} has two tables whose names differ only in letter case or spacing")
    links = tuple(dict.fromkeys(_link(relationship, sdv.tables, where) for relationship in sdv.relationships))
    if not links:
        raise InputError(f"{where} has no relationships. Add them, or give each table alone, without --metadata.")
    order = _parents_first(list(sdv.tables), links, where)
    structure = Structure(
        tables=order,
        primary_keys={name: sdv.tables[name].primary_key for name in order},
        links=links,
        root=_table_named(root, sdv.tables, "root") if root else _only_root(links),
    )
    return Metadata(structure, {name: sdv.tables[name].columns for name in order})


def _table_named(name: str, tables: Mapping[str, _SdvTable], where: str) -> str:
    names = {name_key(table): table for table in tables}
    if name_key(name) not in names:
        raise InputError(f"{where}: " + unknown("table", name, tables))
    return names[name_key(name)]


def _link(relationship: _SdvRelationship, tables: Mapping[str, _SdvTable], where: str) -> Link:
    parent = _table_named(relationship.parent_table_name, tables, f"{where}, relationships")
    child = _table_named(relationship.child_table_name, tables, f"{where}, relationships")
    parent_key = relationship.parent_primary_key or tables[parent].primary_key
    foreign_key = relationship.child_foreign_key
    if not foreign_key or len(parent_key) != len(foreign_key):
        raise InputError(
            f"{where}: the foreign key of '{child}' has {len(foreign_key)} columns, and the key of '{parent}' that it "
            f"refers to has {len(parent_key)}"
        )
    return Link(parent=parent, child=child, parent_key=parent_key, foreign_key=foreign_key)


def _parents_first(tables: list[str], links: tuple[Link, ...], where: str) -> tuple[str, ...]:
    parents = {table: [link.parent for link in links if link.child == table] for table in tables}
    try:
        return tuple(graphlib.TopologicalSorter(parents).static_order())
    except graphlib.CycleError as error:
        cycle = " → ".join(f"'{table}'" for table in reversed(error.args[1]))
        raise InputError(
            f"{where} has a cycle of foreign keys: {cycle}. Remove one of those relationships. Its column is then "
            "treated like any other ID."
        ) from None


def _only_root(links: tuple[Link, ...]) -> str:
    children = {link.child for link in links}
    tops = list(dict.fromkeys(link.parent for link in links if link.parent not in children))
    if len(tops) > 1:
        names = ", ".join(f"'{table}'" for table in tops)
        raise InputError(
            f"several tables have no parent: {names}. Name the table that has one row for each person with --root "
            "(`data.root` in a job file)."
        )
    return tops[0]
