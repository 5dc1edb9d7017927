import numpy as np
import pandas as pd
import pytest

from raytab.attacks.model_free.linkage import Ranks, best_links, sorted_neighbors
from raytab.tables import Table
from tests.samples import patients, table_of


def plain_weight(ours, theirs, real):
    weight = 0
    for column, a, b, values in zip(real.schema.features, ours, theirs, real.values.T, strict=True):
        if np.isnan(a) or np.isnan(b):
            share = np.isnan(values).mean() if np.isnan(a) and np.isnan(b) else 1
        elif column.categorical:
            share = np.mean(values == a) if a == b else 1
        else:
            share = np.mean((values >= min(a, b)) & (values <= max(a, b)))
        weight -= np.log(share)
    return weight


@pytest.mark.parametrize("count", [1, 4])
def test_links_match_a_plain_loop(count):
    real = table_of(patients(70))
    candidates, rows = real.take(slice(30)), real.take(slice(25, None))
    weights = np.array([[plain_weight(a, b, real) for b in rows.values] for a in candidates.values])
    means, best = best_links(Ranks.of(candidates, real), Ranks.of(rows, real), None, count)
    assert means == pytest.approx(np.sort(weights)[:, -count:].mean(axis=1), rel=1e-4)
    assert np.array_equal(best, weights.argmax(axis=1))


def test_a_row_that_several_orders_find_counts_once():
    real = table_of(patients(20))
    ranks = Ranks.of(real, real)
    repeated = np.tile(np.repeat(np.arange(20), 3), (20, 1))
    assert best_links(ranks, ranks, repeated, 4)[0] == pytest.approx(best_links(ranks, ranks, None, 4)[0])


@pytest.mark.parametrize("leak", ["near copies", "three columns"])
def test_the_sort_orders_find_the_links_that_matter(leak):
    rng = np.random.default_rng(0)
    real = table_of(pd.DataFrame(rng.normal(size=(20_000, 8))))
    values = rng.normal(size=(20_000, 8))
    if leak == "near copies":
        values[:200] = real.values[:200] + rng.normal(0, 0.03, (200, 8))
    else:
        values[:200, :3] = real.values[:200, :3]
    candidates, rows = Ranks.of(real.take(slice(200)), real), Ranks.of(Table(real.schema, values), real)
    neighbors = sorted_neighbors(candidates, rows, real.schema.categorical, seed=0)
    assert np.mean(best_links(candidates, rows, neighbors, 1)[1] == np.arange(200)) > 0.95
