"""Reading files and DataFrames into frames with tidy column names.

The cells of text files stay text here; `cells.py` and `kinds.py` interpret them. To read another file format, add
its suffix to `_read_file`.
"""

import contextlib
import csv
import glob
import io
import itertools
import json
import lzma
import os
import re
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

import fsspec
import pandas as pd
import pyarrow.parquet
from fsspec.implementations.arrow import ArrowFSWrapper
from xlrd import XLRDError

from raytab.support.errors import InputError
from raytab.support.folders import filesystem_of, is_uri
from raytab.tables.io.cells import FORMULA_START, PLAIN_NUMBER
from raytab.tables.io.limits import check_size
from raytab.tables.options import TableOptions

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame
File = Path | io.BytesIO
_SEPARATORS = ",;\t|"
_HEAD_LINES = 200  # how much of a file is examined to find its separator and header
_BATCH_ROWS = 20_000  # the size limit is checked after each batch, before a huge file can fill the memory
_UNREADABLE = (
    OSError,
    EOFError,
    ValueError,
    LookupError,
    csv.Error,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    XLRDError,
)


def name_key(name: object) -> str:
    """Return the form in which column names are compared, which ignores case and extra spaces."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def read_frame(source: Source, role: str, options: TableOptions) -> pd.DataFrame:
    """Return the rows of `source` as one frame, or raise `InputError`.

    Args:
        source: A DataFrame, or a path or URI. A glob reads all the files that match, which must share their columns.
        role: What messages call the table.
        options: The header, encoding and sheet to use.
    """
    if isinstance(source, pd.DataFrame):
        return _tidy(source, role)
    files = _remote_files(str(source)) if is_uri(source) else _local_files(Path(source).expanduser())
    paths, frames = [], []
    for path, file in files:
        paths.append(path)
        frames.append(_tidy(_read_file(file, path, options), str(path)))
        check_size(sum(map(len, frames)), frames[0].shape[1], role)
    if not paths:
        raise InputError(f"{role}: no such file")
    return _concatenate(frames, paths)


def _concatenate(frames: list[pd.DataFrame], paths: list[Path]) -> pd.DataFrame:
    """Join the frames of several files, under the first one's spelling of the column names."""
    names = {name_key(name): name for name in frames[0]}
    for path, frame in zip(paths, frames, strict=True):
        unshared = set(map(name_key, frame)) ^ set(names)
        if unshared:
            raise InputError(f"{path} and {paths[0]} differ in the columns {', '.join(sorted(unshared))}")
        frame.columns = [names[name_key(name)] for name in frame]
    return pd.concat(frames, ignore_index=True)


def _local_files(pattern: Path) -> Iterator[tuple[Path, File]]:
    matches = [str(pattern)] if pattern.exists() else glob.glob(str(pattern), recursive=True)  # noqa: PTH207
    return ((Path(match), Path(match)) for match in sorted(matches))


def _remote_files(uri: str) -> Iterator[tuple[Path, File]]:
    """Yield the matching files as buffers in memory, so that no private row is left on this machine's disk."""
    filesystem, pattern = filesystem_of(uri)
    remote = ArrowFSWrapper(filesystem)
    try:
        for match in sorted(remote.glob(pattern)):
            yield Path(match), io.BytesIO(remote.cat_file(match))
    except OSError as error:
        raise InputError(f"cannot read {uri}: {error}") from None


def _read_file(file: File, path: Path, options: TableOptions) -> pd.DataFrame:
    """Read one file in the format that the suffixes of `path` name. Any unknown suffix means delimited text."""
    suffixes = {suffix.lower() for suffix in path.suffixes[-2:]}
    try:
        if suffixes & {".parquet", ".pq"}:
            parts = pyarrow.parquet.ParquetDataset(file)
            check_size(sum(part.count_rows() for part in parts.fragments), len(parts.schema), str(path))
            return pd.read_parquet(file)
        if suffixes & {".xlsx", ".xlsm", ".xls"}:
            return _from_rows(_sheet_rows(file, path, options.sheet), path, options.header)
        if suffixes & {".pkl", ".pickle"}:
            raise InputError(f"{path}: pickles can run code, so they are not read. Save it as Parquet.")
        if ".zip" in suffixes:
            _require_one_member(file, path)
        with _open_text(file, path, options.encoding) as text:
            if suffixes & {".jsonl", ".ndjson"}:
                return _from_json([json.loads(line) for line in text if line.strip()], path)
            if ".json" in suffixes:
                return _from_json(json.load(text), path)
            return _from_rows(_delimited_rows(text), path, options.header)
    except InputError:
        raise
    except UnicodeError:
        raise InputError(
            f"{path} is not {options.encoding.removesuffix('-sig')} text. Save it as UTF-8, or name its "
            "encoding (--encoding cp1252, --encoding utf-16)."
        ) from None
    except _UNREADABLE as error:
        raise InputError(f"cannot read {path}: {error}") from None


def _require_one_member(file: File, path: Path) -> None:
    with zipfile.ZipFile(file) as archive:
        members = [name for name in archive.namelist() if not name.startswith("__MACOSX")]
    if len(members) > 1:
        raise InputError(f"{path} holds {len(members)} files. Unpack it, and name them with a glob.")


@contextlib.contextmanager
def _open_text(file: File, path: Path, encoding: str) -> Iterator[io.TextIOWrapper]:
    """Open a file as text, decompressing it if its suffix says to."""
    compression = fsspec.utils.infer_compression(path.name)
    with (
        file.open("rb") if isinstance(file, Path) else file as raw,
        fsspec.compression.compr[compression](raw, mode="rb") as unpacked,
        io.TextIOWrapper(unpacked, encoding, newline="") as text,
    ):
        yield text


def _from_json(content: object, path: Path) -> pd.DataFrame:
    if isinstance(content, dict) and {"columns", "data"} <= content.keys():
        return pd.DataFrame(content["data"], columns=content["columns"])
    if isinstance(content, list) and all(isinstance(record, dict) for record in content):
        return pd.json_normalize(content)
    if isinstance(content, dict) and all(isinstance(column, list | dict) for column in content.values()):
        return pd.DataFrame(content)
    raise InputError(f"{path} must hold a list of records, or one list for each column")


def _sheet_rows(file: File, path: Path, sheet: str | None) -> Iterator[list[str]]:
    """Yield the rows of the named sheet, or of the only sheet that holds a table."""
    sheets = pd.read_excel(file, sheet_name=[sheet] if sheet else None, header=None, dtype=str, na_filter=False)
    filled = {name: cells for name, cells in sheets.items() if not cells.empty}
    # A sheet with one column is taken for notes, unless there is nothing else.
    filled = {name: cells for name, cells in filled.items() if cells.shape[1] > 1} or filled
    if len(filled) > 1:
        raise InputError(f"{path} has several sheets ({', '.join(filled)}). Name one with --sheet.")
    for cells in filled.values():
        yield from cells.fillna("#ERROR").to_numpy().tolist()  # pandas reads #DIV/0! and its like as NaN


def _delimited_rows(lines: Iterator[str]) -> Iterator[list[str]]:
    head = list(itertools.islice(lines, _HEAD_LINES))
    return _split(itertools.chain(head, lines), _find_separator(head), strict=True)


def _find_separator(head: list[str]) -> str:
    """Return the separator that most often splits these lines into the same number of cells."""
    agreement = {separator: _agreement(_split(head, separator, strict=False)) for separator in _SEPARATORS}
    best = max(_SEPARATORS, key=lambda separator: agreement[separator])
    best_share, _ = agreement[best]
    space_share, _ = _agreement(_split(head, " ", strict=False))
    # Spaces also turn up inside cells, so they separate only when nothing else does.
    return " " if best_share < 0.5 and space_share > 0.9 else best


def _split(lines: Iterable[str], separator: str, strict: bool) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _agreement(rows: Iterator[list[str]]) -> tuple[float, int]:
    """Return the share of rows that have the commonest number of cells, and that number. One cell counts as none."""
    widths = Counter(len(row) for row in rows if not _is_blank(row))
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    if width <= 1:
        return 0.0, 1
    return count / widths.total(), width


def _is_blank(cells: list[str]) -> bool:
    return not "".join(cells).strip()


def _from_rows(rows: Iterator[list[str]], path: Path, header: bool | None) -> pd.DataFrame:
    """Return the table within rows of cells, without blank rows or any title above it."""
    numbered = ((number, row) for number, row in enumerate(rows, 1) if not _is_blank(row))
    head = list(itertools.islice(numbered, _HEAD_LINES))
    if not head:
        raise InputError(f"{path} is empty")
    names, start = _find_header([row for _, row in head], path, header)
    check_size(0, len(names), str(path))

    records = itertools.chain(head[start:], numbered)
    body = (_trim_to_width(row, len(names), number, path) for number, row in records)
    frames = []
    while batch := list(itertools.islice(body, _BATCH_ROWS)):
        frames.append(pd.DataFrame(batch, columns=names, dtype="str"))
        check_size(sum(map(len, frames)), len(names), str(path))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=names)


def _find_header(head: list[list[str]], path: Path, header: bool | None) -> tuple[list[str], int]:
    """Return the column names, and the position of the first record among a file's first rows."""
    top = _top_of_table(head, header)
    names = [cell.strip() for cell in head[top]]
    numbered_names = [f"column_{position}" for position in range(1, len(names) + 1)]
    # raytab writes these names when its input had none, so they are a header even under --no-header.
    if header is False and names != numbered_names:
        return numbered_names, top
    if header is None and _looks_like_data(names, head[top + 1 :]):
        raise InputError(
            f"{path}: the first row looks like data. Pass --no-header if it is, or --header if it holds "
            "the column names (`header` in a job file)."
        )
    return names, top + 1


def _top_of_table(head: list[list[str]], header: bool | None) -> int:
    """Return the position of the first row that has enough filled cells not to be a title."""
    # Without a header, a row of the full width is a record however sparse it is.
    filled = [len(row) if header is False else sum(bool(cell.strip()) for cell in row) for row in head]
    usual = sorted(filled)[len(filled) // 2]
    return next(index for index, count in enumerate(filled) if count > usual / 2 and count >= min(usual, 3) - 1)


def _looks_like_data(names: list[str], rows: list[list[str]]) -> bool:
    """Return whether there are numeric columns, and the supposed name of every one is a number too."""
    if names == [str(position) for position in range(len(names))]:  # as pandas writes a bare matrix
        return False
    numeric = [
        bool(re.fullmatch(PLAIN_NUMBER, name))
        for name, cells in zip(names, zip(*rows, strict=False), strict=False)
        if name and all(re.fullmatch(PLAIN_NUMBER, cell.strip()) for cell in cells)
    ]
    return bool(numeric) and all(numeric)


def _trim_to_width(row: list[str], width: int, number: int, path: Path) -> list[str]:
    """Return the row without blank cells beyond `width`. Raise `InputError` if it is too short or too long."""
    if len(row) == width:
        return row
    if len(row) < width or not _is_blank(row[width:]):
        raise InputError(
            f"{path}, line {number}: {len(row)} cells where the first row of the table has {width}. "
            "Is the line cut off, a note, or a cell with an unquoted separator?"
        )
    return row[:width]


def _tidy(frame: pd.DataFrame, role: str) -> pd.DataFrame:
    """Return `frame` with a plain index, unique column names and no bytes, or raise `InputError`."""
    index_names = [name for name in frame.index.names if name is not None and name not in frame]
    if index_names:
        frame = frame.reset_index(index_names)  # a named index is released with the rest
    check_size(len(frame), len(frame.columns), role)
    if frame.empty:
        raise InputError(f"{role} has no rows")
    frame = _name_columns(frame, role).reset_index(drop=True)
    for name in frame.columns[frame.dtypes == "object"]:
        frame[name] = frame[name].map(lambda cell: cell.hex() if isinstance(cell, bytes) else cell)
    if _ends_in_a_total(frame):
        raise InputError(f"{role}: the last row is a total, not a record. Remove it.")
    return frame


def _name_columns(frame: pd.DataFrame, role: str) -> pd.DataFrame:
    """Clean the column names. A column without one is dropped if it is blank, and otherwise numbered."""
    names = [re.sub(rf"^'(?={FORMULA_START})", "", str(name).strip()) for name in frame.columns]
    used = [i for i, name in enumerate(names) if name or frame.iloc[:, i].astype("str").str.strip().any()]
    names = [names[i] or f"column_{i + 1}" for i in used]
    repeated = [key for key, count in Counter(map(name_key, names)).items() if count > 1]
    if repeated:
        raise InputError(f"{role} has more than one column named '{repeated[0]}'")
    return frame.iloc[:, used].set_axis(names, axis="columns")


def _ends_in_a_total(frame: pd.DataFrame) -> bool:
    first_column = frame.iloc[:, 0].astype("str").str.strip()
    says_total = first_column.str.fullmatch(r"(?i)(grand )?(totals?|sum):?")
    return bool(says_total.iloc[-1] and says_total.sum() == 1)
