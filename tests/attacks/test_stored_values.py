import numpy as np
import pandas as pd

from raytab.attacks import Evidence, Release
from raytab.attacks.evidence import Encoding
from raytab.attacks.stored_values import StoredValues
from raytab.metrics.leakage.roc import Roc
from raytab.tables.geometry.quantiles import NormalQuantiles
from tests.samples import table_of

ROWS = table_of(pd.DataFrame(np.random.default_rng(0).normal(size=(1800, 2))))


def roc(trained_on):
    encoding = Encoding(ROWS.schema, NormalQuantiles.fit(trained_on.values).knots, len(trained_on))
    evidence = Evidence(Release("release", ROWS.take(slice(1200)), None, None), 0, {"encoding": encoding})
    return Roc.of(StoredValues().score(evidence), np.arange(1200) < 600)


def test_each_quantile_gives_away_the_two_members_around_it():
    assert 70 <= roc(ROWS.take(slice(600))).hits(0) <= 2 * (2 * 18 + 2)  # 20 quantiles a column, two of them extremes


def test_the_quantiles_of_other_rows_give_away_nobody():
    assert roc(ROWS.take(slice(1200, None))).hits(0) == 0
