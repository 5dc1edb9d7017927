"""Limits on the size of a table. Tables are held in memory, at 8 bytes a cell once encoded."""

from raytab.support.errors import InputError

MAX_COLUMNS = 1000
MAX_ROWS = 10_000_000
MAX_CELLS = 200_000_000
MAX_LABELS = 100_000


def check_size(rows: int, columns: int, role: str) -> None:
    """Raise `InputError` if the table `role` is too large. `rows` may be the number that has been read so far."""
    if columns > MAX_COLUMNS:
        raise InputError(f"{role} has {columns:,} columns; the limit is {MAX_COLUMNS:,}")
    most = min(MAX_ROWS, MAX_CELLS // max(columns, 1))
    if rows > most:
        raise InputError(f"{role} has more than {most:,} rows, the limit for a table of {columns:,} columns")


def check_labels(count: int, column: str) -> None:
    """Raise `InputError` if `count` labels are too many for the categorical `column`."""
    if count > MAX_LABELS:
        raise InputError(
            f"the column '{column}' has {count:,} labels; the limit is {MAX_LABELS:,}. "
            f"If it is an ID or free text, pass --type '{column}=id'."
        )
