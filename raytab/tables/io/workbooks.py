"""Reading the table in an Excel workbook, with every cell kept as text."""

import zipfile
from pathlib import Path
from typing import Any

import pandas as pd

from raytab.support.errors import InputError
from raytab.tables.io import limits
from raytab.tables.io.headers import HEAD_ROWS, find_header, is_blank
from raytab.tables.io.opening import File


def read_workbook(file: File, sheet: str | None, header: bool | None) -> pd.DataFrame:
    """Return the table in the sheet named `sheet` if there is one, or else in the only sheet that holds a table.

    The frame's `attrs["unread_sheets"]` names the other sheets, but for those that were seen to be empty.
    """
    all_rows, unread = _sheet_rows(file, sheet)
    rows = [row for row in all_rows if not is_blank(row)]
    found = find_header(rows[:HEAD_ROWS], file.path, header)
    frame = pd.DataFrame(rows[found.start :], columns=found.names, dtype="str")
    frame.attrs["unread_sheets"] = unread
    return frame


def _sheet_rows(file: File, sheet: str | None) -> tuple[list[list[str]], tuple[str, ...]]:
    _check_unpacked(file)
    with file.open() as content, pd.ExcelFile(content) as workbook:
        all_names = workbook.sheet_names
        names = [sheet] if sheet in all_names else all_names
        if workbook.engine == "openpyxl":  # the older format is too small to pass a limit
            for name in names:
                _check_extent(workbook.book[name], file.path)
        sheets = pd.read_excel(workbook, sheet_name=names, header=None, dtype=str, na_filter=False)
    filled = {name: cells for name, cells in sheets.items() if not cells.empty}
    empty = sheets.keys() - filled.keys()
    # A sheet with one column is taken for notes, unless there is nothing else.
    filled = {name: cells for name, cells in filled.items() if cells.shape[1] > 1} or filled
    if len(filled) > 1:
        lacking = f", and none is named '{sheet}'" if sheet else ""
        raise InputError(f"{file.path} has several sheets ({', '.join(filled)}){lacking}. Name one with --sheet.")
    if not filled:
        return [], ()
    (cells,) = filled.values()
    unread = tuple(name for name in all_names if name not in filled and name not in empty)
    return cells.fillna("#ERROR").to_numpy().tolist(), unread  # pandas reads #DIV/0! and its like as NaN


def _check_unpacked(file: File) -> None:
    with file.open() as content:
        if zipfile.is_zipfile(content):
            # `zipfile` never unpacks more than the size that a member declares.
            unpacked = sum(member.file_size for member in zipfile.ZipFile(content).infolist())
            limits.check_unpacked(unpacked, file.size, str(file.path))


def _check_extent(sheet: Any, path: Path) -> None:
    """Refuse a sheet whose cells reach too far. pandas would fill in all the empty ones up to a stray last cell."""
    declared_width = sheet.max_column or 0
    if 1 < declared_width <= limits.MAX_COLUMNS and sheet.max_row <= limits.most_rows(declared_width):
        return
    # The declared extent may be missing, or may include cells that are only formatted.
    sheet.reset_dimensions()
    width = 0
    for number, row in enumerate(sheet.iter_rows(values_only=True)):
        filled = [position for position, value in enumerate(row, 1) if value not in (None, "")]
        if filled:
            width = max(width, filled[-1])
        if filled or number > limits.MAX_ROWS:
            limits.check_size(number, width, f"{path}, sheet '{sheet.title}',")
