"""Whether a release keeps the training table's order, so that a row's position says whose it is."""

import numpy as np
from scipy.stats import rankdata

from raytab.metrics.doubts import Doubt
from raytab.tables import Table

_ALIGNED_Z = 5.0  # chance reaches this less than once in a thousand audits, even with 1,000 columns
_SHARED_LAYOUT_Z = 3.0
_MOST_ROWS = 50_000
_SHUFFLES = 20
_STEADY_Z = 1.5  # the root mean square of z-scores under shuffles, which should be 1


def check_row_order(train: Table, holdout: Table, synthetic: Table) -> list[Doubt]:
    """Return a doubt if row i of the release resembles row i of the training table. The tables are in file order.

    The attacks shuffle the rows, so they cannot see this. A column that lines up with the holdout too, such as
    the month in a monthly panel, only shows a common layout. Tables of unequal length are also lined up at their ends.
    """
    tables = (train, holdout, synthetic)
    if (doubts := _check_from_first_row(*tables)) or len(train) == len(synthetic):
        return doubts
    return _check_from_first_row(*(table.take(slice(None, None, -1)) for table in tables))


def steady_columns(train: Table, person: np.ndarray, rng: np.random.Generator) -> list[int]:
    """Return the columns on which `check_row_order` holds for a table that has several rows for each person.

    A column that runs the same course for everyone, such as the month, lines up for long stretches by chance. Such
    a column is found by lining the table up with itself, after its people are put in another order.
    """
    rows = train.take(slice(_MOST_ROWS))
    people = np.unique(person[:_MOST_ROWS], return_inverse=True)[1]
    orders = (np.argsort(rng.permutation(people.max() + 1)[people], kind="stable") for _ in range(_SHUFFLES))
    by_chance = np.array([_alignment(rows, rows.take(order)) for order in orders])
    return np.flatnonzero(np.sqrt(np.square(by_chance).mean(axis=0)) < _STEADY_Z).tolist()


def _check_from_first_row(train: Table, holdout: Table, synthetic: Table) -> list[Doubt]:
    own = _alignment(train, synthetic)
    telling = _alignment(holdout, synthetic) < np.maximum(_SHARED_LAYOUT_Z, own / 5)
    if not telling.any():
        return []
    together = own[telling].sum() / np.sqrt(telling.sum() * _dependence(train, telling))
    if max(own[telling].max(), together) < _ALIGNED_Z:
        return []
    name = train.schema.names[int(np.where(telling, own, -np.inf).argmax())]
    message = (
        f"The synthetic rows follow the order of the training rows, most clearly in the column '{name}'. Whoever "
        "knows a person's position can read off their row. Shuffle the release, renumber its rows, and audit it again."
    )
    return [Doubt(code="row_order", title="the release keeps the order of the training rows", message=message)]


def _alignment(real: Table, synthetic: Table) -> np.ndarray:
    """Return a z-score for each column: how much more a row resembles its counterpart than the rows beside that.

    Comparing with the adjacent rows cancels what two tables share merely by being sorted alike.
    """
    rows = min(len(real), len(synthetic), _MOST_ROWS)
    ours = _standard_ranks(real.values[:rows])
    theirs = _standard_ranks(synthetic.values[:rows])
    contrast = theirs[1:-1] - (theirs[:-2] + theirs[2:]) / 2
    products = ours[1:-1] * contrast
    # A rare value that happens to line up is one large product, which the second term discounts.
    return products.sum(axis=0) / np.sqrt(np.maximum(1.5 * rows, (products**2).sum(axis=0)))


def _dependence(table: Table, columns: np.ndarray) -> float:
    """Return the factor by which correlated columns can inflate the variance of a sum of their z-scores."""
    ranks = _standard_ranks(table.values[:_MOST_ROWS, columns])
    return max(float(np.abs(ranks.T @ ranks / len(ranks)).sum() / columns.sum()), 1.0)


def _standard_ranks(values: np.ndarray) -> np.ndarray:
    ranks = rankdata(np.nan_to_num(values, nan=-np.inf), axis=0)
    return (ranks - ranks.mean(axis=0)) / np.maximum(ranks.std(axis=0), 1e-9)
