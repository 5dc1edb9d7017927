"""Rows as points, for distances and densities."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from raytab.tables.table import Schema, Table

MAX_ONE_HOT = 48
_FAR = 1e4  # standard deviations; beyond this, float32 distances would overflow or drown the rest


@dataclass(frozen=True)
class Embedding:
    """Maps rows to points: scaled numbers, a flag for each missing number, and one-hot categories.

    A column with more than `MAX_ONE_HOT` labels gets fixed random vectors of that width instead. Equal labels are
    still at distance 0 and different ones near √2, but the width does not grow with the vocabulary.
    """

    schema: Schema
    center: np.ndarray
    scale: np.ndarray

    @classmethod
    def fit(cls, table: Table, scaling: Literal["standard", "range"] = "standard") -> "Embedding":
        """Return an embedding that gives the numbers of `table` unit variance, or with "range" maps them to [-1, 1]."""
        numbers = np.ma.masked_invalid(table.values)
        if scaling == "standard":
            center = numbers.mean(axis=0)
            scale = numbers.std(axis=0)
        else:
            center = (numbers.max(axis=0) + numbers.min(axis=0)) / 2
            scale = numbers.ptp(axis=0) / 2
        constant = numbers.ptp(axis=0).filled(0) == 0
        return cls(table.schema, center.filled(0), np.where(constant, 1, scale.filled(1)))

    @property
    def widths(self) -> list[int]:
        """The number of coordinates that each column takes."""
        return [
            min(len(column.labels), MAX_ONE_HOT) if column.categorical else 1 + column.nullable
            for column in self.schema.features
        ]

    def __call__(self, table: Table) -> np.ndarray:
        """Return the rows of `table` as float32 points. A missing number is placed at its column's centre."""
        parts = []
        for j, (column, values) in enumerate(zip(self.schema.features, table.values.T, strict=True)):
            if column.categorical:
                parts.append(label_vectors(len(column.labels))[values.astype(int)])
                continue
            scaled = np.nan_to_num((values - self.center[j]) / self.scale[j]).clip(-_FAR, _FAR)
            parts.append(scaled[:, None])
            if column.nullable:
                parts.append(np.isnan(values)[:, None])
        return np.hstack(parts, dtype=np.float32)


def label_vectors(count: int) -> np.ndarray:
    """Return a unit vector for each of `count` labels: one-hot up to `MAX_ONE_HOT`, and random signs beyond."""
    if count <= MAX_ONE_HOT:
        return np.eye(count, dtype=np.float32)
    signs = np.random.default_rng(0).choice([-1, 1], size=(count, MAX_ONE_HOT))
    return (signs / np.sqrt(MAX_ONE_HOT)).astype(np.float32)
