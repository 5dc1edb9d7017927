"""Relational quality, against pandas and against a database whose links are shuffled."""

import numpy as np
import pytest
from scipy.stats import ks_2samp

from raytab.metrics.quality.relational import measure_relational_quality
from tests.databases import clinic, read

VISITS = "visit.patient_id → patient"


def measure(real, synthetic):
    tables = read(train=real, synthetic=synthetic)
    return measure_relational_quality(*tables.databases.values(), tables.keys["synthetic"])


def test_cardinality_and_trends_equal_those_from_pandas():
    real, synthetic = (clinic(200, seed) for seed in (0, 1))
    for frames in (real, synthetic):
        frames["patient"] = frames["patient"][["patient_id", "age"]]
        frames["visit"] = frames["visit"].drop(columns=["day", "stay"])
    synthetic["visit"].loc[::7, "patient_id"] = 1
    counts = [f["visit"]["patient_id"].value_counts().reindex(range(1, 201), fill_value=0) for f in (real, synthetic)]
    ours, theirs = (f["visit"].merge(f["patient"])[["age", "cost"]].corr().iloc[0, 1] for f in (real, synthetic))

    link = measure(real, synthetic).links[VISITS]
    assert link.cardinality == pytest.approx(1 - ks_2samp(*counts).statistic)
    assert link.trends == pytest.approx(1 - abs(ours - theirs) / 2)
    assert link.counts_in_range == pytest.approx(199 / 200)


def test_shuffled_links_lose_the_trends_and_orphans_are_counted():
    real = clinic(300, 0)
    copy = measure(real, real)
    assert (copy.cardinality, copy.cross_table_trends, copy.distant_trends, copy.valid_keys) == (1, 1, 1, True)

    whose = np.random.default_rng(0).permutation(real["visit"]["patient_id"])
    whose[:10] = 9999
    shuffled = measure(real, real | {"visit": real["visit"].assign(patient_id=whose)})
    assert shuffled.links[VISITS].trends < 0.97
    assert shuffled.links[VISITS].valid_keys == pytest.approx(1 - 10 / len(whose))
    assert not shuffled.valid_keys
    assert set(shuffled.shapes.values()) == {1}
