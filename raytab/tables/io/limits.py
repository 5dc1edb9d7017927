"""Limits on the size of a table. Tables are held in memory, at 8 bytes a cell once encoded."""

import pandas as pd

from raytab.support.errors import InputError

MAX_COLUMNS = 1000
MAX_ROWS = 10_000_000
MAX_CELLS = 200_000_000
MAX_LABELS = 100_000
MAX_CELL_LENGTH = 1_000_000  # characters
MAX_ROW_LENGTH = 10_000_000  # characters, in delimited text
MAX_LINES = 20_000_000  # in a text file, blank or not
MAX_JSON_DEPTH = 100
MAX_UNPACKED_BYTES = 2**31
MAX_PACKING_RATIO = 100  # tables pack by a factor of 3 to 30, and bombs by 1,000 or more
ANY_RATIO_BYTES = 2**28  # up to this size, a file may be packed by any ratio


def most_rows(columns: int) -> int:
    """Return the number of rows that a table of this width may have."""
    return min(MAX_ROWS, MAX_CELLS // max(columns, 1))


def check_size(rows: int, columns: int, role: str) -> None:
    """Raise `InputError` if the table `role` is too large. `rows` may be the number that has been read so far."""
    if columns > MAX_COLUMNS:
        raise InputError(f"{role} has {columns:,} columns; the limit is {MAX_COLUMNS:,}")
    most = most_rows(columns)
    if rows > most:
        raise InputError(f"{role} has more than {most:,} rows, the limit for a table of {columns:,} columns")


def check_labels(count: int, column: str) -> None:
    """Raise `InputError` if `count` labels are too many for the categorical `column`."""
    if count > MAX_LABELS:
        raise InputError(
            f"the column '{column}' has {count:,} labels; the limit is {MAX_LABELS:,}. "
            f"If it is an ID or free text, pass --type '{column}=id'."
        )


def check_unpacked(unpacked: int, packed: int, role: str) -> None:
    """Raise `InputError` if `packed` bytes unpack to too many. `unpacked` may be the number that are known so far."""
    most = min(MAX_UNPACKED_BYTES, max(ANY_RATIO_BYTES, MAX_PACKING_RATIO * packed))
    if unpacked > most:
        raise InputError(f"{role} unpacks to more than {most // 2**20:,} MiB, the limit for a file of its size")


def check_repeated_text(size: int, role: str) -> None:
    """Raise `InputError` if text that a file stores once and repeats comes to too many bytes. No ratio is suspect."""
    if size > MAX_UNPACKED_BYTES:
        raise InputError(f"{role} unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20:,} MiB of text")


def check_cell_lengths(column: pd.Series, role: str) -> None:
    """Raise `InputError`, with the row, if any text in `column` is too long."""
    if isinstance(column.dtype, pd.StringDtype):
        lengths = column.str.len()
    elif column.dtype.kind in "OU":
        lengths = column.astype(object).map(lambda cell: len(cell) if isinstance(cell, str) else 0)
    else:
        return
    too_long = (lengths > MAX_CELL_LENGTH).to_numpy(dtype=bool, na_value=False)
    if too_long.any():
        raise InputError(
            f"{role}, column '{column.name}', row {too_long.argmax() + 1}: "
            f"the cell is longer than the limit of {MAX_CELL_LENGTH:,} characters"
        )
