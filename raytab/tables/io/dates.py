"""The spellings of dates. Each function takes a column of text."""

import datetime

import numpy as np
import pandas as pd

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?:(?:[T :]|, )\d{1,2}:\d\d.*)?"
_YEAR_FIRST = rf"\d{{4}}[-/.](?:\d{{1,2}}|{MONTH})[-/.]\d{{1,2}}"
_DAY_AND_MONTH = r"(\d{1,2})[-/.](\d{1,2})[-/.]"
_DAY = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_NAMED_MONTH = rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:{_DAY}[- /]?{MONTH},?[- /]?|{MONTH} {_DAY},?[- ])"
_YEAR_LAST = rf"{_DAY_AND_MONTH}(?:\d{{4}}|\d\d){_TIME}"
DATE = rf"(?i)(?:{_YEAR_FIRST}{_TIME}|{_YEAR_LAST}|{_NAMED_MONTH}(?:\d{{4}}|\d\d){_TIME})"
_SHORT_YEAR = rf"(?i)^(?P<before>\d{{1,2}}[-/.]\d{{1,2}}[-/.]|{_NAMED_MONTH})(?P<year>\d\d)(?P<after>{_TIME})$"
_ZONE = r"(:\d\d(?:\.\d+)?) ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$"
# For dates that are stored as numbers: the moment that 0 stands for, and the seconds in one unit.
EPOCHS = {
    "excel": ("1899-12-30", 86_400),
    "sas": ("1960-01-01", 86_400),
    "sas-datetime": ("1960-01-01", 1),
    "stata": ("1960-01-01", 86_400),
    "stata-datetime": ("1960-01-01", 0.001),
    "spss": ("1582-10-14", 1),
    "r": ("1970-01-01", 86_400),
    "unix": ("1970-01-01", 1),
}
# Rarer spellings, each with a replacement that `DATE` matches: HL7's, C's `ctime`, Oracle's, and East Asian.
_RESPELLINGS = [
    (r"^((?:19|20)\d\d)(\d\d)(\d\d)T?(\d\d)(\d\d)(\d\d)(Z|[-+]\d{4})?$", r"\1-\2-\3 \4:\5:\6\7"),
    (rf"(?i)^[a-z]{{3}} ({MONTH}) +(\d\d?) (\d\d:\d\d:\d\d) (\d{{4}})$", r"\2 \1 \4 \3"),
    (rf"(?i)^(\d\d-{MONTH}-\d+ \d\d)\.(\d\d)\.(\d\d)", r"\1:\2:\3"),
    (r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일]", r"\1-\2-\3"),
]
_YEARS_AHEAD = 10  # two-digit years that end later than this are taken to be of the last century


def to_seconds(dates: pd.Series) -> np.ndarray:
    """Return datetimes as seconds since 1970, in UTC if they have a zone."""
    if dates.dt.tz is not None:
        dates = dates.dt.tz_convert(None)
    return (dates.to_numpy().astype("datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def respelt(text: pd.Series) -> pd.Series:
    """Return the cells with the rarer spellings of dates replaced by common ones."""
    for pattern, replacement in _RESPELLINGS:
        text = text.str.replace(pattern, replacement, regex=True)
    return text


def parse_dates(text: pd.Series, day_first: bool, last_year: int | None) -> np.ndarray:
    """Return seconds since 1970 in UTC, with NaN where a cell is no date. Two-digit years end at `last_year`."""
    text = _with_centuries(text.where(text.str.fullmatch(DATE), ""), last_year)
    text = text.str.replace(r"(?i)^(\d{1,2})([a-z]{3})(\d{4}):?", r"\1 \2 \3 ", regex=True)  # SAS's and Stata's
    year_last = text.str.fullmatch(_YEAR_LAST).to_numpy()
    seconds = np.full(len(text), np.nan)
    # pandas would apply day-first to 2024-01-02 as well.
    for part, order in ((~year_last, False), (year_last, day_first)):
        seconds[part] = to_seconds(
            pd.to_datetime(text[part], format="mixed", dayfirst=order, utc=True, errors="coerce")
        )
    return seconds


def parse_declared(text: pd.Series, numbers: np.ndarray, date_format: str, last_year: int | None) -> np.ndarray:
    """Return seconds since 1970 for the cells that are in a `strftime` format, or that count from one of `EPOCHS`."""
    if date_format in EPOCHS:
        origin, unit = EPOCHS[date_format]
        return (numbers * unit).round() + (np.datetime64(origin, "s") - np.datetime64(0, "s")).astype(float)
    width = len(datetime.datetime(2000, 11, 22).strftime(date_format))
    text = text.mask(text.str.fullmatch(rf"\d{{{width - 1}}}"), "0" + text)  # a spreadsheet drops the leading zero
    dates = pd.to_datetime(text, format=date_format, utc=True, errors="coerce")
    if "%y" in date_format and dates.notna().any():
        last_year = last_year or likeliest_last_year(dates.dt.year.dropna().to_numpy() % 100)
        dates = dates.mask(dates.dt.year > last_year, dates - pd.DateOffset(years=100))
    return to_seconds(dates)


def day_orders(text: pd.Series) -> tuple[bool, bool] | None:
    """Say whether some date must put the day first, and whether some must put it second. None if both agree."""
    parts = text[text.str.fullmatch(_YEAR_LAST)].str.extract(_DAY_AND_MONTH)
    if (parts[0].astype(int) == parts[1].astype(int)).all():  # such as 01/01/1961, which stands for a year
        return None
    first_is_day, second_is_day = (parts.astype(int) > 12).any()
    return first_is_day, second_is_day


def short_years(text: pd.Series) -> np.ndarray:
    """Return the two-digit years among these dates."""
    return text[text.str.fullmatch(_SHORT_YEAR)].str.extract(_SHORT_YEAR)["year"].astype(int).to_numpy()


def likeliest_last_year(years: np.ndarray) -> int:
    """Return the latest year that these two-digit years stand for: the one before their longest gap."""
    distinct = np.unique(years)
    last = 2000 + int(distinct[np.diff(distinct, append=distinct[0] + 100).argmax()])
    return last if last <= datetime.date.today().year + _YEARS_AHEAD else last - 100


def without_zone(text: pd.Series) -> pd.Series:
    """Return the dates with their clock times as written, and no time zone."""
    return text.str.replace(_ZONE, r"\1", regex=True)


def _with_centuries(text: pd.Series, last_year: int | None) -> pd.Series:
    short = text.str.fullmatch(_SHORT_YEAR)
    if not short.any():
        return text
    parts = text[short].str.extract(_SHORT_YEAR)
    years = parts["year"].astype(int)
    last_year = last_year or likeliest_last_year(years.to_numpy())
    full_years = last_year - (last_year - years) % 100
    return text.mask(short, parts["before"] + full_years.astype("str") + parts["after"].fillna(""))
