from collections import Counter

import numpy as np
import pandas as pd
import pytest

from raytab.attacks import Evidence, Release
from raytab.attacks.model_free.subsets.attack import Subsets
from raytab.attacks.model_free.subsets.matching import Subset
from raytab.attacks.model_free.subsets.views import Stack, View
from raytab.metrics.leakage.roc import Roc
from raytab.tables import Table
from tests.samples import patients, table_of

AGE, DOSE, WARD, SMOKER = (View("exact", (j,)) for j in (0, 2, 3, 5))


def stack(seed=0):
    rows = table_of(patients(700, seed))
    return Stack(rows.take(slice(300)), rows.take(slice(300, 500)), rows.take(np.r_[:60, 500:700]))


@pytest.mark.parametrize("views", [[AGE], [AGE, WARD], [DOSE, SMOKER, AGE]])
def test_scores_match_a_plain_count(views):
    rows = stack()
    candidates, reference, synthetic = (
        [repr(row) for row in table.values[:, [view.columns[0] for view in views]].tolist()] for table in rows.tables
    )
    real, released = Counter(candidates + reference), Counter(synthetic)
    sizes = Counter(real.values())
    again = min((2 * sizes[2] + 1) / (sizes[1] + 1), 1)
    plain = [np.log1p(released[key] / ((real[key] - 1 + again) * 260 / 500)) for key in candidates]
    assert Subset.of(rows, *views).scores() == pytest.approx(plain)


@pytest.mark.parametrize("seed", range(5))
def test_leaving_out_rows_that_match_nothing_changes_no_figure(seed):
    rows = stack(seed)
    grown, whole = (
        Subset.of(rows, AGE).adding(WARD).adding(DOSE).adding(SMOKER),
        Subset.of(rows, AGE, WARD, DOSE, SMOKER),
    )
    assert len(grown.keys) < len(whole.keys) / 2
    assert grown.scores() == pytest.approx(whole.scores())
    assert grown.strength == pytest.approx(whole.strength)


def attack(values, kept):
    """Return the AUC and the first columns named, when the release is fresh but for the columns `kept`."""
    rows = table_of(pd.DataFrame(values))
    members, others, reference, fresh = (rows.take(slice(start, None, 4)) for start in range(4))
    released = fresh.values.copy()
    released[:, kept] = members.values[:, kept]
    release = Release("release", Table.concat([members, others]), Table(rows.schema, released), None)
    evidence = Evidence(release, 0, {"reference": reference})
    auc = Roc.of(Subsets().score(evidence), np.arange(2 * len(members)) < len(members)).auc
    return auc, [int(name) for name in next(iter(Subsets().scores_by_columns(evidence)))]


@pytest.mark.parametrize(
    ("columns", "values", "kept"), [(12, 8, [1, 4, 7, 10]), (60, 100, [5, 41]), (30, 2, list(range(8, 24)))]
)
def test_columns_that_leak_only_together_are_found_and_named(columns, values, kept):
    auc, named = attack(np.random.default_rng(0).integers(0, values, (2000, columns)), kept)
    assert auc > 0.9 and set(named) <= set(kept)


def test_the_search_finds_nothing_in_fresh_rows():
    aucs = [attack(np.random.default_rng(seed).integers(0, 8, (800, 8)), [])[0] for seed in range(12)]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.025)
