"""The flat views of a database, against pandas."""

import numpy as np
import pytest

from raytab.tables.geometry.clustered_search import nearest_distances
from raytab.tables.geometry.search import nearest
from raytab.tables.linked import People
from raytab.tables.linked.views import LinkedView, lookup_tables, views_of
from tests.databases import clinic, read


@pytest.mark.parametrize("seed", range(2))
def test_joins_and_summaries_equal_those_from_pandas_and_no_view_multiplies_rows(seed):
    frames = clinic(50, seed)
    database = read(train=frames).databases["train"]
    joined = frames["drug"].merge(frames["visit"]).merge(frames["patient"]).merge(frames["ward"])
    view = LinkedView("joined", "drug").of_people(database)
    ours = view.rows.to_frame()
    for name in ("drug.dose", "visit.cost", "patient.sex", "ward.beds"):
        assert ours[name].tolist() == joined[name.split(".")[1]].tolist()
    assert (view.person + 1).tolist() == joined["patient_id"].tolist()

    by_person = joined.groupby("patient_id")
    summary = People.of(database).to_frame().set_axis(range(1, 51))
    assert summary["drug (rows)"].tolist() == by_person.size().reindex(summary.index, fill_value=0).tolist()
    assert np.allclose(summary["drug.dose (mean)"], by_person["dose"].mean().reindex(summary.index), equal_nan=True)
    assert (
        summary["drug.name (commonest)"].dropna().tolist() == by_person["name"].agg(lambda own: own.mode()[0]).tolist()
    )
    profile = LinkedView("profile", "drug").of_people(database).rows.to_frame()
    assert profile["drug.dose (greatest)"].tolist() == by_person["dose"].max().tolist()
    assert profile["drug.name (count 2)"].tolist() == by_person["name"].agg(lambda own: (own == "b").sum()).tolist()

    assert all(len(view.of_release(database)) <= len(frames[view.table]) for view in views_of(database))
    assert lookup_tables(database) == ("ward",)


def test_a_sample_of_rows_keeps_everyone_and_equally_many_of_each():
    rows = LinkedView("table", "visit").of_people(read(train=clinic(50, 0)).databases["train"])
    counts = np.bincount(rows.person)
    kept = np.bincount(rows.sampled(np.minimum(counts, 3).sum(), np.random.default_rng(0)).person)
    assert kept.tolist() == np.minimum(counts, 3).tolist()


def test_the_clustered_search_finds_every_copy_and_nearly_every_nearest_row():
    rng = np.random.default_rng(0)
    rows = (rng.random((3000, 4)) @ rng.random((4, 16))).astype(np.float32)
    queries = np.vstack([rows[:100], rows[100:400] + rng.normal(0, 0.1, (300, 16)).astype(np.float32)])
    found, exact = nearest_distances(queries, rows, 3, exact_rows=100), nearest(queries, rows, 3).distance
    assert not found[:100, 0].any()
    assert np.isclose(found, exact).mean() > 0.99
