import numpy as np
import pandas as pd
import pytest

from raytab.metrics.checks.copies import Compared, check_copies
from raytab.metrics.checks.matches import reuse_p_value
from raytab.tables import Table
from tests.samples import patients, table_of

CODES = table_of(pd.DataFrame({"a": [0, 1], "b": [0, 1]})).schema


@pytest.mark.parametrize(("train", "holdout", "values"), [(1600, 200, 1000), (600, 300, 500), (300, 300, 20)])
def test_chance_matches_are_rarely_called_copying(train, holdout, values):
    rng = np.random.default_rng(0)
    trials = [
        [Table(CODES, 1.0 * rng.integers(0, values, (n, 2))) for n in (train, holdout, train)] for _ in range(200)
    ]
    found = [check_copies([Compared(*tables)]) for tables in trials]
    assert sum(copies.train_rows > 0 for copies in found) > 100
    assert sum(copies.excess for copies in found) <= 7


def test_copies_show_beside_a_small_holdout_with_a_few_duplicates():
    rows = table_of(patients(3300))
    train, holdout = rows.take(slice(1600)), rows.take(slice(1597, 1700))
    copies = check_copies([Compared(train, holdout, rows.take(np.r_[:35, 1700:3300]))])
    assert (copies.train_rows, copies.holdout_rows, copies.excess) == (35, 0, True)


def measurements(copies_by_changed_column, holdout_copies=0):
    """Return tables of six columns. The release copies training rows, with a new value in the column given, if any."""
    table = table_of(pd.DataFrame(np.random.default_rng(0).normal(size=(900, 6)), columns=list("abcdef")))
    train, holdout, fresh = (table.take(slice(start, start + 300)) for start in (0, 300, 600))
    values, start = fresh.values.copy(), 0
    for changed, count in copies_by_changed_column.items():
        kept = [j for j, name in enumerate("abcdef") if name != changed]
        values[start : start + count, kept] = train.values[start : start + count, kept]
        start += count
    values[start : start + holdout_copies] = holdout.values[:holdout_copies]
    return [Compared(train, holdout, Table(table.schema, values))]


@pytest.mark.parametrize(
    ("copied", "column", "rows"),
    [
        ({None: 1}, None, 1),
        ({"c": 30}, "c", 30),
        ({"a": 20, "c": 60, "e": 30}, "c", 60),
        ({None: 30, "c": 15}, None, 30),
        ({None: 30, "c": 45}, "c", 75),
    ],
)
def test_a_column_is_named_if_far_more_rows_are_equal_without_it(copied, column, rows):
    copies = check_copies(measurements(copied))
    assert (copies.excess, copies.except_column, copies.train_rows) == (True, column, rows)
    assert (copies.train_share, copies.holdout_share) == (pytest.approx(rows / 300), 0)


def test_matches_apart_from_a_column_are_corrected_for_every_column():
    [release] = measurements({"c": 30}, holdout_copies=3)
    copies = check_copies([release])
    assert copies.p_value == pytest.approx(60 * reuse_p_value(release.matches("c")), rel=1e-9, abs=0)
    assert copies.holdout_share == pytest.approx(0.01)
    assert release.matches("c").surprise == pytest.approx(5 * np.log(600))
    assert not check_copies(measurements({"c": 5}, holdout_copies=3)).excess
