import numpy as np
import pandas as pd
import pytest

from raytab.attacks.model_free.linkage import Ranks, best_links
from raytab.risks.links import best_of, shortlists, weigh
from tests.samples import patients, table_of


def halves(frame, rows):
    table = table_of(frame)
    ranks = Ranks.of(table, table)
    return ranks.take(slice(rows)), ranks.take(slice(rows, None)), table.schema.categorical


@pytest.mark.parametrize("columns", [6, 30])  # in one byte, and in two
def test_the_shortlist_has_the_row_that_a_full_search_finds(columns):
    parts = [patients(1300, seed).add_suffix(str(seed)) for seed in range(columns // 6)]
    queries, rows, categorical = halves(pd.concat(parts, axis=1), 300)
    [shortlist] = shortlists(queries, rows, categorical, [range(columns)])
    weights = weigh(queries, rows, shortlist, range(columns))
    best_weight, best_row = best_links(queries, rows, None, 1)
    agree = best_of(shortlist, weights)[0] == best_row
    assert agree.mean() > 0.85 and weights.max(axis=1)[agree] == pytest.approx(best_weight[agree], abs=1e-4)


def test_a_shortlist_depends_on_its_own_columns_alone():
    queries, rows, categorical = halves(patients(500), 100)
    sets = [[0, 1, 2], [1, 3, 4], [0, 2, 5]]
    together = shortlists(queries, rows, categorical, sets)
    for columns, shortlist in zip(sets, together, strict=True):
        assert np.array_equal(shortlist, shortlists(queries, rows, categorical, [columns])[0])


def test_fewer_rows_than_a_shortlist_are_all_listed():
    queries, rows, categorical = halves(patients(40), 31)
    assert (shortlists(queries, rows, categorical, [[0, 1]])[0] == np.arange(9)).all()
