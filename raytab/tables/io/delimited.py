"""Reading delimited text, with every cell kept as text.

pyarrow parses the file a block at a time. It cannot skip a title, accepts broken quotes and does not count lines, so
the `csv` module reads the first rows, and any block that is irregular in a way that pyarrow would misread or refuse.
"""

import csv
import io
import itertools
import string
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from raytab.support.errors import InputError
from raytab.tables.io import limits
from raytab.tables.io.headers import HEAD_ROWS, find_header, is_blank
from raytab.tables.io.opening import TextFile, count_line_ends

_SEPARATORS = ",;\t|"
_BLOCK_LENGTH = 2**21  # characters
_MOST_BAD_LINES = 1000  # reading stops once there are more
_SHOWN_BAD_LINES = 5
_WIDEST_ROW = 2**14  # a spreadsheet may pad a row with empty cells up to its own width

Row = tuple[int, list[str]]  # the number of the line on which it starts, and its cells


def read_delimited(file: TextFile, header: bool | None) -> pd.DataFrame:
    """Return the table in a text file, without blank rows or any title above it."""
    # This is a setting of the whole process, so it is only ever raised. `_Reader` applies the limit itself.
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.MAX_ROW_LENGTH))
    with file.open() as text:
        separator = _find_separator(_first_lines(text))
    with file.open() as text:
        reader = _Reader(text, file.path, separator, header)
        if file.lines > limits.most_rows(len(reader.header.names)):
            _count_unquoted_rows(file, separator, len(reader.header.names))
            _count_rows(file, separator, header)
        table = pa.concat_tables(reader.tables())
    frame = table.to_pandas().astype("str").set_axis(reader.header.names, axis="columns")
    if reader.header.one_short and not frame.iloc[:, 0].is_unique:
        raise InputError(
            f"{file.path}: the rows have one cell more than the header, and their first cells repeat, so they are "
            "not row names. Is a column's name missing, or does a cell hold an unquoted separator?"
        )
    return frame


def _count_unquoted_rows(file: TextFile, separator: str, width: int) -> None:
    """Refuse too many rows without parsing them, which is slow in a wide table. Until a quote, a line is a row."""
    rows = -HEAD_ROWS  # which may be a title and a header
    with file.open() as text:
        while (block := text.read(_BLOCK_LENGTH) + text.readline(limits.MAX_ROW_LENGTH)) and '"' not in block:
            rows += sum(1 for line in block.split("\n") if line.strip(separator + string.whitespace))
            limits.check_size(rows, width, str(file.path))


def _count_rows(file: TextFile, separator: str, header: bool | None) -> None:
    """Read the file without keeping its rows, so that too many of them are refused before they fill the memory."""
    with file.open() as text:
        for _ in _Reader(text, file.path, separator, header).tables():
            pass


def _first_lines(text: TextIO) -> list[str]:
    """Return the first lines of the file, or fewer if they are very long."""
    lines: list[str] = []
    room = limits.MAX_ROW_LENGTH
    while len(lines) < HEAD_ROWS and (line := text.readline(room)):
        lines.append(line)
        room -= len(line)
    return lines


def _find_separator(head: list[str]) -> str:
    """Return the separator that most often splits these lines into the same number of cells."""
    agreement = {separator: _agreement(_split(head, separator, strict=False)) for separator in _SEPARATORS}
    best = max(_SEPARATORS, key=lambda separator: agreement[separator])
    best_share, _ = agreement[best]
    space_share, _ = _agreement(_split(head, " ", strict=False))
    # Spaces also turn up inside cells, so they separate only when nothing else does.
    return " " if best_share < 0.5 and space_share > 0.9 else best


def _split(lines: Iterable[str], separator: str, strict: bool) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _agreement(rows: Iterator[list[str]]) -> tuple[float, int]:
    """Return the share of rows that have the commonest number of cells, and that number. One cell counts as none."""
    widths = Counter(len(row) for row in rows if not is_blank(row))
    count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
    if width <= 1:
        return 0.0, 1
    return count / widths.total(), width


class _Reader:
    """One pass over a text file. It finds the header when it is made, and `tables` then gives the records."""

    def __init__(self, text: TextIO, path: Path, separator: str, header: bool | None) -> None:
        self._text = text
        self._path = path
        self._separator = separator
        self._lines_read = 0
        self._row_start = 1  # the line on which the row that is being read began
        self._row_length = 0
        self._bad_lines: list[tuple[int, int]] = []  # each one's number, and how many cells it has
        head = list(itertools.islice(self._rows(), HEAD_ROWS))
        self.header = find_header([cells for _, cells in head], path, header)
        self._first_records = head[self.header.start :]
        self._width = len(self.header.names)
        self._schema = pa.schema((str(position), pa.large_string()) for position in range(self._width))
        # Records may all end in separators that the header lacks.
        self._usual_width = max(self._width, len(head[-1][1]))

    def tables(self) -> Iterator[pa.Table]:
        """Yield the records in batches. Raise `InputError` for too many, or for all the lines of a wrong width."""
        first = self._fit(self._first_records)
        rows = 0
        for table in itertools.chain([first], map(self._parse, iter(self._next_block, ""))):
            rows += len(table)
            limits.check_size(rows, self._width, str(self._path))
            if len(self._bad_lines) > _MOST_BAD_LINES:
                break
            yield table
        if self._bad_lines:
            raise InputError(self._describe_bad_lines())

    def _next_line(self) -> str:
        return self._text.readline(limits.MAX_ROW_LENGTH + 1)

    def _next_block(self) -> str:
        """Return the next stretch of whole lines, or "" at the end. It seldom ends within a quoted cell."""
        parts = [self._text.read(_BLOCK_LENGTH), self._next_line()]
        quotes = parts[0].count('"') + parts[1].count('"')
        # The search is short, since the odd quote may be a mark for inches that nothing closes.
        while quotes % 2 and len(parts) < 100 and 0 < len(parts[-1]) < _BLOCK_LENGTH:
            parts.append(self._next_line())
            quotes += parts[-1].count('"')
        return "".join(parts)

    def _parse(self, block: str) -> pa.Table:
        """Return the records that start in `block`."""
        table = None
        if len(block) <= limits.MAX_ROW_LENGTH:  # a longer one may end in a line that was cut short
            table = _parse_regular(block, self._separator, self._width, self._usual_width)
        if table is None:
            return self._fit(self._rows(block))
        self._lines_read += count_line_ends(block)
        return table

    def _rows(self, block: str | None = None) -> Iterator[Row]:
        """Yield the rows that are not blank, one by one: those that start in `block`, or else all that are left."""
        own_lines = io.StringIO(block or "", newline="")
        lines = itertools.chain(own_lines, iter(self._next_line, ""))
        reader = _split(self._counted(lines), self._separator, strict=True)
        while block is None or own_lines.tell() < len(block):
            self._row_start = self._lines_read + 1
            self._row_length = 0
            try:
                cells = next(reader, None)
            except csv.Error:
                raise InputError(
                    f"{self._path}, line {self._row_start}: a quote is not closed, or text follows a closing quote. "
                    "Write a quote within a quoted cell twice."
                ) from None
            if cells is None:
                return
            if len(cells) > _WIDEST_ROW:
                limits.check_size(0, len(cells), f"{self._path}, line {self._row_start},")
            if not is_blank(cells):
                yield self._row_start, cells

    def _counted(self, lines: Iterable[str]) -> Iterator[str]:
        """Yield the lines, keeping count of them, and refuse a row as soon as it is too long."""
        for line in lines:
            self._lines_read += 1
            self._row_length += len(line)
            if self._row_length > limits.MAX_ROW_LENGTH:
                raise InputError(
                    f"{self._path}, line {self._row_start}: the row is longer than the limit of "
                    f"{limits.MAX_ROW_LENGTH:,} characters. Is a quote left open?"
                )
            yield line

    def _fit(self, rows: Iterable[Row]) -> pa.Table:
        """Return the rows without blank cells beyond the header's width. Note those that are too short or too long."""
        records = []
        for number, cells in rows:
            if len(cells) < self._width or not is_blank(cells[self._width :]):
                self._bad_lines.append((number, len(cells)))
            else:
                records.append(cells[: self._width])
        if not records:
            return self._schema.empty_table()
        return pa.table(list(map(list, zip(*records, strict=True))), schema=self._schema)

    def _describe_bad_lines(self) -> str:
        (first, cells), *others = self._bad_lines
        message = f"{self._path}, line {first}: {cells} cells where the first row of the table has {self._width}"
        message += "".join(f"; line {number}: {cells} cells" for number, cells in others[: _SHOWN_BAD_LINES - 1])
        if len(self._bad_lines) > _MOST_BAD_LINES:
            message += f"; over {_MOST_BAD_LINES:,} such lines in all"
        elif len(self._bad_lines) > _SHOWN_BAD_LINES:
            message += f"; {len(self._bad_lines):,} such lines in all"
        return f"{message}. Is the line cut off, a note, or a cell with an unquoted separator?"


def _parse_regular(block: str, separator: str, width: int, padded_width: int) -> pa.Table | None:
    """Return the first `width` cells of each row that is not blank, or None if the block is irregular.

    A regular block has sound quotes and `padded_width` cells in each row, of which those beyond `width` are blank.
    """
    quoted = '"' in block
    if separator == " " and not quoted:
        block = "\n".join(map(str.strip, io.StringIO(block, newline="")))
        while "  " in block:
            block = block.replace("  ", " ")
    content = block.encode()
    if quoted and not _has_plain_quotes(content, separator):
        return None
    names = [str(position) for position in range(padded_width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, block_size=len(content) + 1, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if not all(pc.all(_blank(column), min_count=0).as_py() for column in table.columns[width:]):
        return None
    columns = table.columns[:width]
    if " " in block:
        columns = [pc.ascii_ltrim(column, " ") for column in columns]
    return _without_blank_rows(pa.table(columns, names=names[:width]))


def _has_plain_quotes(content: bytes, separator: str) -> bool:
    """Return whether each quoted cell starts right after a separator, and is closed right before the next."""
    mark = rf"\x{ord(separator):02x}"
    if separator == " ":
        # Only single spaces will do, since pyarrow would find empty cells in a run of them.
        cell = r'(?:"(?:[^"\r\n]|"")*"|[^"\s]\S*)'
    else:
        cell = rf'(?:"(?:[^"]|"")*"| *(?:[^ "{mark}\r\n][^{mark}\r\n]*)?)'
    row = rf"(?:{cell}(?:{mark}{cell})*)?"
    return pc.match_substring_regex(pa.scalar(content), rf"\A{row}(?:[\r\n]{row})*\z").as_py()


def _blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.or_(pc.equal(pc.binary_length(column), 0), pc.utf8_is_space(column))


def _without_blank_rows(table: pa.Table) -> pa.Table:
    blank = pa.scalar(True)
    for column in table.columns:
        blank = pc.and_(blank, _blank(column))
        if not pc.any(blank).as_py():  # the first column nearly always settles it
            return table
    return table.filter(pc.invert(blank))
