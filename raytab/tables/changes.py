"""Changes that make a release reveal less: dropping a column, or giving its values more coarsely."""

import math
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pandas as pd

from raytab.support.errors import InputError
from raytab.support.settings import Record, unknown
from raytab.tables.io.cells import Cells, decimal_mark, shown_decimal_marks
from raytab.tables.io.files import name_key
from raytab.tables.io.loading import cells_of
from raytab.tables.io.spellings import meaning
from raytab.tables.options import TableOptions

DROP = "drop"
OTHER = "Other"
_PERIODS = {"year": "Y", "month": "M", "day": "D"}
_CHOICES = "round:STEP, year, month, day, prefix:LENGTH or pool:ROWS"


class Change(Record):
    """One change to one column. `how` is "drop", "round:STEP", "year", "month", "day", "prefix:N" or "pool:N"."""

    column: str
    how: str

    @classmethod
    def coarsening(cls, column: str, how: str) -> "Change":
        """Return the change that a user has spelt, or raise `InputError`."""
        name, _, argument = how.partition(":")
        counts = name in ("prefix", "pool") and argument.isdecimal() and int(argument) > 0
        rounds = name == "round" and 0 < pd.to_numeric(argument, errors="coerce") < math.inf
        if not (column and (counts or rounds or how in _PERIODS)):
            raise InputError(f"--coarsen takes COLUMN=HOW, where HOW is {_CHOICES}, and not '{column}={how}'")
        return cls(column=column, how=how)

    @property
    def description(self) -> str:
        """The change as an instruction, such as "drop 'income'"."""
        name, _, argument = self.how.partition(":")
        return {
            DROP: f"drop '{self.column}'",
            "round": f"round '{self.column}' to multiples of {argument}",
            "prefix": f"cut '{self.column}' to {argument} character{'s' * (argument != '1')}",
            "pool": f"pool the labels of '{self.column}' that fewer than {argument} rows have",
        }.get(name, f"give only the {name} of '{self.column}'")

    @property
    def arguments(self) -> list[str]:
        """The arguments with which `raytab amend` makes this change."""
        return ["--drop", self.column] if self.how == DROP else ["--coarsen", f"{self.column}={self.how}"]


def apply_changes(frame: pd.DataFrame, changes: Sequence[Change], options: TableOptions, source: str) -> pd.DataFrame:
    """Return `frame` with the changes made, and every other cell as it was. `source` names the table in messages."""
    names = {name_key(name): name for name in frame}
    keys = [name_key(change.column) for change in changes]
    for change, key in zip(changes, keys, strict=True):
        if key not in names:
            raise InputError(f"{source}: " + unknown("column", change.column, names.values()))
        if keys.count(key) > 1:
            raise InputError(f"the column '{change.column}' is changed twice. Give it one change.")
    rounds = any(change.how.startswith("round") for change in changes)
    mark = options.decimal or (decimal_mark(shown_decimal_marks(frame), source) if rounds else ".")
    cells = cells_of(frame, source, mark, options)
    changed = frame.copy()
    for change, key in zip(changes, keys, strict=True):
        if change.how == DROP:
            del changed[names[key]]
        else:
            changed[names[key]] = _coarsened(cells[key], change.how)
    if changed.columns.empty:
        raise InputError(f"that would drop every column of {source}")
    return changed


def _coarsened(cells: Cells, how: str) -> pd.Series:
    name, _, argument = how.partition(":")
    if name == "round":
        return _rounded(cells, argument)
    if name in _PERIODS:
        return _period_starts(cells, name)
    labels = cells.labels
    if name == "prefix":
        coarse = labels.str[: int(argument)]
    else:
        coarse = labels.mask(labels.map(cells.label_counts) < int(argument), OTHER)
    missing = (cells.distinct_labels.map(meaning) == "").to_numpy()[cells.codes]
    return coarse.mask(missing | (coarse == labels), cells.series.astype("str"))


def _rounded(cells: Cells, step: str) -> pd.Series:
    """Round halves up. Text stays text, with its decimal mark and its spelling of a missing value."""
    if (unreadable := cells.present & np.isnan(cells.numbers)).any():
        raise cells.error("only numbers can be rounded.", unreadable)
    decimals = max(-int(Decimal(step).normalize().as_tuple().exponent), 0)
    steps = np.floor((cells.numbers / float(step)).round(9) + 0.5)
    rounded = pd.Series(steps * float(step) + 0.0).round(decimals)
    if cells.series.dtype.kind in "iuf":
        return (
            rounded.astype("int64") if cells.series.dtype.kind != "f" and not (decimals or rounded.hasnans) else rounded
        )
    text = rounded.map(lambda number: f"{number:.{decimals}f}".replace(".", cells.decimal))
    return text.where(cells.present, cells.series.astype("str"))


def _period_starts(cells: Cells, unit: str) -> pd.Series:
    """Return the first day of each date's period, as an ISO date."""
    if (unreadable := cells.present & np.isnan(cells.seconds)).any():
        raise cells.error(f"only dates can be cut to the {unit}. If these are dates, pass --date-format.", unreadable)
    starts = pd.Series(cells.seconds.astype("datetime64[s]").astype(f"datetime64[{_PERIODS[unit]}]"))
    if cells.series.dtype.kind == "M":
        return starts
    return starts.dt.strftime("%Y-%m-%d").where(cells.present, cells.series.astype("str"))
