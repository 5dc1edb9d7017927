"""Views: the ways in which a column of a real row can match a column of a synthetic one."""

import itertools
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd

from raytab.attacks.model_free.subsets.disguises import likeliest_factor, likeliest_offset, resolution
from raytab.tables import Table
from raytab.tables.table import SECONDS

ViewKind = Literal[
    "exact", "bin", "missing", "rounded", "truncated", "moved", "scaled", "difference", "sum", "ratio", "product"
]
CANDIDATE, REFERENCE, SYNTHETIC = range(3)  # the roles of rows
# For each number of bins, the distinct values that a column needs. The finest bins see through slight noise.
_BINS = {16: 16, 128: 128, 2**11: 128, 2**15: 128}
_MANY_VALUES = 16
_KNOTS = 128
# All pairs of 200 columns, and of 45.
_MOST_PAIRS: dict[ViewKind, int] = {"difference": 20_000, "sum": 1000, "ratio": 1000, "product": 1000}
_CACHED_VIEWS = 64  # besides the exact ones


@dataclass(frozen=True)
class View:
    """One value for each row, computed from one column or two."""

    kind: ViewKind
    columns: tuple[int, ...]
    bins: int = 0  # of equal share, for "bin"
    step: float = 0  # for "rounded", "truncated", "moved" and "scaled"
    offset: float = 0  # for "moved": the steps that the release has added
    factor: float = 1  # for "scaled": what the release has multiplied by


class Stack:
    """The candidates, the reference and the synthetic rows, one under another, with a hash of each view of them."""

    def __init__(self, candidates: Table, reference: Table, synthetic: Table) -> None:
        self.tables = (candidates, reference, synthetic)
        self.features = candidates.schema.features
        self.sizes = np.array([len(table) for table in self.tables])
        self.role = np.repeat([CANDIDATE, REFERENCE, SYNTHETIC], self.sizes)
        self.hashes = lru_cache(len(self.features) + _CACHED_VIEWS)(self._hashes)
        self._distinct = [len(pd.unique(column)) for column in candidates.values.T]
        self._column = lru_cache(_CACHED_VIEWS)(self._stacked_column)

    def first(self, rows: int) -> "Stack":
        """Return the first rows of each table, which are a random sample."""
        return Stack(*(table.take(slice(rows)) for table in self.tables))

    def exact_views(self) -> list[View]:
        """Return the exact view of each column that varies."""
        return [View("exact", (j,)) for j, distinct in enumerate(self._distinct) if distinct > 1]

    def binned_views(self) -> list[View]:
        """Return the coarser views of the numbers and dates that have enough values to need them."""
        return [
            View("bin", (j,), bins)
            for j, column in enumerate(self.features)
            for bins, needed in _BINS.items()
            if not column.categorical and self._distinct[j] > needed
        ]

    def missing_views(self) -> list[View]:
        """Return a view of whether each column that can be missing is."""
        columns = enumerate(self.features)
        return [View("missing", (j,)) for j, column in columns if column.nullable or "" in column.labels]

    def rounded_views(self) -> list[View]:
        """Return views that round a column as the release does, where the release is coarser than the real rows."""
        views = []
        for j, (candidates, _, synthetic) in self._quantities():
            step = resolution(synthetic)
            if step > resolution(candidates):
                views += [View("rounded", (j,), step=step), View("truncated", (j,), step=step)]
        return views

    def moved_views(self) -> list[View]:
        """Return, for each column, the views that undo the likeliest offset and factor of all its values."""
        views = []
        for j, parts in self._quantities():
            step = resolution(parts[CANDIDATE])
            if offset := likeliest_offset(*((values / step).round() for values in parts)):
                views.append(View("moved", (j,), step=step, offset=offset))
            if (factor := likeliest_factor(*parts)) != 1:
                views.append(View("scaled", (j,), step=resolution(parts[SYNTHETIC]), factor=factor))
        return views

    def pair_views(self) -> list[View]:
        """Return the differences, sums, ratios and products of columns. Of too many, neighbouring columns go first."""
        units = {
            j: column.kind if column.kind in SECONDS else "number"
            for j, column in enumerate(self.features)
            if not column.categorical and self._distinct[j] > _MANY_VALUES
        }
        columns = list(units)
        views = []
        for kind, most in _MOST_PAIRS.items():
            pairs = (pair for gap in range(1, len(columns)) for pair in zip(columns, columns[gap:], strict=False))
            suitable = (pair for pair in pairs if units[pair[0]] == units[pair[1]])
            if kind != "difference":  # dates can only be subtracted
                suitable = (pair for pair in suitable if units[pair[0]] == "number")
            views += [View(kind, pair) for pair in itertools.islice(suitable, most)]
        return views

    def _quantities(self) -> Iterator[tuple[int, list[np.ndarray]]]:
        """Yield each column of numbers or dates that has many values, with those that are present in each table."""
        for j, column in enumerate(self.features):
            if not column.categorical and self._distinct[j] > _MANY_VALUES:
                parts = [table.values[~np.isnan(table.values[:, j]), j] for table in self.tables]
                if all(len(part) and 0 < part.std() < np.inf for part in parts):
                    yield j, parts

    def _stacked_column(self, j: int) -> np.ndarray:
        return np.concatenate([table.values[:, j] for table in self.tables])

    def _hashes(self, view: View) -> np.ndarray:
        """Hash each row's value. Each view has its own hash function, so the key of a subset can be their sum."""
        with np.errstate(all="ignore"):  # a ratio may be infinite or NaN, which hash like any other value
            values = self._values(view).astype(float)
        canonical = np.where(np.isnan(values), np.nan, values + 0.0)
        salt = np.uint64(zlib.crc32(repr(view).encode()))
        return pd.util.hash_array(canonical.view(np.uint64) ^ salt)

    def _values(self, view: View) -> np.ndarray:
        column = self.features[view.columns[0]]
        values = self._column(view.columns[0])
        if view.kind == "missing":
            return values == column.labels.index("") if column.categorical else np.isnan(values)
        if view.kind == "bin":
            levels = np.linspace(0, 1, _KNOTS + 1)
            knots = np.quantile(values[(self.role != SYNTHETIC) & ~np.isnan(values)], levels)
            return np.floor(np.interp(values, knots, levels) * view.bins)
        if view.kind in ("rounded", "moved"):
            return np.round(values / view.step) - view.offset * (self.role == SYNTHETIC)
        if view.kind == "scaled":
            return np.round(values * np.where(self.role == SYNTHETIC, 1, view.factor) / view.step)
        if view.kind == "truncated":
            return np.floor(values / view.step + 1e-6)
        if view.kind == "exact":
            return values if column.whole else values.astype(np.float32)  # as a release may have been stored
        other = self._column(view.columns[1])
        if view.kind in ("ratio", "product"):
            return np.round(1e5 * np.log(np.abs(values / other if view.kind == "ratio" else values * other)))
        # Twelve digits of the operands survive an addition; the rest is rounding error.
        size = np.fmax.reduce((np.abs(values) + np.abs(other))[: self.sizes[CANDIDATE]], initial=1e-30)
        combined = values + other if view.kind == "sum" else values - other
        return np.round(combined / 10 ** (np.ceil(np.log10(size)) - 12))
