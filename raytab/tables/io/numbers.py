"""The spellings of numbers and of durations. Each function takes a column of text."""

import contextlib
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa

PLAIN_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
DASHES = "[\u2212\u2010-\u2015]"  # the minus sign, and the hyphens and dashes that stand in for it
BEYOND_LIMIT = r"(?:[<>]=?|[≤≥]) ?"  # before a value that is below or above what an instrument can measure
# For each decimal mark, the numbers that `float` cannot read: those with thousands separators or a decimal comma.
GROUPED = {
    ".": r"[-+]?[1-9]\d{0,2}(?:[, '’]\d{3})+(?:\.\d*)?",
    ",": r"[-+]?(?:[1-9]\d{0,2}(?:[. '’]\d{3})+(?:,\d*)?|\d+,\d+(?:[eE][-+]?\d+)?)",
}
_DIGITS = r"\d[\d.,' ]*"
_CLOCK = r"(?P<hours>\d+):(?P<minutes>[0-5]\d)(?::(?P<seconds>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap])?(?:\.?m\.?)?"
_DURATION = rf"^(?:(?P<days>-?\d+(?:\.\d+)?) days?,? ?\+?)?(?:{_CLOCK})?$"
_ISO_DURATION = (
    r"^p(?:(?P<days>\d+)d)?(?:t(?:(?P<hours>\d+)h)?(?:(?P<minutes>\d+)m)?(?:(?P<seconds>\d+(?:\.\d+)?)s)?)?$"
)
_DIFFTIME = r"^(?:(?P<hours>-?\d+\.?\d*) hours?|(?P<minutes>-?\d+\.?\d*) mins?|(?P<seconds>-?\d+\.?\d*) secs?)$"  # R's
_UNIT_SECONDS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def plain_numbers(text: pd.Series) -> np.ndarray | None:
    """Return the cells as floats if each is null or is spelt as `float` expects, and otherwise None."""
    with contextlib.suppress(pa.ArrowInvalid):
        pa.array(text[:100]).cast(pa.float64())  # a failed cast of a whole column is slow
        return pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def parse_numbers(text: pd.Series, decimal: str) -> np.ndarray:
    """Return the cells as floats, with NaN where one is not a number. A value beyond a limit reads as the limit."""
    text = bare_numbers(text)
    grouped = text.str.fullmatch(GROUPED[decimal])
    if grouped.any():
        plain = text.str.replace(rf"[^-+\deE{decimal}]", "", regex=True).str.replace(",", ".")
        text = text.mask(grouped, plain)
    valid = text.str.fullmatch(rf"(?i){PLAIN_NUMBER}|[-+]?inf(?:inity)?")
    return text.where(valid).astype(float).to_numpy()


def bare_numbers(text: pd.Series) -> pd.Series:
    """Drop the mark of a limit, and respell negative numbers: −5, - 5, 5- and (5) all become -5."""
    text = text.str.replace(DASHES, "-", regex=True).str.replace(f"^{BEYOND_LIMIT}", "", regex=True)
    return text.str.replace(rf"^(?:- ({_DIGITS})|({_DIGITS})-|\(({_DIGITS})\))$", r"-\1\2\3", regex=True)


def parse_durations(text: pd.Series) -> np.ndarray:
    """Return durations in seconds and times of day in seconds since midnight, with NaN for any other cell."""
    text = text.str.lower().reset_index(drop=True)
    seconds = np.full(len(text), np.nan)
    for pattern in (_DURATION, _ISO_DURATION, _DIFFTIME):
        parts = text[text.str.fullmatch(pattern)].str.extract(pattern)
        amounts = parts.reindex(columns=list(_UNIT_SECONDS)).astype(float)
        if "half" in parts:
            on_12_hour_clock = amounts["hours"] % 12 + 12 * (parts["half"] == "p")
            amounts["hours"] = amounts["hours"].where(parts["half"].isna(), on_12_hour_clock)
        seconds[parts.index] = (amounts * pd.Series(_UNIT_SECONDS)).sum(axis=1, min_count=1)
    return seconds


def shown_decimal_mark(text: pd.Series) -> Literal[".", ",", "unclear"] | None:
    """Return the decimal mark that a column's present cells show, or None if it is not numeric or has no marks."""
    if not text.str.contains("[.,]").any():
        return None
    text = bare_numbers(text)
    reads_with_comma = text.str.fullmatch(rf"[-+]?\d+|{GROUPED[',']}")
    reads_with_point = text.str.fullmatch(rf"{PLAIN_NUMBER}|{GROUPED['.']}")
    mostly_comma = reads_with_comma.mean() > 0.9
    mostly_point = reads_with_point.mean() > 0.9
    if mostly_comma and (reads_with_comma & ~reads_with_point).any():
        return ","
    if mostly_point and not reads_with_comma.all():
        return "."
    if mostly_comma and text.str.contains(",").any():
        return "unclear"
    return None
