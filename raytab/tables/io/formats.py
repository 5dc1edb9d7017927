"""Choosing a file's reader by its suffix. To read another format, add it to `_read`."""

import contextlib
import csv
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from raytab.support.errors import InputError
from raytab.tables.io import statistical
from raytab.tables.io.columnar import read_arrow, read_parquet
from raytab.tables.io.delimited import read_delimited
from raytab.tables.io.json_tables import read_json
from raytab.tables.io.opening import File, TextFile
from raytab.tables.io.workbooks import read_workbook
from raytab.tables.options import FileOptions

_ARROW = (".feather", ".arrow", ".arrows", ".ipc")
_R_DATA = (".rds", ".rda", ".rdata")
_UNREADABLE_TEXT = (
    OSError,
    EOFError,
    ValueError,
    TypeError,
    LookupError,
    RuntimeError,
    csv.Error,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)


def is_parquet(path: Path) -> bool:
    """Return whether the name is that of a Parquet file."""
    return bool(_suffixes(path) & {".parquet", ".pq"})


def _suffixes(path: Path) -> set[str]:
    return {suffix.lower() for suffix in path.suffixes[-2:]}


def read_file(file: File, options: FileOptions) -> pd.DataFrame:
    """Read one file in the format that its suffixes name, or raise `InputError`. Any other suffix means text."""
    try:
        return _read(file, options)
    except InputError:
        raise
    except UnicodeError:
        raise InputError(
            f"{file.path} is not {options.encoding.removesuffix('-sig')} text. Save it as UTF-8, or name its "
            "encoding (--encoding cp1252, --encoding utf-16)."
        ) from None
    except _UNREADABLE_TEXT as error:
        raise InputError(f"cannot read {file.path}: {error}") from None


def _read(file: File, options: FileOptions) -> pd.DataFrame:
    path = file.path
    suffixes = _suffixes(path)
    last = (path.with_suffix("") if file.compression else path).suffix.lower()
    if is_parquet(path):
        with refusing_damage(path, "a Parquet file"):
            return read_parquet(file)
    if suffixes & {".xlsx", ".xlsm", ".xls"}:
        with refusing_damage(path, "an Excel workbook"):
            return read_workbook(file, options.sheet, options.header)
    if last in _ARROW:
        with refusing_damage(path, "a Feather (version 2) or Arrow file"):
            return read_arrow(_unpacked(file))
    if last in statistical.READERS:
        with refusing_damage(path, "a Stata, SPSS or SAS file of the kind that its suffix names"):
            return statistical.read_statistical(_unpacked(file), last)
    if suffixes & {".pkl", ".pickle"}:
        raise InputError(f"{path}: pickles can run code, so they are not read. Save it as Parquet.")
    if last in _R_DATA:
        raise InputError(f"{path}: R's own files are not read. Save the table with write.csv.")
    text = TextFile.survey(file, options.encoding)
    if suffixes & {".json", ".jsonl", ".ndjson"}:
        return read_json(text, lines=bool(suffixes & {".jsonl", ".ndjson"}))
    return read_delimited(text, options.header)


def _unpacked(file: File) -> File:
    """Return the file without its outer compression, for a reader that must seek in it."""
    if not file.compression:
        return file
    for _ in file.chunks():  # too many bytes are refused before any are kept
        pass
    return File(file.path, b"".join(file.chunks()))


@contextlib.contextmanager
def refusing_damage(name: object, expected: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into `InputError`, without its text, which may quote a cell."""
    try:
        yield
    except (InputError, ImportError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"cannot read {name}: {error.strerror}") from None
        raise InputError(f"cannot read {name}: it is damaged, or is not {expected} ({type(error).__name__})") from None
