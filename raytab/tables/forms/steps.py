"""Bands that a release writes as plain numbers, such as 60 or 65 for every age from 60 to 69."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raytab.tables.forms.base import CLEAR_ROWS, Form, misfit
from raytab.tables.io.cells import Cells
from raytab.tables.io.kinds import FEW_VALUES
from raytab.tables.table import Kind

_ROUNDINGS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "down": np.floor,
    "half up": lambda steps: np.floor(steps + 0.5),
    "half down": lambda steps: np.ceil(steps - 0.5),
    "half to even": np.round,
    "up": np.ceil,
}
_DECIMALS = 9  # any further digits are the error of floating point


@dataclass(frozen=True)
class Steps(Form):
    """Each number is rounded to `offset` plus a multiple of `step`."""

    step: float
    offset: float
    rounding: str

    @classmethod
    def recognise(cls, real: list[Cells], release: Cells) -> "Steps | None":
        """Return the rounding if the release has a few evenly spaced values, between which most real ones lie.

        Finer steps are left to the attacks, since the counts would not show which way a release has rounded.
        """
        numbers = release.numbers[release.present]
        points = np.sort(pd.unique(numbers))
        if not 3 <= len(points) <= FEW_VALUES or not np.isfinite(points).all():
            return None
        step = float(f"{np.diff(points).min():.{_DECIMALS}g}")
        ways = [cls(step, points[0] % step, rounding) for rounding in _ROUNDINGS]
        known = real[0].numbers[real[0].present]
        if not len(known) or (ways[0]._position(points) % 1).any():
            return None
        between = np.mean(ways[0]._position(known) % 1 > 0)
        if between <= 0.5 or between * len(numbers) < CLEAR_ROWS:
            return None
        best = min(ways, key=lambda way: misfit(way, real[0], release))
        # Codes for the bands, or a generator that has collapsed, would leave many real values without a band.
        return best if np.isin(best._rounded(known), best._rounded(points)).mean() > 0.9 else None

    @property
    def description(self) -> str:
        return f"steps of {self.step:g}, rounded {self.rounding}"

    def kind(self, real_kind: Kind) -> Kind:
        return "number" if self.step % 1 or self.offset % 1 else real_kind

    def of_real(self, cells: Cells) -> Cells:
        if (cells.present & np.isnan(cells.numbers)).any():
            return cells  # which encoding then reports
        return cells.holding(self._rounded(cells.numbers))

    def _position(self, values: np.ndarray) -> np.ndarray:
        return ((values - self.offset) / self.step).round(_DECIMALS)

    def _rounded(self, values: np.ndarray) -> np.ndarray:
        return self.offset + self.step * _ROUNDINGS[self.rounding](self._position(values))
