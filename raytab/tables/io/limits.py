"""The largest table that is read. Tables are held in memory, at 8 bytes a cell once encoded."""

from raytab.support.errors import InputError

MAX_COLUMNS = 1000
MAX_ROWS = 10_000_000
MAX_CELLS = 200_000_000
MAX_LABELS = 100_000


def check_size(rows: int, columns: int, role: str) -> None:
    """`rows` may be those read so far."""
    if columns > MAX_COLUMNS:
        raise InputError(f"{role} has {columns:,} columns; the limit is {MAX_COLUMNS:,}")
    if rows > (most := min(MAX_ROWS, MAX_CELLS // max(columns, 1))):
        raise InputError(f"{role} has more than {most:,} rows, the limit for a table of {columns:,} columns")


def check_labels(count: int, column: str) -> None:
    if count > MAX_LABELS:
        raise InputError(
            f"the column '{column}' has {count:,} labels; the limit is {MAX_LABELS:,}. "
            f"If it is an ID or free text, pass --type '{column}=id'."
        )
