"""Which rows and people are out of the ordinary."""

import numpy as np

from raytab.metrics.quality.fidelity import bin_edges
from raytab.tables import Table

_BINS = 20
_RARE_SHARE = 0.05


def rare_rows(table: Table) -> np.ndarray:
    """Mark the rows with a category, or one of 20 equal-width bins, that at most 5% of rows share."""
    return _value_shares(table).min(axis=1) <= np.float32(_RARE_SHARE)


def unusual_people(table: Table, person: np.ndarray) -> np.ndarray:
    """Mark the 5% of people whose most unusual row is the least likely, were its columns independent."""
    surprise = -np.log(_value_shares(table)).sum(axis=1)
    highest = np.full(person.max() + 1, -np.inf)
    np.maximum.at(highest, person, surprise)
    most_unusual_first = np.argsort(-highest, kind="stable")  # people are numbered at random, which breaks ties
    unusual = np.zeros(len(highest), dtype=bool)
    unusual[most_unusual_first[: round(_RARE_SHARE * len(highest))]] = True
    return unusual


def _value_shares(table: Table) -> np.ndarray:
    """Return rows × columns: the share of rows that have the same category or bin."""
    shares = np.empty(table.values.shape, dtype=np.float32)
    for j, (column, values) in enumerate(zip(table.schema.features, table.values.T, strict=True)):
        if not column.categorical:
            values = np.where(np.isnan(values), _BINS, np.digitize(values, bin_edges(values, _BINS)[1:-1]))
        codes = values.astype(int)
        shares[:, j] = np.bincount(codes)[codes] / len(table)
    return shares
