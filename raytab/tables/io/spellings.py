"""Making one column's values agree across tables that different programs have written.

Each function takes the column in every table, the first table's first, and returns them respelt.
"""

import re
import unicodedata
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from raytab.tables.io import dates
from raytab.tables.io.cells import MISSING, Cells
from raytab.tables.io.encoding import TRUTH, fold
from raytab.tables.io.kinds import FEW_VALUES, holds_durations
from raytab.tables.io.numbers import DASHES, PLAIN_NUMBER
from raytab.tables.table import SECONDS, Kind

_TIME_UNITS = np.array([1e-9, 1e-6, 1e-3, 1, 60, 3600, 86_400])  # in seconds


def respell(kind: Kind, tables: list[Cells]) -> list[Cells]:
    """Return the column with the differences undone that programs make to values of this kind."""
    if kind in SECONDS:
        return _one_clock(_one_century(tables))
    if kind == "category":
        return [tables[0], *(_with_labels_of(tables[0], cells) for cells in tables[1:])]
    if kind in ("number", "integer"):
        return _durations_as_numbers([_truth_as_numbers(cells, tables[0]) for cells in tables])
    return tables


def relabel(cells: Cells, labels: pd.Series) -> Cells:
    """Return the column with new labels, one for each of its `distinct_labels`."""
    return cells.holding(labels.astype("str").iloc[cells.codes].reset_index(drop=True))


def _one_century(tables: list[Cells]) -> list[Cells]:
    """Give two-digit years the same century in every table: that of any four-digit years."""
    years = [dates.short_years(cells.date_spellings) for cells in tables]
    short = [len(own) > 0 or "%y" in (cells.date_format or "") for cells, own in zip(tables, years, strict=True)]
    if not any(short):
        return tables
    known = [cells.seconds for cells, is_short in zip(tables, short, strict=True) if not is_short]
    seconds = pd.Series(np.concatenate([[], *known])).dropna()
    if len(seconds):
        last_year = 1970 + round((seconds.min() + seconds.max()) / 2 / (365.25 * SECONDS["date"])) + 49
    else:
        every = pd.to_datetime(np.concatenate([cells.seconds for cells in tables]), unit="s").dropna()
        last_year = dates.likeliest_last_year(every.year.to_numpy() % 100) if len(every) else None
    return [replace(cells, last_year=last_year) for cells in tables]


def _one_clock(tables: list[Cells]) -> list[Cells]:
    """If some tables have lost their time zone, compare all by the clock, unless their times agree better as UTC."""
    zoned = [(dates.without_zone(cells.date_spellings) != cells.date_spellings).any() for cells in tables]
    if all(zoned) or not any(zoned):
        return tables
    by_clock = [
        replace(cells, series=relabel(cells, dates.without_zone(cells.date_spellings)).series) if has_zone else cells
        for cells, has_zone in zip(tables, zoned, strict=True)
    ]

    def agreements(columns: list[Cells]) -> int:
        seconds = np.concatenate([cells.seconds for cells in columns])
        has_zone = np.repeat(zoned, [len(cells.series) for cells in columns])
        return int(np.isin(seconds[~has_zone], seconds[has_zone]).sum())

    return by_clock if agreements(by_clock) > agreements(tables) else tables


def _truth_as_numbers(cells: Cells, first: Cells) -> Cells:
    """Read True and False as 1 and 0, where the first table has only those."""
    if cells.plain is not None or not np.isin(first.numbers[first.present], (0, 1)).all():
        return cells
    truth = cells.spellings.str.lower().map(TRUTH).map({"true": "1", "false": "0"})
    return relabel(cells, truth.fillna(cells.spellings))


def _durations_as_numbers(tables: list[Cells]) -> list[Cells]:
    """Express durations in the unit of any table that has plain numbers, or else in whole days or in seconds."""
    spelt = [holds_durations(cells) for cells in tables]
    if not any(spelt):
        return tables
    seconds = np.concatenate([cells.durations for cells, is_spelt in zip(tables, spelt, strict=True) if is_spelt])
    numbers = np.concatenate(
        [[], *(cells.numbers for cells, is_spelt in zip(tables, spelt, strict=True) if not is_spelt)]
    )
    if _are_clock_digits(numbers) and np.nanmax(seconds) < SECONDS["date"]:
        in_minutes = [
            cells if is_spelt else cells.holding(cells.numbers // 100 * 60 + cells.numbers % 100)
            for cells, is_spelt in zip(tables, spelt, strict=True)
        ]
        tables, unit = in_minutes, 60
    elif np.nansum(np.abs(numbers)) and np.nansum(np.abs(seconds)):
        ratio = np.nanmean(np.abs(seconds)) / np.nanmean(np.abs(numbers))
        unit = _TIME_UNITS[np.abs(np.log(_TIME_UNITS / ratio)).argmin()]
    else:
        unit = 1 if np.nansum(seconds % SECONDS["date"]) else SECONDS["date"]
    converted = []
    for cells, is_spelt in zip(tables, spelt, strict=True):
        if is_spelt and (unreadable := cells.present & np.isnan(cells.durations)).any():
            raise cells.error("not a duration or a time of day, as the rest of this column is.", unreadable)
        converted.append(cells.holding(cells.durations / unit) if is_spelt else cells)
    return converted


def _are_clock_digits(numbers: np.ndarray) -> bool:
    """Say whether numbers are times such as 1430. Many counts of minutes would not all end in less than 60."""
    distinct = np.unique(numbers[~np.isnan(numbers)])
    on_the_clock = (distinct >= 0) & (distinct < 2400) & (distinct % 1 == 0) & (distinct % 100 < 60)
    return bool(np.count_nonzero(distinct > 100) > FEW_VALUES and on_the_clock.all())


def _with_labels_of(first: Cells, cells: Cells) -> Cells:
    """Give a label the first table's spelling, if it has just one like it, and this table does not use that one too."""
    theirs, ours = set(first.label_counts.index), set(cells.label_counts.index)
    unused = defaultdict(list)
    for label in theirs - ours:
        unused[meaning(label)].append(label)
    respelt = {label: unused[meaning(label)][0] for label in ours - theirs if len(unused[meaning(label)]) == 1}
    return relabel(cells, cells.distinct_labels.map(lambda label: respelt.get(label, label))) if respelt else cells


def meaning(label: str) -> str:
    """Return what a label means, whether it is written 007 or 7, NA or nothing, Yes or 1, E11.9 or E119."""
    plain = re.sub(DASHES, "-", fold(re.sub(r"^b'(.*?) *'$", r"\1", label)))  # pandas writes SAS's text as bytes
    if plain in MISSING:
        return ""
    if re.fullmatch(PLAIN_NUMBER, plain):
        plain = repr(float(plain)).removesuffix(".0") if len(plain) < 16 else plain.lstrip("0")
    elif re.search(r"[^\W\d_]", plain):
        unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", plain))
        plain = re.sub(r"(?<=[^\W_])[ ._-]+(?=[^\W_])", "", unaccented)
    return TRUTH.get(plain, plain)
