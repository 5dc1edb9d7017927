"""Reading one table's column as numbers, dates or labels. Messages give row numbers, never values."""

import contextlib
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from raytab.support.errors import InputError

PLAIN_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
FORMULA_START = r"[-+=@]."  # a spreadsheet would run a cell that starts like this
# For each decimal mark, the numbers that `float` cannot read: those with thousands separators or a decimal comma.
_GROUPED = {
    ".": r"[-+]?[1-9]\d{0,2}(?:[, ']\d{3})+(?:\.\d*)?",
    ",": r"[-+]?(?:[1-9]\d{0,2}(?:[. ']\d{3})+(?:,\d*)?|\d+,\d+(?:[eE][-+]?\d+)?)",
}
_TIME = r"(?:[T ]\d{1,2}:\d\d.*)?"
_YEAR_FIRST = r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}" + _TIME
_YEAR_LAST = r"(\d{1,2})[-/.](\d{1,2})[-/.](?:\d{4}|\d\d)" + _TIME
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_MONTH_NAMED = rf"(?:\d{{1,2}}[- ]{_MONTH}|{_MONTH} \d{{1,2}}),?[- ]\d{{2,4}}" + _TIME
# These mean "missing" among numbers and dates only. Among labels, `None` and `NA` are labels.
_MISSING = ["", "na", "n/a", "nan", "nat", "null", "none", "<na>", "#n/a", "?", "-", ".", "\\n"]


@dataclass(frozen=True)
class Cells:
    """One column as it was read from `source`, which can be interpreted as numbers, dates or labels."""

    series: pd.Series
    source: str
    decimal: str = "."
    day_first: bool | None = None

    def error(self, problem: str, rows: np.ndarray | None = None) -> InputError:
        """Return an error that locates `problem` in this column, and at the first row that the mask `rows` marks."""
        where = f"{self.source}, column '{self.series.name}'"
        if rows is not None:
            where += f", row {rows.argmax() + 1}"
            if rows.sum() > 1:
                where += f" and {rows.sum() - 1} more"
        return InputError(f"{where}: {problem}")

    @cached_property
    def text(self) -> pd.Series:
        """The cells as stripped text, with full-width digits, no-break spaces and the like made plain."""
        return self._normalized("NFKC")

    def _normalized(self, form: str) -> pd.Series:
        text = self.series.astype("str").fillna("")
        if not text.str.isascii().all():
            text = text.str.normalize(form)
        return text.str.strip(" \t\r\n\0\xa0")

    @property
    def _native_numbers(self) -> bool:
        return self.series.dtype.kind in "iuf"

    @cached_property
    def present(self) -> np.ndarray:
        """A mask of the cells that are not missing, if the column is read as numbers or dates."""
        if self._native_numbers:
            return self.series.notna().to_numpy()
        return ~self.text.str.lower().isin(_MISSING).to_numpy()

    @cached_property
    def numbers(self) -> np.ndarray:
        """The cells as floats, with NaN where one is missing or is not a number."""
        if self._native_numbers:
            return self.series.to_numpy(dtype=float, na_value=np.nan)
        text = self.text
        if self.decimal == ".":
            with contextlib.suppress(pa.ArrowInvalid):  # plain numbers, much the commonest case
                return pa.array(text.where(self.present)).cast(pa.float64()).to_numpy(zero_copy_only=False)
        grouped = text.str.fullmatch(_GROUPED[self.decimal])
        if grouped.any():
            plain = text.str.replace(rf"[^-+\deE{self.decimal}]", "", regex=True).str.replace(",", ".")
            text = text.mask(grouped, plain)
        valid = text.str.fullmatch(rf"(?i){PLAIN_NUMBER}|[-+]?inf(?:inity)?")
        return text.where(valid).astype(float).to_numpy()

    @cached_property
    def looks_like_date(self) -> np.ndarray:
        """A mask of the cells that are spelt like a date, with or without a time."""
        if self._native_numbers:
            return np.zeros(len(self.series), dtype=bool)
        return self.text.str.fullmatch(f"(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_MONTH_NAMED})", case=False).to_numpy()

    @cached_property
    def seconds(self) -> np.ndarray:
        """The cells as seconds since 1970 in UTC, with NaN where one is missing or is not a date."""
        codes, distinct = pd.factorize(self.text.where(self.looks_like_date, ""))
        spellings = pd.Series(distinct)
        # pandas would apply day-first to 2024-01-02 as well.
        year_last = spellings.str.fullmatch(_YEAR_LAST)
        seconds = np.full(len(spellings), np.nan)
        for part, day_first in ((~year_last, False), (year_last, self._day_first(spellings[year_last]))):
            dates = pd.to_datetime(spellings[part], format="mixed", dayfirst=day_first, utc=True, errors="coerce")
            naive = dates.dt.tz_localize(None).to_numpy().astype("datetime64[s]")
            seconds[part] = (naive - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return seconds[codes]

    def _day_first(self, spellings: pd.Series) -> bool:
        """Return whether these dates put the day first. A part above 12 settles it, and otherwise the user must."""
        if spellings.empty:
            return False
        first_is_day, second_is_day = (spellings.str.extract(_YEAR_LAST).astype(int) > 12).any()
        if first_is_day and second_is_day:
            raise self.error("some dates put the day first and others the month. Use one order.")
        if first_is_day or second_is_day:
            return bool(first_is_day)
        if self.day_first is None:
            raise self.error("the dates could be day first or month first. Pass --day-first or --month-first.")
        return self.day_first

    @cached_property
    def labels(self) -> pd.Series:
        """The cells as labels. 1 and 1.0 are the same label, and a missing value is the empty one."""
        # `writing.py` puts an apostrophe before whatever a spreadsheet would run.
        text = self._normalized("NFC").str.replace(rf"^'({FORMULA_START})", r"\1", regex=True)
        if self.decimal == ",":
            text = text.str.replace(r"^(-?\d+),(\d+)$", r"\1.\2", regex=True)
        return text.str.replace(r"^(-?\d+)\.0*$", r"\1", regex=True)


def decimal_mark(frame: pd.DataFrame, source: str) -> str:
    """Return the decimal mark, "." or ",", that the first 5,000 rows of `frame` use.

    This raises `InputError` if the only evidence is numbers such as 1,234, which could be read either way.
    """
    sample = frame.head(5000).select_dtypes(["object", "string"]).astype("str")
    if not any(series.str.contains(",", regex=False).any() for _, series in sample.items()):
        return "."
    evidence = {name: _column_decimal_mark(Cells(series, source)) for name, series in sample.items()}
    marks = set(evidence.values()) & {".", ","}
    unclear = [name for name, mark in evidence.items() if mark == "unclear"]
    if unclear and not marks:
        raise InputError(
            f"{source}, column '{unclear[-1]}': the comma could mark decimals or thousands. "
            "Pass --decimal , or --decimal . to say which is the decimal mark."
        )
    return "," if marks == {","} else "."


def _column_decimal_mark(cells: Cells) -> Literal[".", ",", "unclear"] | None:
    """Return the decimal mark that one column shows, or None if it is not numeric or has no marks."""
    text = cells.text[cells.present]
    if not text.str.contains("[.,]").any():
        return None
    reads_with_comma = text.str.fullmatch(rf"[-+]?\d+|{_GROUPED[',']}")
    reads_with_point = text.str.fullmatch(rf"{PLAIN_NUMBER}|{_GROUPED['.']}")
    mostly_comma = reads_with_comma.mean() > 0.9
    mostly_point = reads_with_point.mean() > 0.9
    if mostly_comma and (reads_with_comma & ~reads_with_point).any():
        return ","
    if mostly_point and not reads_with_comma.all():
        return "."
    if mostly_comma and text.str.contains(",").any():
        return "unclear"
    return None


def label_order(label: str) -> tuple[float, str]:
    """Return a sort key that puts numeric labels in numeric order, and then the rest alphabetically."""
    number = float(label) if re.fullmatch(PLAIN_NUMBER, label) else np.inf
    return number, label.casefold() + label
