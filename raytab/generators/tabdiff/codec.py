"""Rows as TabDiff sees them: numbers made normal, and labels as codes."""

from dataclasses import dataclass

import numpy as np

from raytab.generators.base import State
from raytab.tables import Schema, Table
from raytab.tables.geometry.quantiles import GaussianCodec, NormalQuantiles


@dataclass(frozen=True)
class MixedCodec:
    """Encodes a table for TabDiff: numbers as standard normals, and labels as their codes.

    The table's columns come in order, then a two-label "is missing" column for each that has missing numbers. Those
    and the categorical columns are the discrete ones.
    """

    gaussian: GaussianCodec
    seen: np.ndarray  # for each label of each discrete column, whether a training row has it

    @classmethod
    def fit(cls, table: Table) -> "MixedCodec":
        """Return a codec with the quantiles and labels of `table`."""
        none_seen = np.zeros(sum(label_counts(table.schema)), bool)
        return cls(GaussianCodec.fit(table), none_seen).with_labels_of(table)

    def with_labels_of(self, table: Table) -> "MixedCodec":
        """Return the same codec with the labels of `table` also marked as seen, so that they can be sampled."""
        starts = np.cumsum([0, *label_counts(table.schema)])[:-1]
        seen = self.seen.copy()
        codes = self.encode(table)[:, self.discrete].astype(int)
        seen[codes + starts] = True
        return MixedCodec(self.gaussian, seen)

    @property
    def discrete(self) -> np.ndarray:
        """A mask of the encoded columns that hold codes."""
        categorical = self.gaussian.schema.categorical
        return np.pad(categorical, (0, self.gaussian.width - len(categorical)), constant_values=True)

    def encode(self, table: Table) -> np.ndarray:
        """Return `table` as float32, with one row for each of its rows."""
        x = self.gaussian.encode(table)
        columns = table.values.shape[1]
        x[:, :columns] = np.where(table.schema.categorical, table.values, x[:, :columns])
        x[:, columns:] = x[:, columns:] > 0
        return x

    def decode(self, x: np.ndarray) -> Table:
        """Invert `encode`."""
        table = self.gaussian.decode(x)
        codes = x[:, : table.values.shape[1]]
        return Table(table.schema, np.where(table.schema.categorical, codes, table.values))

    def arrays(self) -> dict[str, np.ndarray]:
        """Return the arrays to store with a model."""
        return {"knots": self.gaussian.quantiles.knots, "integers": self.gaussian.seen, "labels": self.seen}

    @classmethod
    def restore(cls, schema: Schema, state: State) -> "MixedCodec":
        """Rebuild a codec from a state that includes its `arrays`."""
        gaussian = GaussianCodec(schema, NormalQuantiles(state.arrays["knots"]), state.arrays["integers"])
        return cls(gaussian, state.arrays["labels"])


def label_counts(schema: Schema) -> list[int]:
    """Return the number of labels in each discrete column.

    Labels that no training row has are counted too, so that the attacks can score any candidate row.
    """
    labels = [len(column.labels) for column in schema.features if column.categorical]
    return labels + [2 for column in schema.features if column.nullable]
