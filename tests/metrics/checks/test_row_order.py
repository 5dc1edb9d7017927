import numpy as np
import pytest

from raytab.metrics.checks.row_order import check_row_order
from raytab.tables import Table
from tests.samples import patients, table_of


def tables(seed):
    rows = table_of(patients(900, seed))
    return [rows.take(slice(start, None, 3)) for start in range(3)]


def test_one_noisy_column_in_the_real_order_is_a_doubt():
    train, holdout, fresh = tables(0)
    values = fresh.values.copy()
    values[:, 1] = train.values[:, 1] + np.random.default_rng(0).normal(0, 12, 300)
    [doubt] = check_row_order(train, holdout, Table(train.schema, values))
    assert doubt.code == "row_order" and "'weight'" in doubt.message


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("layout", ["random", "sorted", "panel"])
def test_tables_that_only_share_a_layout_are_not(layout, seed):
    each = tables(seed)
    if layout == "sorted":
        each = [table.take(np.argsort(table.values[:, 4])) for table in each]
    if layout == "panel":
        each = [Table(table.schema, np.c_[np.arange(300) % 12, table.values[:, 1:]]) for table in each]
    assert not check_row_order(*each)


def test_the_real_order_is_found_after_other_rows():
    train, holdout, fresh = tables(0)
    assert check_row_order(train, holdout, Table.concat([fresh.take(slice(7)), train]))
