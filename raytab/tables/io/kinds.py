"""Deciding what kind of values a column holds."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from raytab.tables.io.cells import MISSING, Cells
from raytab.tables.io.numbers import BEYOND_LIMIT
from raytab.tables.table import SECONDS, Kind

_ID_WORDS = "id|uid|uuid|guid|nbr|key|index|mrn|ssn"
_NUMBERED = "patient|subject|record|case|customer|member|policy|nhs|hospital|phone"
_ID_NAME = re.compile(
    rf"(?:(?i:^|[\W_])(?i:{_ID_WORDS}|(?:{_NUMBERED})[\W_]?(?:no|num|number))|[a-z]I[dD])$"
    r"|^(?:Unnamed: 0|\.\.\.1|row\.?names)$"
)
# Labels among numbers: V57, 3rd, 12A, and 1.2.840.1.
_CODE = r"[A-Za-z]{1,2}\d[\w.]*|\d+(?:st|nd|rd|th|[A-Z]|[a-c])\d*|\d+(?:\.\d+){3,}"
_WITH_UNIT = r"[$€£¥]? ?-?\d[\d.,]* ?[^\d\s]{0,6}"
FEW_VALUES = 30
_EXACT_INTEGERS = 2**53  # beyond this, a float cannot tell neighbouring integers apart


def named_like_id(name: str) -> bool:
    """Say whether a column's name, such as `patient_id`, suggests an identifier."""
    return bool(_ID_NAME.search(name))


def infer_kind(name: str, real: Sequence[Cells]) -> Kind:
    """Return the kind of a column, from the real tables alone."""
    if not any(cells.present.any() for cells in real):
        return "category"
    if any(cells.date_format for cells in real):
        return date_kind(real)
    numbers = np.concatenate([cells.numbers[cells.present] for cells in real])
    if not np.isnan(numbers).any() and not _are_range_labels(real):
        if (numbers != numbers.round()).any():
            return "number"
        return "id" if _identifies_rows(name, real) else "integer"
    if any(cells.looks_like_date.sum() > 0.9 * cells.present.sum() for cells in real):
        return date_kind(real)
    labels = pd.concat([cells.distinct_labels for cells in real]).drop_duplicates()
    if len(labels) < 10 and set(labels.str.lower()) <= {"true", "false", "1", "0", *MISSING}:
        return "boolean"
    if named_like_id(name) and _mostly_distinct(real):
        return "id"
    # A few times of day, such as the starts of shifts, serve as well as labels.
    if any(cells.series.dtype.kind == "m" or (len(labels) > FEW_VALUES and holds_durations(cells)) for cells in real):
        return "number"
    if len(labels) <= FEW_VALUES:
        return "category"
    _refuse_spoilt_numbers(real, share_numeric=float(np.mean(~np.isnan(numbers))))
    filled = real[0].labels[real[0].present]
    return "id" if filled.nunique() > 0.9 * max(len(filled), 20) else "category"


def are_compact_dates(real: Sequence[Cells], others: Sequence[Cells]) -> bool:
    """Say whether real integers such as 20240131 are dates, which only another table's spelling can show."""
    if not any(cells.looks_like_date.sum() > 0.9 * cells.present.sum() for cells in others):
        return False
    return all(cells.matching(r"[12]\d{7}(?:\.0|\d{6})?")[cells.present].all() for cells in real)


def holds_durations(cells: Cells) -> bool:
    """Say whether nearly all the present cells are durations or times of day."""
    return np.count_nonzero(~np.isnan(cells.durations)) > 0.9 * cells.present.sum()


def holds_row_names(cells: Cells) -> bool:
    """Say whether a first column that has no name only names its rows. Dates and fractions say more than that."""
    fractions = np.nan_to_num(cells.numbers) % 1
    return not fractions.any() and not cells.looks_like_date.any() and _mostly_distinct([cells])


def date_kind(real: Sequence[Cells]) -> Kind:
    """Return "datetime" if any of these dates has a time of day, and otherwise "date"."""
    timed = any((np.nan_to_num(cells.seconds) % SECONDS["date"]).any() for cells in real)
    return "datetime" if timed else "date"


def _are_range_labels(real: Sequence[Cells]) -> bool:
    """Say whether the column has a few labels such as 1, 2 and >2, and is not a measurement with a limit."""
    spelt = [cells for cells in real if cells.plain is None]
    limited = any(cells.matching(f"{BEYOND_LIMIT}.*").any() for cells in spelt)
    return limited and pd.concat([cells.distinct_labels for cells in real]).nunique() <= FEW_VALUES


def _mostly_distinct(real: Sequence[Cells]) -> bool:
    first = real[0]
    enough = min(max(len(first.series) / 2, 15), 1000)
    # The first rows nearly always settle it, and counting a million distinct labels is slow.
    return any(cells.distinct_labels.nunique() > enough for cells in (first.holding(first.series[:5000]), first))


def _identifies_rows(name: str, real: Sequence[Cells]) -> bool:
    """Say whether a column of integers identifies rows or people, and describes nothing."""
    if named_like_id(name):
        return _mostly_distinct(real)
    pooled = np.concatenate([cells.numbers for cells in real])
    for numbers in (real[0].numbers, pooled):
        # Counters never repeat, though they fill much of their range.
        if len(numbers) > FEW_VALUES and len(numbers) > np.ptp(numbers) / 3 and _all_distinct(numbers):
            return True
    if len(pooled) <= FEW_VALUES or not _all_distinct(pooled[:5000]):
        return False
    padded = real[0].series[:5000].astype("str").str.fullmatch(r"0\d{6,}").any()
    return bool(padded or _EXACT_INTEGERS < np.abs(pooled).min() < np.inf)


def _all_distinct(numbers: np.ndarray) -> bool:
    return np.ptp(numbers) + 1 >= len(numbers) and len(np.unique(numbers)) == len(numbers)


def _refuse_spoilt_numbers(real: Sequence[Cells], share_numeric: float) -> None:
    """Refuse numbers with stray text, which would otherwise become labels and lose their distances."""
    for cells in real:
        stray = cells.present & np.isnan(cells.numbers) & ~cells.matching(_CODE)
        with_units = (cells.matching(_WITH_UNIT) & ~cells.matching(_CODE)).sum() > 0.9 * cells.present.sum()
        if stray.any() and (share_numeric > 0.9 or with_units):
            raise cells.error(
                "text or a unit in a column of numbers. Remove it, or pass "
                f"--type '{cells.series.name}=category' if these are labels.",
                stray,
            )
