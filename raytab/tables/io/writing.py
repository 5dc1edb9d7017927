"""Writing a table in the format that its file name asks for."""

import io
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from raytab.support.errors import InputError
from raytab.support.files import write_private
from raytab.tables.io.cells import FORMULA_START, PLAIN_NUMBER


def table_writer(path: Path) -> Callable[[pd.DataFrame], None]:
    """Checks the name now, so that no work is lost to it later."""
    encoders: dict[str, Callable[[pd.DataFrame], bytes]] = {
        ".csv": lambda frame: _delimited(frame, ","),
        ".tsv": lambda frame: _delimited(frame, "\t"),
        ".parquet": lambda frame: frame.to_parquet(index=False),
        ".json": lambda frame: frame.to_json(orient="records", date_format="iso", double_precision=15).encode(),
        ".xlsx": _workbook,
    }
    if path.suffix.lower() not in encoders or path.is_dir():
        raise InputError(f"{path} must be a file whose name ends in one of {', '.join(encoders)}")
    return lambda frame: write_private(path, encoders[path.suffix.lower()](frame))


def _delimited(frame: pd.DataFrame, separator: str) -> bytes:
    inert = frame.apply(lambda column: _inert(column) if column.dtype == "str" else column)
    header = _inert(pd.Series(frame.columns, dtype="str")).tolist()
    return inert.to_csv(index=False, sep=separator, header=header).encode()


def _inert(text: pd.Series) -> pd.Series:
    """A leading apostrophe stops a spreadsheet from running the cell. Reading takes it off again."""
    risky = text.str.match(FORMULA_START) & ~text.str.fullmatch(PLAIN_NUMBER)
    return text.mask(risky, "'" + text)


def _workbook(frame: pd.DataFrame) -> bytes:
    content = io.BytesIO()
    with pd.ExcelWriter(content, engine="openpyxl") as writer:
        frame.to_excel(writer, index=False)
        for cell in (cell for row in writer.book.active.iter_rows() for cell in row):
            if cell.data_type == "f":
                cell.data_type = "s"
    return content.getvalue()
