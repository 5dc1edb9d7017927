"""Reading one table's column as numbers, dates or labels. Messages give row numbers, never values."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from raytab.support.caching import cached_property
from raytab.support.errors import InputError
from raytab.tables.io import dates
from raytab.tables.io.numbers import PLAIN_NUMBER, parse_durations, parse_numbers, plain_numbers, shown_decimal_mark

FORMULA_START = r"[-+=@]."  # a spreadsheet would run a cell that starts like this
# These mean "missing" among numbers and dates only. Among labels, `None` and `NA` are labels.
MISSING = ["", "na", "n/a", "nan", "nat", "null", "none", "<na>", "#n/a", "?", "-", ".", "\\n"]
_SPECIAL_MISSING = r"\.[a-z_]"  # Stata's and SAS's .a to .z


@dataclass(frozen=True)
class Cells:
    """One column as it was read from `source`, which can be interpreted as numbers, dates or labels.

    Each spelling is interpreted once, however often it occurs.
    """

    series: pd.Series
    source: str
    decimal: str = "."
    day_first: bool | None = None
    date_format: str | None = None
    last_year: int | None = None  # the latest that a two-digit year can stand for

    def holding(self, values: np.ndarray | pd.Series) -> "Cells":
        """Return this column with other values."""
        return replace(self, series=pd.Series(values).rename(self.series.name), date_format=None)

    def error(self, problem: str, rows: np.ndarray | None = None) -> InputError:
        """Return an error that locates `problem` in this column, and at the first row that the mask `rows` marks."""
        where = f"{self.source}, column '{self.series.name}'"
        if rows is not None:
            where += f", row {rows.argmax() + 1}"
            if rows.sum() > 1:
                where += f" and {rows.sum() - 1} more"
        return InputError(f"{where}: {problem}")

    @property
    def codes(self) -> np.ndarray:
        """Each cell's position among `spellings` and `distinct_labels`."""
        return self._factorized[0]

    @cached_property
    def spellings(self) -> pd.Series:
        """The distinct cells as stripped text, with full-width digits, no-break spaces and the like made plain."""
        return _normalized(self._factorized[1], "NFKC")

    @property
    def text(self) -> pd.Series:
        """Every cell's spelling."""
        return self.spellings.iloc[self.codes].reset_index(drop=True)

    def matching(self, pattern: str) -> np.ndarray:
        """Mark the cells whose whole spelling matches a regular expression."""
        return self.spellings.str.fullmatch(pattern).to_numpy()[self.codes]

    @cached_property
    def present(self) -> np.ndarray:
        """A mask of the cells that are not missing, if the column is read as numbers or dates."""
        if self.plain is not None:
            return ~np.isnan(self.plain)
        return self._present_spellings[self.codes]

    @cached_property
    def plain(self) -> np.ndarray | None:
        """The cells as floats if they are all plain numbers or empty, which is much the commonest case; or None."""
        if self.series.dtype.kind in "iuf":
            return self.series.to_numpy(dtype=float, na_value=np.nan)
        if self.decimal == "." and isinstance(self.series.dtype, pd.StringDtype):
            empty = self.series == ""
            return plain_numbers(self.series.mask(empty) if empty.any() else self.series)
        return None

    @cached_property
    def numbers(self) -> np.ndarray:
        """The cells as floats, with NaN where one is missing or is not a number."""
        if self.plain is not None:
            return self.plain
        return parse_numbers(self.spellings, self.decimal)[self.codes]

    @cached_property
    def durations(self) -> np.ndarray:
        """The cells as seconds, with NaN where one is neither a duration nor a time of day."""
        if self.series.dtype.kind == "m":
            return self.series.dt.total_seconds().to_numpy(dtype=float, na_value=np.nan)
        if self.plain is not None:
            return np.full(len(self.series), np.nan)
        return parse_durations(self.spellings)[self.codes]

    @cached_property
    def date_spellings(self) -> pd.Series:
        """The distinct cells, with any dates in one of the common spellings."""
        return dates.respelt(self.spellings)

    @cached_property
    def looks_like_date(self) -> np.ndarray:
        """A mask of the cells that are spelt like a date, with or without a time."""
        if self.date_format:
            return ~np.isnan(self.seconds)
        if self.plain is not None:
            return np.zeros(len(self.series), dtype=bool)
        return self.date_spellings.str.fullmatch(dates.DATE).to_numpy()[self.codes]

    @cached_property
    def seconds(self) -> np.ndarray:
        """The cells as seconds since 1970 in UTC, with NaN where one is missing or is not a date."""
        text = self.spellings.str.replace(r"^(\d+)\.0$", r"\1", regex=True)
        seconds = np.full(len(text), np.nan)
        if date_format := self.date_format or ("%Y%m%d" if text.str.fullmatch(r"[12]\d{7}").any() else None):
            seconds = dates.parse_declared(text, parse_numbers(text, self.decimal), date_format, self.last_year)
        rest = np.isnan(seconds)  # a declared format need not suit every table
        text = self.date_spellings[rest]
        seconds[rest] = dates.parse_dates(text, self._day_first(text), self.last_year)
        return seconds[self.codes]

    @cached_property
    def distinct_labels(self) -> pd.Series:
        """The distinct cells as labels. 1 and 1.0 are the same label, and a missing value is the empty one."""
        return self._as_labels(self._factorized[1])

    @cached_property
    def labels(self) -> pd.Series:
        """Every cell's label. This serves columns of IDs, where finding the distinct cells first would save nothing."""
        return self._as_labels(self.series.astype("str").fillna("")).reset_index(drop=True)

    @cached_property
    def label_counts(self) -> pd.Series:
        """How many cells have each label, commonest first."""
        counts = pd.Series(np.bincount(self.codes), self.distinct_labels)
        return counts.groupby(level=0, sort=False).sum().sort_values(ascending=False, kind="stable")

    @cached_property
    def _factorized(self) -> tuple[np.ndarray, pd.Series]:
        codes, distinct = pd.factorize(self.series.astype("str").fillna(""))
        return codes.astype(np.int32), pd.Series(distinct, dtype="str")

    @cached_property
    def _present_spellings(self) -> np.ndarray:
        text = self.spellings.str.lower()
        return ~(text.isin(MISSING) | text.str.fullmatch(_SPECIAL_MISSING)).to_numpy()

    def _as_labels(self, text: pd.Series) -> pd.Series:
        text = _normalized(text, "NFC")
        if text.str.startswith("'").any():  # `writing.py` puts an apostrophe before whatever a spreadsheet would run
            text = text.str.replace(rf"^'({FORMULA_START})", r"\1", regex=True)
        if self.decimal == ",":
            text = text.str.replace(r"^(-?\d+),(\d+)$", r"\1.\2", regex=True)
        if text.str.contains(".", regex=False).any():
            text = text.str.replace(r"^(-?\d+)\.0*$", r"\1", regex=True)
        return text

    def _day_first(self, text: pd.Series) -> bool:
        """Return whether these dates put the day first. A part above 12 settles it, and otherwise the user must."""
        orders = dates.day_orders(text)
        if orders is None:
            return False
        if all(orders):
            raise self.error("some dates put the day first and others the month. Use one order.")
        if any(orders):
            return bool(orders[0])
        if self.day_first is None:
            raise self.error("the dates could be day first or month first. Pass --day-first or --month-first.")
        return self.day_first


def _normalized(text: pd.Series, form: str) -> pd.Series:
    if not text.str.isascii().all():
        text = text.str.normalize(form)
    return text.str.strip(" \t\r\n\0\xa0")


def shown_decimal_marks(frame: pd.DataFrame) -> dict[str, str]:
    """Return ".", "," or "unclear" for each column whose first 5,000 rows show a mark, if any cell has a comma."""
    sample = frame.head(5000).select_dtypes(["object", "string"]).astype("str")
    if not any(series.str.contains(",", regex=False).any() for _, series in sample.items()):
        return {}
    columns = {str(name): Cells(series, "") for name, series in sample.items()}
    marks = {name: shown_decimal_mark(cells.text[cells.present]) for name, cells in columns.items()}
    return {name: mark for name, mark in marks.items() if mark}


def decimal_mark(shown: dict[str, str], source: str) -> str:
    """Return the decimal mark of a table whose columns show these marks.

    This raises `InputError` if the only evidence is numbers such as 1,234, which could be read either way.
    """
    marks = set(shown.values())
    if marks == {"unclear"}:
        raise InputError(
            f"{source}, column '{list(shown)[-1]}': the comma could mark decimals or thousands. "
            "Pass --decimal , or --decimal . to say which is the decimal mark."
        )
    return "," if marks - {"unclear"} == {","} else "."


def label_order(label: str) -> tuple[float, str]:
    """Return a sort key that puts numeric labels in numeric order, and then the rest alphabetically."""
    number = float(label) if re.fullmatch(PLAIN_NUMBER, label) else np.inf
    return number, label.casefold() + label
