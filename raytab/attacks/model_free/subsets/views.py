"""Views: the ways in which a column of a real row can match a column of a synthetic one."""

import itertools
import zlib
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd

from raytab.tables import Table

CANDIDATE, REFERENCE, SYNTHETIC = range(3)  # the roles of rows
_BIN_COUNTS = (16, 128)
_MOST_PAIRS = 20_000  # all the pairs of 200 columns
_CACHED_VIEWS = 64  # besides the exact ones


@dataclass(frozen=True)
class View:
    """One value for each row: a column as it is, its quantile bin, whether it is missing, or a difference of two."""

    kind: Literal["exact", "bin", "missing", "difference"]
    columns: tuple[int, ...]
    bins: int = 0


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
            for bins in _BIN_COUNTS
            if not column.categorical and self._distinct[j] > bins
        ]

    def missing_views(self) -> list[View]:
        """Return a view of whether each column that can be missing is."""
        columns = enumerate(self.features)
        return [View("missing", (j,)) for j, column in columns if column.nullable or "" in column.labels]

    def difference_views(self) -> list[View]:
        """Return the differences of numbers, and of dates. If there are too many, neighbouring columns go first."""
        units = {
            j: column.kind if column.kind in ("date", "datetime") else "number"
            for j, column in enumerate(self.features)
            if not column.categorical and self._distinct[j] > _BIN_COUNTS[0]
        }
        columns = list(units)
        pairs = (pair for gap in range(1, len(columns)) for pair in zip(columns, columns[gap:], strict=False))
        comparable = (pair for pair in pairs if units[pair[0]] == units[pair[1]])
        return [View("difference", pair) for pair in itertools.islice(comparable, _MOST_PAIRS)]

    def _stacked_column(self, j: int) -> np.ndarray:
        return np.concatenate([table.values[:, j] for table in self.tables])

    def _hashes(self, view: View) -> np.ndarray:
        """Hash each row's value. Each view has its own hash function, so the key of a subset can be their sum."""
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
            real = values[(self.role != SYNTHETIC) & ~np.isnan(values)]
            edges = np.quantile(real, np.arange(1, view.bins) / view.bins)
            return np.where(np.isnan(values), np.nan, np.searchsorted(edges, values))
        if view.kind == "difference":
            other = self._column(view.columns[1])
            # Twelve digits of the operands survive a subtraction; the rest is rounding error.
            size = np.fmax.reduce((np.abs(values) + np.abs(other))[: self.sizes[CANDIDATE]], initial=1e-30)
            return np.round((values - other) / 10 ** (np.ceil(np.log10(size)) - 12))
        with np.errstate(over="ignore"):
            return values if column.whole else values.astype(np.float32)  # as a release may have been stored
