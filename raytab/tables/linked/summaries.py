"""Tables with one row for each person, which summarise the rows that hang from them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from raytab.support.caching import cached_property
from raytab.tables.linked.database import NO_ROW, LinkedTables
from raytab.tables.table import Column, Schema, Table

_MOST_COUNTED_LABELS = 24  # of one column; further labels share a count with others


@dataclass(frozen=True)
class Feature:
    """A column of a table that is derived from a database."""

    column: Column
    values: np.ndarray
    origin: str  # the user's column that it comes from, as `table.column`


@dataclass(frozen=True, eq=False, repr=False)
class People(Table):
    """A summary row for each person of a database, which it keeps for the attacks that look at every table.

    It stands for the database wherever an audit expects a table. Rows that are taken from it are a plain `Table`.
    """

    database: LinkedTables

    @classmethod
    def of(cls, database: LinkedTables) -> "People":
        """Summarise each person by their root row, and by the count, means and commonest labels of their other rows."""
        root, *others = database.structure.owned
        features = list(features_of(database.tables[root], root))
        for table in others:
            own = features_of(database.tables[table], table)
            features += _summary(_Grouped.of(table, own, database.person[table], len(database)))
        summary = as_table(features, len(database))
        return cls(summary.schema, summary.values, database)

    @cached_property
    def digest(self) -> str:
        """The digest of the whole database."""
        return self.database.digest


def features_of(rows: Table, table: str) -> Iterator[Feature]:
    """Yield the features of the table called `table`, each named `table.column`."""
    for column, values in zip(rows.schema.features, rows.values.T, strict=True):
        name = f"{table}.{column.name}"
        yield Feature(column.model_copy(update={"name": name}), values, name)


def as_table(features: Sequence[Feature], rows: int) -> Table:
    """Return features that have so many `rows` as a table."""
    values = np.column_stack([np.empty((rows, 0)), *(feature.values for feature in features)])
    return Table(Schema(columns=tuple(feature.column for feature in features)), values)


def with_missing_label(column: Column) -> Column:
    """Return a categorical column that has the empty label. The other labels keep their codes."""
    return column if "" in column.labels else column.model_copy(update={"labels": (*column.labels, "")})


@dataclass(frozen=True)
class _Grouped:
    """The rows of one table that have a person."""

    name: str
    features: list[Feature]
    person: np.ndarray
    people: int

    @classmethod
    def of(cls, table: str, features: Iterable[Feature], person: np.ndarray, people: int) -> "_Grouped":
        owned = person != NO_ROW
        return cls(table, [replace(own, values=own.values[owned]) for own in features], person[owned], people)

    def count(self) -> Feature:
        name = f"{self.name} (rows)"
        return Feature(Column(name=name, kind="integer"), self.total(None), name)

    def total(self, weights: np.ndarray | None) -> np.ndarray:
        return np.bincount(self.person, weights, minlength=self.people).astype(float)

    def mean(self, feature: Feature) -> Feature:
        with np.errstate(invalid="ignore"):
            means = self.total(np.nan_to_num(feature.values)) / self.total(~np.isnan(feature.values))
        return _number(feature, "mean", means)

    def extreme(self, feature: Feature, name: str, keep: np.ufunc) -> Feature:
        extremes = np.full(self.people, np.nan)
        keep.at(extremes, self.person, feature.values)
        return _number(feature, name, extremes)

    def commonest(self, feature: Feature) -> Feature:
        column = with_missing_label(feature.column).model_copy(update={"name": f"{feature.origin} (commonest)"})
        width = len(column.labels)
        pairs, counts = np.unique(self.person * width + feature.values.astype(int), return_counts=True)
        ranked = pairs[np.argsort(-counts, kind="stable")]
        people, first = np.unique(ranked // width, return_index=True)
        codes = np.full(self.people, float(column.labels.index("")))
        codes[people] = ranked[first] % width
        return Feature(column, codes, feature.origin)

    def label_counts(self, feature: Feature) -> Iterator[Feature]:
        for code in range(min(len(feature.column.labels), _MOST_COUNTED_LABELS)):
            column = Column(name=f"{feature.origin} (count {code + 1})", kind="integer")
            yield Feature(column, self.total(feature.values % _MOST_COUNTED_LABELS == code), feature.origin)


def _number(feature: Feature, statistic: str, values: np.ndarray) -> Feature:
    return Feature(Column(name=f"{feature.origin} ({statistic})", kind="number", nullable=True), values, feature.origin)


def _summary(grouped: _Grouped) -> Iterator[Feature]:
    yield grouped.count()
    for feature in grouped.features:
        yield grouped.commonest(feature) if feature.column.categorical else grouped.mean(feature)


def profile(table: str, columns: Iterable[Feature], person: np.ndarray, people: int) -> list[Feature]:
    """Describe each person's rows of one table: their count, each label's count, and each number's mean and range.

    The count comes first. Rows that are each commonplace, such as diagnosis codes, can be unique as a set.
    """
    grouped = _Grouped.of(table, columns, person, people)
    features = [grouped.count()]
    for feature in grouped.features:
        if feature.column.categorical:
            features += grouped.label_counts(feature)
        else:
            extremes = grouped.extreme(feature, "least", np.fmin), grouped.extreme(feature, "greatest", np.fmax)
            features += [grouped.mean(feature), *extremes]
    return features
