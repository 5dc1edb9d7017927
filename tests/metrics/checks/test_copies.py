import numpy as np
import pandas as pd
import pytest

from raytab.metrics.checks.copies import Compared, check_copies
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
