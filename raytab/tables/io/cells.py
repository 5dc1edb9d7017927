"""Reading one table's column as numbers, dates or labels. Messages give row numbers, never values."""

import contextlib
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from raytab.support.errors import InputError

PLAIN_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
FORMULA_START = r"[-+=@]."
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
    series: pd.Series
    source: str
    decimal: str = "."
    day_first: bool | None = None

    def error(self, problem: str, rows: np.ndarray | None = None) -> InputError:
        where = f"{self.source}, column '{self.series.name}'"
        if rows is not None:
            where += f", row {rows.argmax() + 1}" + (f" and {rows.sum() - 1} more" if rows.sum() > 1 else "")
        return InputError(f"{where}: {problem}")

    @cached_property
    def text(self) -> pd.Series:
        """With full-width digits, no-break spaces and the like made plain."""
        return self._normalized("NFKC")

    def _normalized(self, form: str) -> pd.Series:
        text = self.series.astype("str").fillna("")
        return (text if text.str.isascii().all() else text.str.normalize(form)).str.strip(" \t\r\n\0\xa0")

    @property
    def _native_numbers(self) -> bool:
        return self.series.dtype.kind in "iuf"

    @cached_property
    def present(self) -> np.ndarray:
        if self._native_numbers:
            return self.series.notna().to_numpy()
        return ~self.text.str.lower().isin(_MISSING).to_numpy()

    @cached_property
    def numbers(self) -> np.ndarray:
        """NaN where a cell is missing or is not a number."""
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
        if self._native_numbers:
            return np.zeros(len(self.series), dtype=bool)
        return self.text.str.fullmatch(f"(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_MONTH_NAMED})", case=False).to_numpy()

    @cached_property
    def seconds(self) -> np.ndarray:
        """Since 1970, in UTC. NaN where a cell is missing or is not a date."""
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
        if spellings.empty:
            return False
        first, second = (spellings.str.extract(_YEAR_LAST).astype(int) > 12).any()
        if first and second:
            raise self.error("some dates put the day first and others the month. Use one order.")
        if first or second:
            return bool(first)
        if self.day_first is None:
            raise self.error("the dates could be day first or month first. Pass --day-first or --month-first.")
        return self.day_first

    @cached_property
    def labels(self) -> pd.Series:
        """Text in which 1 and 1.0 are the same label, and a missing value is ""."""
        text = self._normalized("NFC").str.replace(rf"^'({FORMULA_START})", r"\1", regex=True)
        if self.decimal == ",":
            text = text.str.replace(r"^(-?\d+),(\d+)$", r"\1.\2", regex=True)
        return text.str.replace(r"^(-?\d+)\.0*$", r"\1", regex=True)


def decimal_mark(frame: pd.DataFrame, source: str) -> str:
    """The mark that this table's numbers use. 1,234 alone could be either, and is refused."""
    marks, unclear = set(), None
    sample = frame.head(5000).select_dtypes(["object", "string"]).astype("str")
    if not any(series.str.contains(",", regex=False).any() for _, series in sample.items()):
        return "."
    for name, series in sample.items():
        cells = Cells(series, source)
        text = cells.text[cells.present]
        if not text.str.contains("[.,]").any():
            continue
        comma = text.str.fullmatch(rf"[-+]?\d+|{_GROUPED[',']}").mean() > 0.9
        point = text.str.fullmatch(rf"{PLAIN_NUMBER}|{_GROUPED['.']}").mean() > 0.9
        only_comma = text.str.fullmatch(_GROUPED[","]) & ~text.str.fullmatch(rf"{PLAIN_NUMBER}|{_GROUPED['.']}")
        if comma and only_comma.any():
            marks.add(",")
        elif point and not text.str.fullmatch(rf"[-+]?\d+|{_GROUPED[',']}").all():
            marks.add(".")
        elif comma and text.str.contains(",").any():
            unclear = name
    if unclear is not None and not marks:
        raise InputError(
            f"{source}, column '{unclear}': the comma could mark decimals or thousands. "
            "Pass --decimal , or --decimal . to say which is the decimal mark."
        )
    return "," if marks == {","} else "."


def label_order(label: str) -> tuple[float, str]:
    """Numeric labels in numeric order, then the rest."""
    return (float(label) if re.fullmatch(PLAIN_NUMBER, label) else np.inf, label.casefold() + label)
