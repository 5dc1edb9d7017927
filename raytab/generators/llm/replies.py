"""Reading a language model's reply, and keeping the rows in it that suit the schema."""

import json
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raytab.tables import Column, Schema
from raytab.tables.io.cells import Cells
from raytab.tables.io.encoding import encode_as
from raytab.tables.io.files import name_key
from raytab.tables.table import SECONDS

_ISO_DATE = r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d.*)?"
_COMMA = re.compile(r"\s*,\s*")
_LARGEST_WHOLE = 2.0**53


@dataclass(frozen=True)
class Reply:
    """The valid rows of one reply, and the number of rows that were dropped as invalid."""

    values: np.ndarray
    dropped: int


def read_reply(text: str, schema: Schema) -> Reply | None:
    """Return the rows in `text`, or None for a refusal, cut-off JSON, or JSON without a list of rows."""
    try:
        # Numbers stay text, so that the label 1.50 is not respelt and no length of digits is an error.
        content = json.loads(text, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        return None
    rows = content.get("rows") if isinstance(content, dict) else None
    if not rows or not isinstance(rows, list):
        return None
    keys = [name_key(name) for name in schema.names]
    records = [cells for row in rows if (cells := _cells_of(row, keys))]
    if not records:
        return Reply(np.empty((0, len(keys))), len(rows))
    columns = []
    valid_rows = np.ones(len(records), dtype=bool)
    for j, column in enumerate(schema.features):
        cells = pd.Series([record[j] for record in records], dtype="str")
        values, valid = _encode(column, cells)
        columns.append(values)
        valid_rows &= valid
    kept = np.column_stack(columns)[valid_rows]
    return Reply(kept, len(rows) - len(kept))


def without_cut_row(text: str) -> str:
    """Return a reply that ended at the length limit as valid JSON, with only the rows that it had finished."""
    decoder = json.JSONDecoder(parse_int=str)
    rows = []
    before_row = re.match(r'\s*\{\s*"rows"\s*:\s*\[\s*', text)
    while before_row:
        try:
            _, end = decoder.raw_decode(text, before_row.end())
        except (ValueError, RecursionError):
            break
        rows.append(text[before_row.end() : end])
        before_row = _COMMA.match(text, end)
    return '{"rows": [' + ", ".join(rows) + "]}"


def _cells_of(row: object, keys: list[str]) -> list[str] | None:
    """Return a row's cells as text in the schema's order, or None unless it has exactly the schema's columns."""
    if not isinstance(row, dict):
        return None
    cells = {name_key(name): cell for name, cell in row.items()}
    if cells.keys() != set(keys) or any(isinstance(cell, list | dict) for cell in cells.values()):
        return None
    # JSON can spell half a surrogate pair, which no table can hold.
    return ["" if cells[key] is None else str(cells[key]).encode(errors="replace").decode() for key in keys]


def _encode(column: Column, text: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Return one column's encoded values, and a mask of those that are valid."""
    cells = Cells(text, "a reply")
    if column.categorical:
        codes = encode_as(column.model_copy(update={"kind": "category"}), cells)
        return codes, codes < len(column.labels)
    if column.kind in SECONDS:
        dates = Cells(text.where(text.str.fullmatch(_ISO_DATE), ""), "a reply")
        values = np.floor(dates.seconds / SECONDS[column.kind])
    else:
        values = cells.numbers
    valid = np.abs(values) <= (_LARGEST_WHOLE if column.whole else np.finfo(np.float32).max)
    if column.whole:
        valid &= values == values.round()
    return values, valid | (column.nullable & ~cells.present)
