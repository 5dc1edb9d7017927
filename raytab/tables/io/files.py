"""Files and DataFrames to frames with tidy column names. Cells of text files stay text."""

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
_SEPARATORS = ",;\t| "
_HEAD_LINES = 200
_UNREADABLE = (
    *(OSError, EOFError, ValueError, LookupError, csv.Error),
    *(zipfile.BadZipFile, zlib.error, lzma.LZMAError, XLRDError),
)


def name_key(name: object) -> str:
    """Columns match by this, whatever their case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).casefold().split())


def read_frame(source: Source, role: str, options: TableOptions) -> pd.DataFrame:
    """A DataFrame, a file, or all the files that a glob matches. `role` names it in messages."""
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
    names = {name_key(name): name for name in frames[0]}
    for path, frame in zip(paths, frames, strict=True):
        if odd := set(map(name_key, frame)) ^ set(names):
            raise InputError(f"{path} and {paths[0]} differ in the columns {', '.join(sorted(odd))}")
        frame.columns = [names[name_key(name)] for name in frame]
    return pd.concat(frames, ignore_index=True)


def _local_files(pattern: Path) -> Iterator[tuple[Path, File]]:
    matches = [str(pattern)] if pattern.exists() else glob.glob(str(pattern), recursive=True)  # noqa: PTH207
    return ((Path(match), Path(match)) for match in sorted(matches))


def _remote_files(uri: str) -> Iterator[tuple[Path, File]]:
    """Into memory, so that no private row is left on this machine's disk."""
    filesystem, pattern = filesystem_of(uri)
    remote = ArrowFSWrapper(filesystem)
    try:
        for match in sorted(remote.glob(pattern)):
            yield Path(match), io.BytesIO(remote.cat_file(match))
    except OSError as error:
        raise InputError(f"cannot read {uri}: {error}") from None


def _read_file(file: File, path: Path, options: TableOptions) -> pd.DataFrame:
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
        if ".zip" in suffixes and len(members := _zipped_files(file)) > 1:
            raise InputError(f"{path} holds {len(members)} files. Unpack it, and name them with a glob.")
        compression = fsspec.utils.infer_compression(path.name)
        with (
            file.open("rb") if isinstance(file, Path) else file as raw,
            fsspec.compression.compr[compression](raw, mode="rb") as unpacked,
            io.TextIOWrapper(unpacked, options.encoding, newline="") as text,
        ):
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


def _zipped_files(file: File) -> list[str]:
    with zipfile.ZipFile(file) as archive:
        return [name for name in archive.namelist() if not name.startswith("__MACOSX")]


def _from_json(content: object, path: Path) -> pd.DataFrame:
    if isinstance(content, dict) and {"columns", "data"} <= content.keys():
        return pd.DataFrame(content["data"], columns=content["columns"])
    if isinstance(content, list) and all(isinstance(record, dict) for record in content):
        return pd.json_normalize(content)
    if isinstance(content, dict) and all(isinstance(column, list | dict) for column in content.values()):
        return pd.DataFrame(content)
    raise InputError(f"{path} must hold a list of records, or one list for each column")


def _sheet_rows(file: File, path: Path, sheet: str | None) -> Iterator[list[str]]:
    sheets = pd.read_excel(file, sheet_name=[sheet] if sheet else None, header=None, dtype=str, na_filter=False)
    filled = {name: cells for name, cells in sheets.items() if not cells.empty}
    filled = {name: cells for name, cells in filled.items() if cells.shape[1] > 1} or filled  # one column is notes
    if len(filled) > 1:
        raise InputError(f"{path} has several sheets ({', '.join(filled)}). Name one with --sheet.")
    for cells in filled.values():
        yield from cells.fillna("#ERROR").to_numpy().tolist()  # pandas reads #DIV/0! and its like as NaN


def _delimited_rows(lines: Iterator[str]) -> Iterator[list[str]]:
    head = list(itertools.islice(lines, _HEAD_LINES))
    agreement = {separator: _agreement(_split(head, separator, strict=False)) for separator in _SEPARATORS}
    # Spaces also turn up inside cells, so they separate only when nothing else does.
    separator = max(_SEPARATORS[:-1], key=agreement.__getitem__)
    if agreement[separator][0] < 0.5 and agreement[" "][0] > 0.9:
        separator = " "
    return _split(itertools.chain(head, lines), separator, strict=True)


def _split(lines: Iterable[str], separator: str, strict: bool) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _agreement(rows: Iterator[list[str]]) -> tuple[float, int]:
    """The share of rows that have the usual number of cells, and that number."""
    widths = Counter(len(row) for row in rows if "".join(row).strip())
    width, count = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
    return (count / widths.total(), width) if width > 1 else (0.0, 1)


def _from_rows(rows: Iterator[list[str]], path: Path, header: bool | None) -> pd.DataFrame:
    """The table within rows of cells, less blank rows and any title above it."""
    numbered = ((number, row) for number, row in enumerate(rows, 1) if "".join(row).strip())
    head = list(itertools.islice(numbered, _HEAD_LINES))
    if not head:
        raise InputError(f"{path} is empty")
    # Without a header, a row of the full width is a record however sparse it is.
    filled = [len(row) if header is False else sum(bool(cell.strip()) for cell in row) for _, row in head]
    usual = sorted(filled)[len(filled) // 2]
    start = next(index for index, count in enumerate(filled) if count > usual / 2 and count >= min(usual, 3) - 1)
    names = [cell.strip() for cell in head[start][1]]
    numbered_names = [f"column_{position}" for position in range(1, len(names) + 1)]
    if header is False and names != numbered_names:
        names = numbered_names
    else:
        start += 1
    if header is None and _looks_like_data(names, [row for _, row in head[start:]]):
        raise InputError(
            f"{path}: the first row looks like data. Pass --no-header if it is, or --header if it holds "
            "the column names (`header` in a job file)."
        )
    check_size(0, len(names), str(path))
    body = (_fit(row, len(names), number, path) for number, row in itertools.chain(head[start:], numbered))
    frames = []
    while batch := list(itertools.islice(body, 20_000)):
        frames.append(pd.DataFrame(batch, columns=names, dtype="str"))
        check_size(sum(map(len, frames)), len(names), str(path))
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame(columns=names)


def _looks_like_data(names: list[str], rows: list[list[str]]) -> bool:
    if names == [str(position) for position in range(len(names))]:  # as pandas writes a bare matrix
        return False
    numeric = [
        bool(re.fullmatch(PLAIN_NUMBER, name))
        for name, cells in zip(names, zip(*rows, strict=False), strict=False)
        if name and all(re.fullmatch(PLAIN_NUMBER, cell.strip()) for cell in cells)
    ]
    return bool(numeric) and all(numeric)


def _fit(row: list[str], width: int, number: int, path: Path) -> list[str]:
    if len(row) == width:
        return row
    if len(row) < width or "".join(row[width:]).strip():
        raise InputError(
            f"{path}, line {number}: {len(row)} cells where the first row of the table has {width}. "
            "Is the line cut off, a note, or a cell with an unquoted separator?"
        )
    return row[:width]


def _tidy(frame: pd.DataFrame, role: str) -> pd.DataFrame:
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(named)  # a named index is released with the rest
    check_size(len(frame), len(frame.columns), role)
    if frame.empty:
        raise InputError(f"{role} has no rows")
    names = [re.sub(rf"^'(?={FORMULA_START})", "", str(name).strip()) for name in frame.columns]
    used = [i for i, name in enumerate(names) if name or frame.iloc[:, i].astype("str").str.strip().any()]
    names = [names[i] or f"column_{i + 1}" for i in used]
    if repeated := [key for key, count in Counter(map(name_key, names)).items() if count > 1]:
        raise InputError(f"{role} has more than one column named '{repeated[0]}'")
    frame = frame.iloc[:, used].set_axis(names, axis="columns").reset_index(drop=True)
    for name in frame.columns[frame.dtypes == "object"]:
        frame[name] = frame[name].map(lambda cell: cell.hex() if isinstance(cell, bytes) else cell)
    first_column = frame.iloc[:, 0].astype("str").str.strip().str.fullmatch(r"(?i)(grand )?(totals?|sum):?")
    if first_column.iloc[-1] and first_column.sum() == 1:
        raise InputError(f"{role}: the last row is a total, not a record. Remove it.")
    return frame
