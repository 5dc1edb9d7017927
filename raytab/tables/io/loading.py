"""Loading a job's tables as columns of cells, with their names matched across the tables."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from raytab.support.errors import InputError
from raytab.support.settings import unknown
from raytab.tables.io.cells import Cells, decimal_mark, shown_decimal_marks
from raytab.tables.io.digests import InputTable, printable
from raytab.tables.io.files import Source, name_key, read_frame, read_with_digests
from raytab.tables.io.kinds import holds_row_names
from raytab.tables.io.presets import apply_preset
from raytab.tables.options import TableOptions
from raytab.tables.table import Kind


def release_role(index: int) -> str:
    """Return the role of a synthetic table: "synthetic" for the first, then "synthetic 2" and so on."""
    return f"synthetic {index + 1}" if index else "synthetic"


def is_real(role: str) -> bool:
    """Say whether the table with this role holds real rows."""
    return not re.fullmatch(r"synthetic( \d+)?", role)


@dataclass(frozen=True)
class Loaded:
    """Tables whose cells have not yet been interpreted. Columns are keyed by `name_key`."""

    cells: dict[str, dict[str, Cells]]  # by role
    sizes: dict[str, int]
    sources: dict[str, str]  # how messages name each table
    declared: dict[str, Kind]  # the kinds that the preset, the user and the files have set
    row_names: dict[str, str]  # the column of row names, in each table that has one
    inputs: tuple[InputTable, ...]  # empty unless digests were asked for


def load_tables(
    sources: Mapping[str, Source], options: TableOptions, digests: bool = False, names: Mapping[str, str] | None = None
) -> Loaded:
    """Read each table by role. Raise `InputError` if the options name a column that does not exist."""
    if options.metadata is not None:
        raise InputError("metadata describes linked tables, and this works on a single table. Leave it out.")
    if options.root:
        raise InputError("--root names one of several linked tables, so it needs --metadata")
    paths = {role: printable(source) for role, source in sources.items() if isinstance(source, str | os.PathLike)}
    names = dict(
        names or {role: f"{paths[role]} ({role})" if role in paths else f"the {role} table" for role in sources}
    )
    frames: dict[str, pd.DataFrame] = {}
    declared: dict[str, Kind] = {}
    row_names = {}
    inputs = []
    for role, source in sources.items():
        if digests:
            frame, files = read_with_digests(source, names[role], options.for_table(role))
            inputs.append(InputTable(role=role, name=paths.get(role), rows=len(frame), files=tuple(files)))
        else:
            frame = read_frame(source, names[role], options.for_table(role))
        unnamed = frame.attrs.get("row_names")
        if unnamed and holds_row_names(Cells(frame[unnamed], names[role])):
            row_names[role] = unnamed
        if frames:
            frame = _with_names_of(next(iter(frames.values())), frame)
        if options.preset:
            frame, kinds = apply_preset(options.preset, frame, names[role], real=is_real(role))
            declared |= {name_key(name): kind for name, kind in kinds.items()}
        frames[role] = frame

    marks = _decimal_marks(frames, names, options)
    cells = {role: cells_of(frame, names[role], marks[role], options.for_table(role)) for role, frame in frames.items()}
    first_role = next(iter(sources))
    dated = [name for role in sources for name in options.for_table(role).date_formats]
    _check_named([*options.ignore, *dated], {key: column for table in cells.values() for key, column in table.items()})
    _check_named([*options.types, *options.forms, *filter(None, [options.group])], cells[first_role])
    if first_role in row_names:
        declared[name_key(row_names[first_role])] = "id"
    declared |= {name_key(name): kind for name, kind in options.types.items()}
    if options.group:
        declared[name_key(options.group)] = "id"
    sizes = {role: len(frame) for role, frame in frames.items()}
    return Loaded(cells, sizes, names, declared, row_names, tuple(inputs))


def cells_of(frame: pd.DataFrame, source: str, decimal: str, options: TableOptions) -> dict[str, Cells]:
    """Return a frame's columns by key."""
    formats = {name_key(name): date_format for name, date_format in options.date_formats.items()}
    return {
        name_key(name): Cells(series, source, decimal, options.day_first, formats.get(name_key(name)))
        for name, series in frame.items()
    }


def _with_names_of(first: pd.DataFrame, frame: pd.DataFrame) -> pd.DataFrame:
    """Give back the first table's names to the columns that R or SAS has renamed, as from `a b` to `a.b` or `a_b`."""

    def unmatched(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.Series:
        taken = set(map(name_key, theirs))
        names = pd.Series([name for name in ours if name_key(name) not in taken], dtype="str")
        bare = names.map(lambda name: re.sub(r"[\W_]|^x(?=[\d.])", "", name_key(name)))
        return names.set_axis(bare)[~bare.duplicated(keep=False).to_numpy()]

    wanted = unmatched(first, frame)
    return frame.rename(
        columns={name: wanted[bare] for bare, name in unmatched(frame, first).items() if bare in wanted}
    )


def _decimal_marks(
    frames: Mapping[str, pd.DataFrame], names: Mapping[str, str], options: TableOptions
) -> dict[str, str]:
    """Return each table's decimal mark. A comma given for all tables skips one that, unlike another, has none."""
    shown = {role: shown_decimal_marks(frame) for role, frame in frames.items()}
    has_comma = {role: bool({",", "unclear"} & set(marks.values())) for role, marks in shown.items()}
    marks = {}
    for role in frames:
        given = options.for_table(role).decimal
        if given == "," and "decimal" not in options.own(role) and any(has_comma.values()) and not has_comma[role]:
            given = "."
        marks[role] = given or decimal_mark(shown[role], names[role])
    return marks


def _check_named(named: Iterable[str], columns: Mapping[str, Cells]) -> None:
    for name in named:
        if name_key(name) not in columns:
            raise InputError(unknown("column", name, [str(cells.series.name) for cells in columns.values()]))
