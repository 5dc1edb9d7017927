"""The three kinds of canary. Each is drawn for one model, before any coin is tossed."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from raytab.attacks import Evidence, Release
from raytab.attacks.registry import make_attack
from raytab.attacks.suite import checked_score
from raytab.metrics.leakage.claims import CanaryKind
from raytab.tables import Column, Schema, Table
from raytab.tables.geometry.ranges import column_ranges
from raytab.tables.io.cells import label_order
from raytab.tables.table import SECONDS

_RARITY_ROWS = 20_000  # from which rare values are taken
_RARITY_BINS = 16
_SPARE_DRAWS = 3  # times the canaries wanted, since repeated ones are dropped
_DATE_LIMIT = 9e9  # seconds from 1970, so from 1685 to 2255, which programs that count nanoseconds can hold


@dataclass(frozen=True)
class CanarySet(ABC):
    """The canaries of one kind for one model, which is trained on the rows of `base` and some of the canaries."""

    attacks: ClassVar[tuple[str, ...]]
    needs: ClassVar[str]  # what a table must have for this kind

    base: Table
    rows: Table

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    @abstractmethod
    def draw(cls, population: Table, base: Table, most: int, rng: np.random.Generator) -> Self:
        """Return up to `most` canaries, or as many as the table allows."""

    def with_base(self, included: np.ndarray) -> Table:
        """Return the base rows and then the canaries that the mask marks, with no trace of the other canaries."""
        return Table.concat([self.base, self.rows.take(included)])

    @abstractmethod
    def score(self, attack: str, synthetic: Table, seed: int) -> np.ndarray:
        """Return a score for each canary from one of `attacks`, higher if the release suggests that it was included."""


class RareCombinations(CanarySet):
    """Rows in which each column is drawn on its own, mostly from its rare values. They lie within any public domain."""

    attacks = ("dcr", "linkage", "subsets", "mama_mia")
    needs = "combinations of values that no training row has"

    @classmethod
    def draw(cls, population: Table, base: Table, most: int, rng: np.random.Generator) -> Self:
        real = population.take(rng.choice(len(population), min(len(population), _RARITY_ROWS), replace=False))
        columns = [
            rng.choice(values, _SPARE_DRAWS * most, p=_favouring_rare(values, column))
            for column, values in zip(real.schema.features, real.values.T, strict=True)
        ]
        drawn = Table(base.schema, np.column_stack(columns))
        distinct = ~pd.Index(drawn.row_keys).duplicated() & ~np.isin(drawn.row_keys, base.row_keys)
        return cls(base, drawn.take(distinct).take(slice(most)))

    def score(self, attack: str, synthetic: Table, seed: int) -> np.ndarray:
        # Differential privacy must hold against an attacker who knows every other training row.
        evidence = Evidence(Release("canaries", self.rows, synthetic, None), seed, {"reference": self.base})
        return checked_score(make_attack(attack, {}), evidence)


def _favouring_rare(values: np.ndarray, column: Column) -> np.ndarray:
    """Return a chance for each value, such that a label or bin that occurs n times is drawn in proportion to 1/√n."""
    cells = values
    if not column.categorical:
        low, high = column_ranges(values[:, None])[:, 0]
        cells = np.floor(_RARITY_BINS * (values - low) / (high - low or 1))
    codes = pd.factorize(cells, use_na_sentinel=False)[0]
    weights = np.bincount(codes)[codes] ** -1.5
    return weights / weights.sum()


@dataclass(frozen=True)
class OutOfRange(CanarySet):
    """Real rows with one number or date moved a whole range beyond the population's.

    A second canary beyond the same end of a column would hide the first, so a model has at most two for each column.
    """

    attacks = ("extremes",)
    needs = "columns of numbers or dates"

    columns: np.ndarray
    directions: np.ndarray  # 1 for a canary above the range, and −1 for one below

    @classmethod
    def draw(cls, population: Table, base: Table, most: int, rng: np.random.Generator) -> Self:
        ends = []
        ranges = column_ranges(population.values).T
        present = ~np.isnan(base.values).all(axis=0)
        for j in np.flatnonzero(~base.schema.categorical & present):
            low, high = ranges[j]
            span = high - low or max(abs(high), 1)
            kind = base.schema.features[j].kind
            limit = _DATE_LIMIT // SECONDS[kind] if kind in SECONDS else np.inf
            below, above = np.clip([low - span, high + span], -limit, limit)
            ends += [(j, -1, below)] if below < low else []
            ends += [(j, 1, above)] if above > high else []
        chosen = np.array(ends).reshape(-1, 3)[rng.permutation(len(ends))[:most]]
        columns = chosen[:, 0].astype(int)
        values = population.values[rng.integers(len(population), size=len(chosen))]
        values[np.arange(len(chosen)), columns] = chosen[:, 2]
        return cls(base, Table(base.schema, values), columns, chosen[:, 1])

    def score(self, attack: str, synthetic: Table, seed: int) -> np.ndarray:
        """Return how far the release goes from the end of the base rows' range towards each canary, as a share."""
        end = (self.directions > 0).astype(int)
        known = column_ranges(self.base.values)[end, self.columns]
        released = column_ranges(synthetic.values)[end, self.columns]
        canary = self.rows.values[np.arange(len(self)), self.columns]
        return np.nan_to_num((released - known) / (canary - known)).clip(0, 1)


@dataclass(frozen=True)
class UnseenLabels(CanarySet):
    """Real rows with one label replaced by a random one that is found nowhere else.

    `rows` has the real rows. A canary's label is kept apart, and enters a schema only when its row is included.
    """

    attacks = ("reappearance",)
    needs = "columns of labels"

    columns: np.ndarray
    labels: np.ndarray

    @classmethod
    def draw(cls, population: Table, base: Table, most: int, rng: np.random.Generator) -> Self:
        features = base.schema.features
        eligible = [j for j, column in enumerate(features) if column.kind == "category"]
        count = most if eligible else 0
        columns = np.resize(rng.permutation(eligible), count).astype(int)
        # A column of numeric codes gets another such code, so that its type does not change.
        prefixes = {j: "" if _has_numeric_labels(features[j]) else "canary-" for j in eligible}
        numbers = 10**8 + rng.choice(9 * 10**8, count, replace=False)
        labels = np.array([f"{prefixes[j]}{number}" for j, number in zip(columns, numbers, strict=True)], dtype=str)
        known = {j: set(features[j].labels) for j in eligible}
        new = np.array([label not in known[j] for j, label in zip(columns, labels, strict=True)], dtype=bool)
        rows = population.take(rng.integers(len(population), size=np.count_nonzero(new)))
        return cls(base, rows, columns[new], labels[new])

    def with_base(self, included: np.ndarray) -> Table:
        table = super().with_base(included)
        values = table.values.copy()
        changed = {}
        for j in np.unique(self.columns[included]):
            column = table.schema.features[j]
            own = self.columns[included] == j
            new = self.labels[included][own].tolist()
            # The labels are sorted as a file's would be, so that a code does not mark a canary.
            labels = pd.Index(sorted([*column.labels, *new], key=lambda label: label_order(label.casefold())))
            values[:, j] = labels.get_indexer(column.labels)[values[:, j].astype(int)]
            values[len(self.base) + np.flatnonzero(own), j] = labels.get_indexer(new)
            changed[column.name] = column.model_copy(update={"labels": tuple(labels)})
        return Table(Schema(columns=tuple(changed.get(c.name, c) for c in table.schema.columns)), values)

    def score(self, attack: str, synthetic: Table, seed: int) -> np.ndarray:
        """Return 1 for each canary whose label is in the release, and 0 for the others."""
        scores = np.zeros(len(self))
        for j in np.unique(self.columns):
            released = np.array(synthetic.schema.features[j].labels)[np.unique(synthetic.values[:, j]).astype(int)]
            own = self.columns == j
            scores[own] = np.isin(self.labels[own], released)
        return scores


def _has_numeric_labels(column: Column) -> bool:
    return all(np.isfinite(label_order(label)[0]) for label in column.labels if label)


KINDS: dict[CanaryKind, type[CanarySet]] = {
    "rare_combination": RareCombinations,
    "out_of_range": OutOfRange,
    "unseen_label": UnseenLabels,
}
