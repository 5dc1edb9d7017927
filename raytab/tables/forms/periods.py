"""Dates that a release gives as years, quarters, months, weeks, days, hours or minutes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from raytab.tables.forms.base import CLEAR_ROWS, Form
from raytab.tables.io.cells import Cells
from raytab.tables.io.dates import MONTH, to_seconds
from raytab.tables.table import SECONDS, Kind

# Each period's code in pandas, longest first. A week's code is completed by the day that ends it.
PERIODS = {"year": "Y", "quarter": "Q", "month": "M", "week": "W", "day": "D", "hour": "h", "minute": "min"}
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
_MASK = r"(?:[xX]{2}|\*\*|00|UNK?)"  # in place of a day or a month
_ISO_WEEK = r"([12]\d{3})-?W(\d\d)"
# Spellings of a period, each with a replacement that is a date within it.
_SPELLINGS = [
    ("year", r"^([12]\d{3})$", r"\1-01-01"),
    ("year", rf"^(?:([12]\d{{3}})[-/.]{_MASK}[-/.]{_MASK}|{_MASK}[-/.]{_MASK}[-/.]([12]\d{{3}}))$", r"\1\2-01-01"),
    ("month", rf"^([12]\d{{3}})[-/.](0[1-9]|1[0-2])[-/.]{_MASK}$", r"\1-\2-01"),
    ("month", rf"^(?:{_MASK}[-/.](\d\d)|(\d\d)[-/.]{_MASK})[-/.]([12]\d{{3}})$", r"\3-\1\2-01"),
    ("month", r"^([12]\d{3})[-/.mM]?(0[1-9]|1[0-2])$", r"\1-\2-01"),
    ("month", r"^([12]\d{3})[-/mM](\d)$", r"\1-0\2-01"),
    ("month", r"^(0?[1-9]|1[0-2])[-/.]([12]\d{3})$", r"\2-\1-01"),
    ("month", rf"(?i)^({MONTH})[- ,/]*([12]\d{{3}}|\d\d)$", r"1 \1 \2"),
    ("month", rf"(?i)^([12]\d{{3}})[- ]({MONTH})$", r"1 \2 \1"),
    *(
        ("quarter", rf"(?i)^(?:(\d{{4}})[- ]?q{n + 1}|q{n + 1}[- /]?(\d{{4}}))$", rf"\1\2-{3 * n + 1}-01")
        for n in range(4)
    ),
]


@dataclass(frozen=True)
class Period(Form):
    """Each date becomes the start of its period."""

    unit: str
    week_start: int = 0  # 0 is Monday

    @classmethod
    def recognise(cls, real: list[Cells], release: Cells, unit: str | None = None) -> "Period | None":
        """Return the period that the release spells, or to which all its dates are rounded; or None."""
        dated, spelt = _as_dates(release)
        times = _times(dated).dropna()
        if times.empty:
            return None
        week_start = int(times.dt.weekday.mode()[0])
        if unit or spelt:
            return cls(unit or spelt or "", week_start)
        real_times = _times(real[0]).dropna()[:10_000]
        for period in (cls(name, week_start) for name in PERIODS):
            # Rounded dates may be at the start of their period, its middle or its end, but all at the same place.
            for from_end in (False, True):
                places = period._places(times, from_end)
                if places.nunique() == 1 and times.nunique() > 1:
                    elsewhere = (period._places(real_times, from_end) != places.iloc[0]).mean()
                    return period if elsewhere > 0.5 and elsewhere * len(times) >= CLEAR_ROWS else None
        return None

    @property
    def description(self) -> str:
        return f"{self.unit}s"

    def kind(self, real_kind: Kind) -> Kind:
        return "datetime" if self.unit in ("hour", "minute") else "date"

    def of_real(self, cells: Cells) -> Cells:
        unreadable = cells.present & np.isnan(cells.seconds)
        starts = self._periods(_times(cells)).dt.start_time.astype("str")
        return cells.holding(starts.mask(unreadable, cells.text))  # which encoding then reports

    def of_release(self, cells: Cells) -> Cells:
        return self.of_real(_as_dates(cells)[0])

    def _periods(self, times: pd.Series) -> pd.Series:
        return times.dt.to_period(f"W-{_WEEKDAYS[self.week_start - 1]}" if self.unit == "week" else PERIODS[self.unit])

    def _places(self, times: pd.Series, from_end: bool) -> pd.Series:
        """Return where each time lies in its period. Months are counted apart, since they differ in length."""
        periods = self._periods(times)
        if from_end:
            return pd.Series(to_seconds((periods + 1).dt.start_time) - to_seconds(times))
        if self.unit in ("year", "quarter"):
            months = times.dt.month - periods.dt.start_time.dt.month
            return months.to_numpy() * 40 * SECONDS["date"] + Period("month")._places(times, from_end)
        return pd.Series(to_seconds(times) - to_seconds(periods.dt.start_time))


def _times(cells: Cells) -> pd.Series:
    return pd.Series(cells.seconds.astype("datetime64[s]"))


def _as_dates(cells: Cells) -> tuple[Cells, str | None]:
    """If every present cell spells the same kind of period, return them as dates with that kind. Otherwise, no kind."""
    text = cells.distinct_labels
    if _are_financial_years(text[text != ""]):
        raise cells.error(
            "financial years such as 2010-11 do not say in which month they start. Write the real tables' dates in "
            f"the same way, and pass --type '{cells.series.name}=category'."
        )
    units = set()
    if text.str.fullmatch(_ISO_WEEK).any():
        units.add("week")
        mondays = pd.to_datetime(
            text.str.replace(f"^{_ISO_WEEK}$", r"\1 \2 1", regex=True), format="%G %V %u", errors="coerce"
        )
        text = mondays.astype("str").fillna(text)
    for unit, pattern, replacement in _SPELLINGS:
        if text.str.fullmatch(pattern).any():
            units.add(unit)
            text = text.str.replace(pattern, replacement, regex=True)
    respelt = (text != cells.distinct_labels).to_numpy()[cells.codes]
    if cells.date_format or len(units) != 1 or not respelt[cells.present].all():
        return cells, None
    return cells.holding(text.iloc[cells.codes].reset_index(drop=True)), units.pop()


def _are_financial_years(labels: pd.Series) -> bool:
    """Say whether there are several labels such as 2010-11, each of which ends in its next year, and so is no month."""
    if len(labels) < 2 or not labels.str.fullmatch(r"[12]\d{3}[-/]\d\d").all():
        return False
    return bool(((labels.str[:4].astype(int) + 1) % 100 == labels.str[5:].astype(int)).all())
