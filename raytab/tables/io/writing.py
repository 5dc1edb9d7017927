"""Writing a table in the format that its file name asks for."""

import io
import re
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from raytab.support.errors import InputError
from raytab.support.files import write_private
from raytab.tables.io.cells import FORMULA_START, PLAIN_NUMBER
from raytab.tables.options import FileOptions

_NOT_IN_XML = "[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
_SHEET_ROWS = 2**20 - 1  # below the header
_SHEET_CELL_LENGTH = 32_767


def table_writer(path: Path) -> Callable[[pd.DataFrame], None]:
    """Return a function that writes a frame to `path`, in the format that its suffix names.

    A bad path raises `InputError` now, before the work of making the rows is done.
    """
    encoders: dict[str, Callable[[pd.DataFrame], bytes]] = {
        ".csv": lambda frame: _delimited(frame, ","),
        ".tsv": lambda frame: _delimited(frame, "\t"),
        ".parquet": lambda frame: frame.to_parquet(index=False),
        ".json": lambda frame: frame.to_json(orient="records", date_format="iso", double_precision=15).encode(),
        ".xlsx": lambda frame: _workbook(frame, path),
    }
    if path.suffix.lower() not in encoders or path.is_dir():
        raise InputError(f"{path} must be a file whose name ends in one of {', '.join(encoders)}")
    encode = encoders[path.suffix.lower()]
    return lambda frame: write_private(path, encode(frame))


def _delimited(frame: pd.DataFrame, separator: str) -> bytes:
    escaped = frame.apply(lambda column: _escape_formulas(column) if column.dtype == "str" else column)
    header = _escape_formulas(pd.Series(frame.columns, dtype="str")).tolist()
    return escaped.to_csv(index=False, sep=separator, header=header).encode()


def _escape_formulas(text: pd.Series) -> pd.Series:
    """Put an apostrophe before each cell that a spreadsheet would run as a formula. Reading takes it off again."""
    risky = text.str.match(FORMULA_START) & ~text.str.fullmatch(PLAIN_NUMBER)
    return text.mask(risky, "'" + text)


def _workbook(frame: pd.DataFrame, path: Path) -> bytes:
    problem = _unfit_for_a_sheet(frame)
    if problem:
        raise InputError(f"cannot write {path}: {problem}, which a workbook cannot hold. Write .csv or .parquet.")
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        frame.to_excel(writer, index=False)
        for row in writer.book.active.iter_rows():
            for cell in row:
                if cell.data_type == "f":  # openpyxl takes any text that starts with = for a formula
                    cell.data_type = "s"
    return content.getvalue()


def _unfit_for_a_sheet(frame: pd.DataFrame) -> str | None:
    """Return what in `frame` a workbook would refuse or cut short, if anything. The answer never quotes a cell."""
    if len(frame) > _SHEET_ROWS:
        return f"the table has more than {_SHEET_ROWS:,} rows"
    for position, (name, column) in enumerate(frame.items(), 1):
        if re.search(_NOT_IN_XML, str(name)):
            return f"the name of column {position} has a control character"
        if column.dtype.kind != "O":
            continue
        text = column.astype("str")
        problems = {
            "a control character": text.str.contains(_NOT_IN_XML),
            f"more than {_SHEET_CELL_LENGTH:,} characters": text.str.len() > _SHEET_CELL_LENGTH,
        }
        for problem, rows in problems.items():
            if rows.any():
                return f"column '{name}', row {rows.argmax() + 1} has {problem}"
    return None


def as_read(frame: pd.DataFrame, suffix: str, options: FileOptions) -> bytes:
    """Return a table that `read_frame` gave, as a file of ".csv", ".tsv" or ".parquet" that has the same cells.

    Text keeps the encoding and the header, or lack of one, that `options` give, so the same options read it again.
    """
    if suffix == ".parquet":
        try:
            return frame.to_parquet(index=False)
        except (ValueError, TypeError, NotImplementedError):  # their messages quote cells
            raise InputError("a column mixes types, which Parquet cannot hold. Write CSV.") from None
    names = ["" if name == frame.attrs.get("row_names") else name for name in frame]
    header = options.header is not False and _escape_formulas(pd.Series(names, dtype="str")).tolist()
    text = frame.to_csv(index=False, sep="\t" if suffix == ".tsv" else ",", header=header)
    try:
        return text.encode(options.encoding.removesuffix("-sig"))
    except UnicodeError:
        raise InputError(f"the table has characters that {options.encoding} lacks. Write Parquet.") from None
