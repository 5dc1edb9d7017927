"""Reading several of a user's tables under one schema."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raytab.support.errors import InputError
from raytab.support.settings import unknown
from raytab.tables.io.cells import Cells, decimal_mark
from raytab.tables.io.files import Source, name_key, read_frame
from raytab.tables.io.kinds import encode_as, encode_column, extend_column, infer_kind, named_like_id
from raytab.tables.io.presets import apply_preset
from raytab.tables.options import TableOptions
from raytab.tables.table import Column, Kind, Schema, Table


def release_role(index: int) -> str:
    """Return the role of a synthetic table: "synthetic" for the first, then "synthetic 2" and so on."""
    return f"synthetic {index + 1}" if index else "synthetic"


def _is_real(role: str) -> bool:
    return not re.fullmatch(r"synthetic( \d+)?", role)


@dataclass(frozen=True)
class Reconciled:
    """Tables under one schema. Every mapping is keyed by the table's role."""

    tables: dict[str, Table]
    sources: dict[str, str]  # how messages name each table
    people: dict[str, np.ndarray]  # a code for each real row's person, shared among the tables
    identifiers: dict[str, dict[str, pd.Series]]  # the columns left out as IDs or free text
    unread: dict[str, dict[str, pd.Series]]  # the columns that are ignored, or that the first table lacks

    @property
    def releases(self) -> list[str]:
        """The roles of the synthetic tables."""
        return [role for role in self.tables if not _is_real(role)]


def read_tables(
    sources: Mapping[str, Source], options: TableOptions | None = None, base: Schema | None = None
) -> Reconciled:
    """Read tables by role. The first sets the columns, and all are real but those named by `release_role`.

    With the `base` schema of a saved model, the result has that model's columns and kinds.
    """
    options = options or TableOptions()
    names = {
        role: f"the {role} table" if isinstance(source, pd.DataFrame) else f"{source} ({role})"
        for role, source in sources.items()
    }
    cells, declared = _read_cells(sources, names, options)
    first_role, ignored = next(iter(sources)), set(map(name_key, options.ignore))
    wanted = {key: str(column.series.name) for key, column in cells[first_role].items() if key not in ignored}
    fixed = {name_key(column.name): column for column in (base.columns if base else ())}
    if base:
        if odd := (fixed.keys() ^ wanted.keys()) - {key for key, column in fixed.items() if column.kind == "id"}:
            raise InputError(f"the model and {names[first_role]} differ in the columns {', '.join(sorted(odd))}")
        wanted = {key: column.name for key, column in fixed.items()}
        declared |= {key: column.kind for key, column in fixed.items()}

    columns: list[Column] = []
    values: list[list[np.ndarray]] = []
    identifiers: dict[str, dict[str, pd.Series]] = {role: {} for role in sources}
    people = _people(cells, names, options.group)
    for key, name in wanted.items():
        found = {role: table.pop(key) for role, table in cells.items() if key in table}
        lacking = [names[role] for role in sources if role not in found]
        real = [column for role, column in found.items() if _is_real(role)]
        kind = declared.get(key) or ("id" if lacking and named_like_id(name) else infer_kind(name, real))
        if kind == "id":
            columns.append(Column(name=name, kind=kind))
            for role, column in found.items():
                identifiers[role][name] = column.labels
        elif lacking:
            raise InputError(f"{lacking[0]} has no column '{name}'. Add it, or pass --ignore '{name}'.")
        else:
            parts = list(found.values())
            encoded, encodings = extend_column(fixed[key], parts) if base else encode_column(name, kind, parts)
            columns.append(encoded)
            values.append(encodings)
    if not values:
        raise InputError(
            f"{names[first_role]} has only identifiers, free text and ignored columns. "
            "Check its separator, or set a column's type with --type."
        )
    schema = Schema(columns=tuple(columns))
    tables = {role: Table(schema, np.column_stack([parts[i] for parts in values])) for i, role in enumerate(sources)}
    unread = {role: {str(rest.series.name): rest.labels for rest in table.values()} for role, table in cells.items()}
    return Reconciled(tables, names, people, identifiers, unread)


def _read_cells(
    sources: Mapping[str, Source], names: Mapping[str, str], options: TableOptions
) -> tuple[dict[str, dict[str, Cells]], dict[str, Kind]]:
    """Return each table's columns by key, and the kinds that the preset and the user have declared."""
    cells: dict[str, dict[str, Cells]] = {}
    declared: dict[str, Kind] = {}
    for role, source in sources.items():
        own = options.for_table(role)
        frame = read_frame(source, names[role], own)
        if options.preset:
            frame, kinds = apply_preset(options.preset, frame, names[role], real=_is_real(role))
            declared |= {name_key(name): kind for name, kind in kinds.items()}
        cells[role] = _cells(frame, names[role], own)
    _check_named(options.ignore, {key: column for table in cells.values() for key, column in table.items()})
    _check_named([*options.types, *filter(None, [options.group])], cells[next(iter(sources))])
    declared |= {name_key(name): kind for name, kind in options.types.items()}
    if options.group:
        declared[name_key(options.group)] = "id"
    return cells, declared


def conform(frame: pd.DataFrame, schema: Schema, source: str, unseen_labels: bool = False) -> Table:
    """Encode a frame under a schema that is already fixed, such as a saved model's or a generator's input."""
    cells = _cells(frame, source, TableOptions(decimal="."))
    values = []
    for column in schema.features:
        if name_key(column.name) not in cells:
            raise InputError(f"{source} has no column '{column.name}'")
        found = cells[name_key(column.name)]
        values.append(encode_as(column, found))
        if column.categorical and not unseen_labels and (unseen := values[-1] == len(column.labels)).any():
            raise found.error("a label that the real rows do not have.", unseen)
    return Table(schema, np.column_stack(values))


def _cells(frame: pd.DataFrame, source: str, options: TableOptions) -> dict[str, Cells]:
    decimal = options.decimal or decimal_mark(frame, source)
    return {name_key(name): Cells(series, source, decimal, options.day_first) for name, series in frame.items()}


def _check_named(named: Iterable[str], columns: Mapping[str, Cells]) -> None:
    for name in named:
        if name_key(name) not in columns:
            raise InputError(unknown("column", name, [str(cells.series.name) for cells in columns.values()]))


def _people(
    cells: Mapping[str, Mapping[str, Cells]], names: Mapping[str, str], group: str | None
) -> dict[str, np.ndarray]:
    real = {role: table for role, table in cells.items() if _is_real(role)}
    sizes = [len(next(iter(table.values())).series) for table in real.values()]
    codes = np.arange(sum(sizes))
    if group:
        for role, table in real.items():
            if name_key(group) not in table:
                raise InputError(f"{names[role]} has no group column '{group}'")
            if (blank := (table[name_key(group)].labels == "").to_numpy()).any():
                raise table[name_key(group)].error("the group is missing, so the row has no person.", blank)
        codes = pd.factorize(pd.concat([table[name_key(group)].labels for table in real.values()]))[0]
    return dict(zip(real, np.split(codes, np.cumsum(sizes)[:-1]), strict=True))
