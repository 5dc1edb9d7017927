import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from raytab.generators import parse_recipe
from raytab.support.errors import InputError
from tests.generators.support import Notebook, fit, two_groups
from tests.samples import patients, table_of


def test_smote_gives_exactly_the_midpoints_of_neighbours_in_a_class():
    rng = np.random.default_rng(0)
    points, classes = rng.normal(size=(20, 2)) * [1, 50], rng.choice(["a", "b"], 20)
    table = table_of(pd.DataFrame({"class": classes, "x": points[:, 0], "y": points[:, 1]}))
    distance = cdist(points, points, "seuclidean")
    distance[(classes[:, None] != classes) | np.eye(20, dtype=bool)] = np.inf
    expected = {
        (classes[i], *((points[i] + points[j]) / 2).round(8)) for i in range(20) for j in distance[i].argsort()[:3]
    }
    made = fit("smote", table, target="class", neighbors=3).sample(3000, seed=0).to_frame()
    assert set(made.round(8).itertuples(index=False, name=None)) == expected


def test_smote_without_alpha_fills_the_line():
    table = table_of(pd.DataFrame({"x": [0.5, 1.5], "class": ["a", "a"]}))
    x = fit("smote", table, alpha=None).sample(2000, seed=0).values[:, 0]
    assert np.quantile(x, [0.1, 0.5, 0.9]) == pytest.approx([0.6, 1, 1.4], abs=0.04)


@pytest.mark.parametrize(
    ("values", "classes"), [([4, 1, 9, 2, None], [1, 0, 1, 0, -1]), ([1, 5, 5, 5, 5], [0, 1, 1, 1, 1])]
)
def test_a_numeric_target_is_cut_at_its_median(values, classes):
    assert parse_recipe("smote").classes(table_of(pd.DataFrame({"y": values}))).tolist() == classes


def test_smote_says_when_it_must_copy():
    journal = Notebook()
    table = table_of(pd.DataFrame({"x": [0.5, 1.5, 7.5], "class": ["a", "a", "b"]}))
    assert set(fit("smote", table).sample(50, 0, journal).values[:, 0]) == {1, 7.5}
    assert "alone in its class, as 1 of" in journal.warnings[0]


def test_a_misspelt_target_is_refused():
    with pytest.raises(InputError, match="Did you mean 'smoker'"):
        fit("smote", table_of(patients(32)), target="smokr")


def test_copy_gives_each_row_once_before_any_twice():
    table = table_of(patients(40))
    keys = fit("copy", table).sample(80, seed=0).row_keys
    assert sorted(keys[:40]) == sorted(keys[40:]) == sorted(table.row_keys)


def test_independent_keeps_shapes_and_loses_dependence():
    real = two_groups(500)
    made = fit("independent", table_of(real)).sample(5000, seed=0).to_frame()
    assert set(made["level"]) <= set(real["level"])
    shares = (made["colour"] == "red").groupby(made["group"]).mean()
    assert shares.tolist() == pytest.approx([(real["colour"] == "red").mean()] * 2, abs=0.04)
