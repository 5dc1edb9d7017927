"""Choosing each column's form, from the user's declaration or else from the release."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raytab.tables.forms.bands import Bands, real_numbers
from raytab.tables.forms.base import Form
from raytab.tables.forms.codes import Groups, OneMissingLabel, Pooled, Prefix
from raytab.tables.forms.periods import PERIODS, Period
from raytab.tables.forms.steps import Steps
from raytab.tables.io.cells import Cells
from raytab.tables.table import SECONDS, Kind

Declared = str | Mapping[str, Sequence[object]]
_CHOICES = f"exact, bands, bands:left, bands:right, {', '.join(PERIODS)}, prefix:N or pooled:LABEL"


@dataclass(frozen=True)
class Formed:
    """A column in the real tables and in the releases, after some forms have been applied."""

    kind: Kind
    real: list[Cells]
    releases: list[Cells]
    applied: tuple[str, ...] = ()  # the forms' descriptions

    @property
    def release(self) -> Cells:
        """All the releases' cells as one column."""
        first, *others = self.releases
        return first.holding(pd.concat([cells.text for cells in self.releases], ignore_index=True)) if others else first

    def under(self, form: Form | None) -> "Formed":
        """Return the column in a further form. None changes nothing."""
        if form is None:
            return self
        real, releases = list(map(form.of_real, self.real)), list(map(form.of_release, self.releases))
        return Formed(form.kind(self.kind), real, releases, (*self.applied, form.description))


def in_release_form(column: Formed, declared: Declared | None) -> Formed:
    """Return the column with the real tables in the releases' form, which is recognised unless it is declared."""
    if declared is not None:
        return _declared(column, declared)
    each = {_recognised(Formed(column.kind, column.real, [cells])).applied for cells in column.releases[1:]}
    first = _recognised(Formed(column.kind, column.real, column.releases[:1]))
    if len(column.releases) == 1:
        return first
    if (
        len(
            {tuple(re.sub(r"\d+ bands|rounded half.*", "", form) for form in forms) for forms in (*each, first.applied)}
        )
        > 1
    ):
        # The real tables can take one form only, and the coarser would hide what the finer release reveals.
        raise column.releases[0].error("the releases give this column in different forms. Audit them one at a time.")
    return _recognised(column)


def _recognised(column: Formed) -> Formed:
    real, release = column.real, column.release
    if column.kind in SECONDS:
        if _are_years(release) or _are_steps_of_years(column):
            return _recognised(_as_years(column))
        return column.under(Period.recognise(real, release))
    if column.kind == "boolean":
        return column
    numeric = column.kind in ("number", "integer")
    bands = Bands.recognise(real, release)
    if bands and (numeric or np.mean(~np.isnan(real_numbers(real[0]))[real[0].present]) > 0.5):
        return column.under(bands)
    if numeric and not np.isnan(release.numbers[release.present]).any():
        return column.under(Steps.recognise(real, release))
    column = column.under(Prefix.recognise(real, release, masked_only=numeric))
    if column.kind != "category":
        return column
    column = column.under(Pooled.recognise(column.real, column.release))
    return column.under(OneMissingLabel.recognise(column.real, column.release))


def _declared(column: Formed, declared: Declared) -> Formed:
    if not isinstance(declared, str):
        return column.under(Groups(declared))
    real, release = column.real, column.release
    name, _, argument = declared.partition(":")
    form: Form | None
    if declared == "exact":
        return column
    if name == "bands" and argument in ("", "left", "right"):
        column = _as_years(column) if column.kind in SECONDS else column
        form = Bands.recognise(column.real, release, argument or None)
    elif declared in PERIODS:
        form = Period.recognise(real, release, declared)
    elif name == "prefix" and argument.isdecimal() and int(argument):
        column = column.under(Prefix.declared(real, int(argument)))
        return column.under(Pooled.recognise(column.real, column.release))
    elif name == "pooled" and argument:
        form = Pooled.recognise(real, release, argument)
    else:
        raise release.error(f"--form takes {_CHOICES}, and not '{declared}'.")
    if form is None:
        raise release.error(f"the cells cannot be read in the declared form '{declared}'.")
    return column.under(form)


def _are_years(release: Cells) -> bool:
    """Say whether a release gives a column of dates as bands of years, such as 1960-1964 or <1935."""
    band = r"\W?[12]\d{3}(?:\D{1,4}[12]\d{3}\W?|'?s|\+)|[<>≤≥]=? ?[12]\d{3}"
    return bool(release.plain is None and release.matching(band).any())


def _are_steps_of_years(column: Formed) -> bool:
    """Say whether a release gives a column of dates as every few years, such as 1960 for the whole decade."""
    release = column.release
    return release.plain is not None and Steps.recognise(_as_years(column).real, release) is not None


def _as_years(column: Formed) -> Formed:
    years = [cells.holding(pd.Series(cells.seconds.astype("datetime64[s]")).dt.year) for cells in column.real]
    return Formed("integer", years, column.releases, ("years",))
