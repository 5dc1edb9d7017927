"""`Table`, the form that all rows take once they are read, and the `Schema` that describes its columns.

A schema's fields are part of `Table.digest`, and so of every model's key. Adding one orphans the stored models.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from raytab.support.caching import cached_property
from raytab.support.settings import Settings

Kind = Literal["number", "integer", "date", "datetime", "boolean", "category", "id"]
SECONDS = {"date": 86_400, "datetime": 1}  # the seconds in one unit of each kind


class Column(Settings):
    """One column's name and kind, with what is needed to turn its encoded values back into cells."""

    name: str
    kind: Kind
    labels: tuple[str, ...] = ()  # of a category or boolean, in code order; "" is a missing value
    nullable: bool = False  # whether a numeric column has missing values

    @property
    def categorical(self) -> bool:
        """Whether the values are codes, which are positions in `labels`."""
        return self.kind in ("category", "boolean")

    @property
    def whole(self) -> bool:
        """Whether only whole values are valid: codes, integers, days or seconds."""
        return self.kind != "number"

    def decode(self, values: np.ndarray) -> pd.Series:
        """Return encoded `values` in the column's own type: labels, booleans, dates, integers or floats."""
        if self.categorical:
            return self._typed_labels().iloc[values.astype(int)].reset_index(drop=True)
        if self.kind in SECONDS:
            seconds = pd.Series(values.round() * SECONDS[self.kind]).astype("Int64")
            return pd.to_datetime(seconds, unit="s")
        if self.kind == "integer":
            return pd.Series(values.round()).astype("Int64" if self.nullable else "int64")
        return pd.Series(values)

    def _typed_labels(self) -> pd.Series:
        """Return the labels as booleans or integers where that loses nothing, and otherwise as text."""
        labels = pd.Series([label or None for label in self.labels], dtype="str")
        if self.kind == "boolean":
            truth = labels.map({"true": True, "false": False})
            return truth.astype("boolean" if labels.hasnans else "bool")
        if all(re.fullmatch(r"0|-?[1-9]\d{0,17}|", label) for label in self.labels):
            return labels.astype("Int64" if labels.hasnans else "int64")
        return labels


class Schema(Settings):
    """The columns of a table in their original order, including any identifiers."""

    columns: tuple[Column, ...]

    @property
    def features(self) -> tuple[Column, ...]:
        """The columns whose values a `Table` holds: all but identifiers, which are neither modelled nor compared."""
        return tuple(column for column in self.columns if column.kind != "id")

    @property
    def names(self) -> list[str]:
        """The names of the features."""
        return [column.name for column in self.features]

    @property
    def categorical(self) -> np.ndarray:
        """A mask of the features that are categorical."""
        return np.array([column.categorical for column in self.features], dtype=bool)


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Encoded rows and their schema. `values` is a float64 matrix of rows × features.

    Categories are codes, dates are days since 1970, datetimes are seconds since 1970, and a missing number is NaN.
    """

    schema: Schema
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"Table({len(self)} rows × {self.values.shape[1]} columns)"  # never cell values

    def take(self, rows: np.ndarray | slice) -> "Table":
        """Return the rows that an array of positions, a mask or a slice selects."""
        return Table(self.schema, self.values[rows])

    @staticmethod
    def concat(tables: Sequence["Table"]) -> "Table":
        """Return the rows of `tables`, which must share a schema, as one table."""
        return Table(tables[0].schema, np.concatenate([table.values for table in tables]))

    @cached_property
    def digest(self) -> str:
        """A SHA-256 digest of the schema and the rows in order, which identifies the table in models' keys."""
        content = hashlib.sha256(self.schema.model_dump_json().encode())
        content.update(_canonical(self.values).tobytes())
        return content.hexdigest()

    @cached_property
    def row_keys(self) -> np.ndarray:
        """A hash of each row, which is equal for equal rows, even if one of them has been rounded to float32."""
        fractional = np.array([not column.whole for column in self.schema.features])
        with np.errstate(over="ignore"):
            values = np.where(fractional, self.values.astype(np.float32), self.values)
        return pd.util.hash_pandas_object(pd.DataFrame(_canonical(values)), index=False).to_numpy()

    def to_frame(self) -> pd.DataFrame:
        """Return the rows in their original columns and types. Identifier columns count up from 1."""
        feature_values = iter(self.values.T)
        fresh_ids = pd.Series(np.arange(1, len(self) + 1))
        columns = {}
        for column in self.schema.columns:
            columns[column.name] = fresh_ids if column.kind == "id" else column.decode(next(feature_values))
        return pd.DataFrame(columns)


def _canonical(values: np.ndarray) -> np.ndarray:
    """Return `values` with one bit pattern for NaN and one for zero, so that equal values hash alike."""
    return np.where(np.isnan(values), np.nan, values + 0.0)
