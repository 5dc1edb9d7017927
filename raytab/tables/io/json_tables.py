"""Reading a table from JSON or JSON Lines."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from raytab.support.errors import InputError
from raytab.tables.io import limits
from raytab.tables.io.opening import TextFile

_CHUNK_LENGTH = 2**20
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
_DEPTH_STEP = np.zeros(256, dtype=np.int8)
_DEPTH_STEP[list(b"[{")] = 1
_DEPTH_STEP[list(b"]}")] = -1


def read_json(file: TextFile, lines: bool) -> pd.DataFrame:
    """Return the table in a JSON file, or with `lines` in a file that has one record on each line."""
    _check_structure(file, record_depth=1 if lines else 2)
    with file.open() as text:
        content = [json.loads(line) for line in text if line.strip()] if lines else json.load(text)
    return _to_frame(content, file.path)


def _check_structure(file: TextFile, record_depth: int) -> None:
    """Refuse too much nesting, or too many records or values, before the parser makes an object of each."""
    depth = records = commas = 0
    for marks in _punctuation(file):
        steps = _DEPTH_STEP[marks]
        depths = depth + steps.cumsum()
        if depths.max(initial=0) > limits.MAX_JSON_DEPTH:
            raise InputError(f"{file.path} is nested deeper than the limit of {limits.MAX_JSON_DEPTH} levels")
        depth += int(steps.sum())
        records += int(np.count_nonzero((steps == 1) & (depths == record_depth)))
        commas += int(np.count_nonzero(steps == 0))
        if records > limits.MAX_ROWS:
            raise InputError(f"{file.path} has more than {limits.MAX_ROWS:,} rows, the limit for a table")
        if commas > limits.MAX_CELLS:
            raise InputError(f"{file.path} has more than {limits.MAX_CELLS:,} cells, the limit for a table")


def _punctuation(file: TextFile) -> Iterator[np.ndarray]:
    """Yield the brackets, braces and commas that are outside strings, as bytes, a stretch of the file at a time."""
    in_string = False
    unfinished = b""  # a backslash whose escape goes on in the next stretch
    with file.open() as text:
        while chunk := text.read(_CHUNK_LENGTH):
            content = (unfinished + chunk.encode()).replace(b"\\\\", b"").replace(b'\\"', b"")
            unfinished = b"\\" if content.endswith(b"\\") else b""
            marks = np.frombuffer(content.translate(None, _NOT_STRUCTURE), dtype=np.uint8)
            quotes = marks == ord('"')
            inside = np.logical_xor.accumulate(quotes) ^ in_string
            in_string ^= bool(np.count_nonzero(quotes) % 2)
            yield marks[~inside & ~quotes]


def _to_frame(content: object, path: Path) -> pd.DataFrame:
    # Records with different keys make a table far larger than the file, so its size is worked out first.
    if isinstance(content, dict) and {"columns", "data"} <= content.keys():
        limits.check_size(len(content["data"]), len(content["columns"]), str(path))
        return pd.DataFrame(content["data"], columns=content["columns"])
    if isinstance(content, list) and all(isinstance(record, dict) for record in content):
        names = {name for record in content for name in _flat_names(record)}
        limits.check_size(len(content), len(names), str(path))
        return pd.json_normalize(content)
    if isinstance(content, dict) and all(isinstance(column, list | dict) for column in content.values()):
        row_keys = {key for column in content.values() if isinstance(column, dict) for key in column}
        limits.check_size(max([len(row_keys), *map(len, content.values())]), len(content), str(path))
        return pd.DataFrame(content)
    raise InputError(f"{path} must hold a list of records, or one list for each column")


def _flat_names(record: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """Yield the names of the columns into which `pandas.json_normalize` flattens a record."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat_names(value, f"{prefix}{key}.")
        else:
            yield prefix + key
