"""Rows as TabDiff sees them: numbers made normal, and labels as codes."""

from dataclasses import dataclass

import numpy as np

from raytab.generators.base import State
from raytab.tables import Schema, Table
from raytab.tables.geometry.quantiles import GaussianCodec, NormalQuantiles


@dataclass(frozen=True)
class MixedCodec:
    """The table's columns in order, then a two-label column for each that has missing numbers."""

    gaussian: GaussianCodec
    seen: np.ndarray  # for each label of each discrete column, whether a training row has it

    @classmethod
    def fit(cls, table: Table) -> "MixedCodec":
        return cls(GaussianCodec.fit(table), np.zeros(sum(label_counts(table.schema)), bool)).seeing(table)

    def seeing(self, table: Table) -> "MixedCodec":
        """The same transform, with this table's labels among those seen."""
        starts = np.cumsum([0, *label_counts(table.schema)])[:-1]
        seen = self.seen.copy()
        seen[self.encode(table)[:, self.discrete].astype(int) + starts] = True
        return MixedCodec(self.gaussian, seen)

    @property
    def discrete(self) -> np.ndarray:
        categorical = self.gaussian.schema.categorical
        return np.pad(categorical, (0, self.gaussian.width - len(categorical)), constant_values=True)

    def encode(self, table: Table) -> np.ndarray:
        x, columns = self.gaussian.encode(table), table.values.shape[1]
        x[:, :columns] = np.where(table.schema.categorical, table.values, x[:, :columns])
        x[:, columns:] = x[:, columns:] > 0
        return x

    def decode(self, x: np.ndarray) -> Table:
        table = self.gaussian.decode(x)
        codes = x[:, : table.values.shape[1]]
        return Table(table.schema, np.where(table.schema.categorical, codes, table.values))

    def arrays(self) -> dict[str, np.ndarray]:
        return {"knots": self.gaussian.quantiles.knots, "integers": self.gaussian.seen, "labels": self.seen}

    @classmethod
    def restore(cls, schema: Schema, state: State) -> "MixedCodec":
        gaussian = GaussianCodec(schema, NormalQuantiles(state.arrays["knots"]), state.arrays["integers"])
        return cls(gaussian, state.arrays["labels"])


def label_counts(schema: Schema) -> list[int]:
    """Of each discrete column. The whole vocabulary counts, so that any candidate row can be scored."""
    labels = [len(column.labels) for column in schema.features if column.categorical]
    return labels + [2 for column in schema.features if column.nullable]
