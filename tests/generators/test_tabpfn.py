import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

from raytab.generators import parse_recipe
from raytab.support.errors import InputError, RunError
from tests.generators.support import fit, two_groups
from tests.samples import table_of


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "tabpfn", None)
    with pytest.raises(InputError, match=r"pip install '\.\[tabpfn\]'"):
        fit("tabpfn", table_of(two_groups(32)))


def test_weights_are_not_fetched_unasked(monkeypatch, tmp_path):
    tabpfn_settings = pytest.importorskip("tabpfn.settings").settings.tabpfn
    monkeypatch.setattr(tabpfn_settings, "model_cache_dir", tmp_path)
    with pytest.raises(InputError, match=r"tabpfn-v2-classifier.*generator\.download"):
        parse_recipe("tabpfn").check(table_of(two_groups(32)).schema)


def test_weights_of_ones_own_must_not_be_a_pickle():
    with pytest.raises(InputError, match="safetensors"):
        parse_recipe({"name": "tabpfn", "classifier": "weights.ckpt"})


def test_the_wrong_weights_are_named(tabpfn_weights):
    model = fit("tabpfn", table_of(two_groups(32)), **tabpfn_weights | {"classifier": tabpfn_weights["regressor"]})
    with pytest.raises(RunError, match="holds a v2 classifier"):
        model.sample(5, seed=0)


def test_many_labels_and_several_contexts(tabpfn_weights):
    labels = [f"label {i}" for i in range(25)]
    table = table_of(pd.DataFrame({"a": labels * 4, "b": np.arange(100) / 3}))
    made = fit("tabpfn", table, **tabpfn_weights, batch_size=40).sample(101, seed=0).to_frame()
    assert len(made) == 101 and set(made["a"]) <= set(labels) and made["a"].nunique() > 10


def test_draws_follow_the_predictions(tabpfn_weights, monkeypatch):
    """Random weights predict nothing, so estimators that have understood the table stand in for them."""
    import tabpfn

    def two_bars(self, features, output_type):
        borders = SimpleNamespace(borders=torch.tensor([0, 0.1, 0.9, 1]))
        return {"criterion": borders, "logits": torch.tensor([[0.7, 0, 0.3]]).log().expand(len(features), 3)}

    monkeypatch.setattr(tabpfn.TabPFNRegressor, "predict", two_bars)
    monkeypatch.setattr(tabpfn.TabPFNClassifier, "predict_proba", lambda _, x: np.eye(2)[(x[:, 0] > 5) * 1])
    table = table_of(two_groups(60)[["level", "colour"]])
    made = fit("tabpfn", table, **tabpfn_weights).sample(2000, seed=0).to_frame()
    assert ((made["level"] > 5) == (made["colour"] == "red")).all()
    assert (made["level"] > 5).mean() == pytest.approx(0.3, abs=0.03)
    assert made["level"].nunique() == 2000 and not made["level"].between(1, 9).any()
