"""Finding the column names among the first rows of a sheet or a text file."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from raytab.support.errors import InputError
from raytab.tables.io.cells import PLAIN_NUMBER
from raytab.tables.io.limits import check_size

HEAD_ROWS = 200  # how much of a file is examined to find its separator and header


class Header(NamedTuple):
    """A table's column names, and where its records begin."""

    names: list[str]
    start: int  # the position of the first record among the rows that were examined
    one_short: bool = False  # whether an empty name was put first, for row names that the header leaves out


def is_blank(cells: Sequence[str]) -> bool:
    """Return whether the cells hold nothing but white space."""
    return not "".join(cells).strip()


def find_header(head: list[list[str]], path: Path, header: bool | None) -> Header:
    """Return the header of the table in a file's first rows, none of them blank. A title above it is skipped."""
    if not head:
        raise InputError(f"{path} is empty")
    top = _top_of_table(head, header)
    names = [cell.strip() for cell in head[top]]
    check_size(0, len(names), str(path))
    numbered_names = [f"column_{position}" for position in range(1, len(names) + 1)]
    # raytab writes these names when its input had none, so they are a header even under --no-header.
    if header is False and names != numbered_names:
        return Header(numbered_names, top)
    records = head[top + 1 :]
    one_short = _start_with_row_names(records, len(names))
    if one_short:
        names = ["", *names]
    if header is None and _looks_like_data(names, records):
        raise InputError(
            f"{path}: the first row looks like data. Pass --no-header if it is, or --header if it holds "
            "the column names (`header` in a job file)."
        )
    return Header(names, top + 1, one_short)


def _start_with_row_names(records: list[list[str]], named: int) -> bool:
    """Return whether the records have one cell more than there are names, as R's `write.table` leaves them."""
    longer = [record for record in records if len(record) == named + 1]
    if len(longer) <= 0.9 * len(records):
        return False
    # If the extra cell is always empty, the lines only end in a separator.
    return not is_blank([record[-1] for record in longer])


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
