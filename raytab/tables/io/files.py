"""Reading files, folders and tables in memory into frames with tidy column names.

`formats.py` chooses each file's reader. The cells of text files stay text here; `cells.py` and `kinds.py` interpret
them.
"""

import os
import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import pandas as pd
import pyarrow as pa

from raytab.support.errors import InputError
from raytab.tables.io import limits
from raytab.tables.io.cells import FORMULA_START
from raytab.tables.io.columnar import read_partitioned
from raytab.tables.io.digests import FileDigest, unchanged
from raytab.tables.io.formats import read_file, refusing_damage
from raytab.tables.io.matches import Matches
from raytab.tables.options import TableOptions


class PolarsFrame(Protocol):
    """A Polars DataFrame, described without importing Polars."""

    def to_arrow(self) -> Any: ...


Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | pa.Table | PolarsFrame
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]")


class NoRowsError(InputError):
    """A table has these `columns`, but no rows."""

    def __init__(self, message: str, columns: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.columns = list(columns)


def name_key(name: object) -> str:
    """Return the form in which column names are compared, which ignores case and extra spaces."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def read_frame(source: Source, role: str, options: TableOptions) -> pd.DataFrame:
    """Return the rows of `source` as one frame, or raise `InputError`.

    If the first column has no name, as with R's row names or a pandas index, it is called `column_1`, and the frame's
    `attrs["row_names"]` holds that name.

    Args:
        source: A pandas or Polars DataFrame, an Arrow table, or a path or URI. A glob reads all the files that match,
            which must share their columns. A folder is read as partitioned Parquet.
        role: What messages call the table.
        options: The header, encoding and sheet to use.
    """
    if not isinstance(source, str | os.PathLike):
        return _tidy(_to_pandas(source, role), role)
    frame, _ = _read_matches(Matches(os.fspath(source), role), role, options)
    return frame


def read_with_digests(source: Source, role: str, options: TableOptions) -> tuple[pd.DataFrame, list[FileDigest]]:
    """Return what `read_frame` does, and the digest of each file that it read. A table in memory has none."""
    if not isinstance(source, str | os.PathLike):
        return read_frame(source, role, options), []
    matches = Matches(os.fspath(source), role)
    with unchanged(matches.files, matches.partitions) as digests:
        frame, sheets = _read_matches(matches, role, options)
    return frame, [
        digest.model_copy(update={"unread_sheets": sheets.get(path, ())})
        for path, digest in zip(matches.paths, digests, strict=True)
    ]


def _to_pandas(source: Any, role: str) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    polars = sys.modules.get("polars")  # whoever holds one of its frames has imported it
    if polars and isinstance(source, polars.DataFrame):
        source = source.to_arrow()
    if not isinstance(source, pa.Table | pa.RecordBatch):
        raise InputError(
            f"{role} is of the type {type(source).__name__}. "
            "Give a path, a pandas or Polars DataFrame, or a pyarrow Table."
            + (" A dict of linked tables needs `metadata`." if isinstance(source, dict) else "")
        )
    limits.check_size(source.num_rows, source.num_columns, role)
    with refusing_damage(role, "a table that pandas can hold"):
        return source.to_pandas()


def _read_matches(
    matches: Matches, role: str, options: TableOptions
) -> tuple[pd.DataFrame, dict[str, tuple[str, ...]]]:
    """Read the files that a pattern matches as one table. Return it with each workbook's unread sheets, by path."""
    if matches.filesystem:
        with refusing_damage(role, "a folder of Parquet files alone. Name other files with a glob, or give --metadata"):
            return _tidy(read_partitioned(matches.filesystem, matches.paths, matches.base, role), role), {}
    frames = []
    unread_sheets = {}
    for path, file in zip(matches.paths, matches.files, strict=True):
        frame = read_file(file, options)
        unread_sheets[path] = frame.attrs.pop("unread_sheets", ())
        frames.append(_tidy(frame, str(file.path)))
        limits.check_size(sum(map(len, frames)), frames[0].shape[1], role)
    return _concatenate(frames, matches.paths), unread_sheets


def _concatenate(frames: list[pd.DataFrame], paths: list[str]) -> pd.DataFrame:
    """Join the frames of several files, under the first one's spelling of the column names."""
    names = {name_key(name): name for name in frames[0]}
    for path, frame in zip(paths, frames, strict=True):
        unshared = set(map(name_key, frame)) ^ set(names)
        if unshared:
            raise InputError(f"{path} and {paths[0]} differ in the columns {', '.join(sorted(unshared))}")
        frame.columns = [names[name_key(name)] for name in frame]
    joined = pd.concat(frames, ignore_index=True)
    joined.attrs = frames[0].attrs
    return joined


def _tidy(frame: pd.DataFrame, role: str) -> pd.DataFrame:
    """Return `frame` with a plain index, unique column names and no bytes, or raise `InputError`."""
    index_names = [name for name in frame.index.names if name is not None and name not in frame]
    if index_names:
        frame = frame.reset_index(index_names)  # a named index is released with the rest
    limits.check_size(len(frame), len(frame.columns), role)
    if frame.empty:
        raise NoRowsError(f"{role} has no rows", [str(name).strip() for name in frame.columns])
    frame = _name_columns(frame, role).reset_index(drop=True)
    for name in frame.columns:
        if _may_hold_bytes(frame[name].dtype):
            frame[name] = frame[name].astype(object).map(_without_bytes)
        limits.check_cell_lengths(frame[name], role)
    if _ends_in_a_total(frame):
        raise InputError(f"{role}: the last row is a total, not a record. Remove it.")
    return frame


def _may_hold_bytes(dtype: Any) -> bool:
    if isinstance(dtype, pd.CategoricalDtype):
        return dtype.categories.inferred_type == "bytes"
    return dtype == "object" or issubclass(dtype.type, bytes)


def _without_bytes(cell: object) -> object:
    """Return bytes as the UTF-8 text that they hold, without its padding, or else in hex. Leave other cells alone."""
    if not isinstance(cell, bytes):
        return cell
    try:
        text = cell.decode().rstrip("\0 ")
    except UnicodeError:
        return cell.hex()
    # A lone zero byte is how databases store a false bit.
    return cell.hex() if cell == b"\0" or _CONTROL_CHARACTER.search(text) else text.lstrip(" ")


def _name_columns(frame: pd.DataFrame, role: str) -> pd.DataFrame:
    """Clean the column names. A column without one is dropped if it is blank, and otherwise numbered."""
    given = [re.sub(rf"^'(?={FORMULA_START})", "", str(name).strip()) for name in frame.columns]
    used = [i for i, name in enumerate(given) if name or frame.iloc[:, i].astype("str").str.strip().any()]
    if not used:
        raise InputError(f"{role} is empty")
    names = [given[i] or f"column_{i + 1}" for i in used]
    repeated = [key for key, count in Counter(map(name_key, names)).items() if count > 1]
    if repeated:
        raise InputError(f"{role} has more than one column named '{repeated[0]}'")
    named = frame.iloc[:, used].set_axis(names, axis="columns")
    named.attrs = {"row_names": names[0]} if used[0] == 0 and not given[0] else {}
    return named


def _ends_in_a_total(frame: pd.DataFrame) -> bool:
    def says_total(cells: pd.Series) -> pd.Series:
        return cells.astype("str").str.strip().str.fullmatch(r"(?i)(grand )?(totals?|sum):?")

    first_column = frame.iloc[:, 0]
    return bool(says_total(first_column.tail(1)).any() and says_total(first_column).sum() == 1)
