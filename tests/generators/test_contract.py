"""What every generator must do, a user's own included."""

import random
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from raytab.generators import load_model, save_model
from raytab.generators.registry import BUILT_IN
from raytab.tables import read_tables
from tests.generators.support import Interrupted, Notebook, fit, same, two_groups
from tests.samples import patients, table_of

RESAMPLE = """
import random, sys
train, out, rows, seed = sys.argv[1:]
header, *lines = open(train).readlines()
open(out, "w").writelines([header, *random.Random(seed).choices(lines, k=int(rows))])
"""


@pytest.fixture(params=[*BUILT_IN, "examples.jitter:Jitter"])
def train(request):
    name, settings = request.param, {}
    if name == "llm":
        settings = {"url": request.getfixturevalue("server").url}
    elif name == "tabpfn":
        settings = request.getfixturevalue("tabpfn_weights")
    elif name == "command":
        settings = {"command": [sys.executable, "-c", RESAMPLE, "{train}", "{out}", "{rows}", "{seed}"]}
    return lambda table, seed=0: fit(name, table, seed, **settings)


def every_kind(rows):
    rng = np.random.default_rng(1)
    return patients(rows).assign(
        patient_id=np.arange(rows) + 500,
        visits=pd.Series(rng.integers(0, 4, rows), dtype="Int64").mask(rng.random(rows) < 0.4),
        seen=pd.Timestamp("2024-03-01") + pd.to_timedelta(rng.integers(0, 10**7, rows), unit="s"),
        diet=rng.choice(["vegan", "any, really", None], rows),
        site="Ghent",
        floor=3,
    )


def test_columns_and_types_come_back_from_32_rows(train):
    table = table_of(every_kind(32))
    sample = train(table).sample(150, seed=0)
    real, made = table.to_frame(), sample.to_frame()
    assert sample.schema == table.schema and len(sample) == 150
    assert made.dtypes.to_dict() == real.dtypes.to_dict() and list(made) == list(real)
    assert made.isna().any().to_dict() == real.isna().any().to_dict()
    assert not made.isna().all().any()
    whole = sample.values[:, [column.whole for column in table.schema.features]]
    assert np.array_equal(whole, whole.round(), equal_nan=True)
    assert set(made["site"]) == {"Ghent"} and set(made["floor"]) == {3}
    for name in ("admitted", "seen", "age"):
        assert made[name].between(real[name].min(), real[name].max()).all()


def test_seeds_reproduce_and_a_saved_model_is_the_same(train, tmp_path):
    table = table_of(patients(40)[["dose", "ward", "age"]])
    model = train(table)
    first = model.sample(30, seed=1)
    assert not same(first, model.sample(30, seed=2))
    assert same(first, train(table).sample(30, seed=1))
    save_model(model, tmp_path)
    assert same(first, load_model(tmp_path, trusted=model.recipe).sample(30, seed=1))


@pytest.mark.parametrize("columns", [["age", "weight"], ["ward", "smoker"], ["weight"]], ids="+".join)
def test_a_table_of_one_column_type(train, columns):
    table = table_of(patients(32)[columns])
    model = train(table)
    values = model.sample(40, seed=0).values
    assert values.shape == (40, len(columns)) and np.isfinite(values).all()
    assert len(np.unique(values, axis=0)) > 1
    assert len(model.sample(1, seed=0)) == 1


def test_labels_of_other_tables_stay_out(train):
    rows = two_groups(32)
    others = pd.DataFrame({"level": [1.5, 2.5], "colour": ["amber", "white"], "group": ["low", "low"]})
    table = read_tables({"train": rows, "holdout": others}).tables["train"]
    assert set(train(table).sample(200, seed=0).to_frame()["colour"]) <= {"red", "blue"}


def test_the_process_keeps_its_random_streams(train):
    def streams():
        return random.getstate(), np.random.get_state()[1].tobytes(), torch.get_rng_state().numpy().tobytes()  # noqa: NPY002

    table, before = table_of(two_groups(32)), streams()
    train(table).sample(5, seed=0)
    assert streams() == before


@pytest.mark.parametrize("name", ["tabdiff", "ctgan", "tvae"])
def test_training_resumes_to_the_same_model(name):
    table, settings = table_of(patients(60)), {"epochs": 8, **({"plateau": 1} if name == "tabdiff" else {})}
    stopped = Notebook(stop_after=6)
    with pytest.raises(Interrupted):
        fit(name, table, journal=stopped, **settings)
    resumed = Notebook(resume_from=stopped.checkpoints[-1])
    model = fit(name, table, journal=resumed, **settings)
    assert resumed.shares == [7 / 8, 1]
    assert same(model.sample(50, seed=0), fit(name, table, **settings).sample(50, seed=0))
    assert not same(model.sample(50, seed=0), fit(name, table, seed=1, **settings).sample(50, seed=0))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("tabdiff", {"epochs": 300, "learning_rate": 0.01, "layers": [32], "sampling_steps": 25}),
        pytest.param(
            "tabsyn",
            {
                "autoencoder_steps": 100,
                "steps": 300,
                "learning_rate": 0.02,
                "layers": [48],
                "batch_size": 128,
                "sampling_steps": 25,
            },
            marks=pytest.mark.slow,
        ),
        ("ctgan", {"epochs": 150, "learning_rate": 0.003, "generator_layers": [32], "critic_layers": [64]}),
        ("tvae", {"epochs": 400, "learning_rate": 0.01, "layers": [32]}),
        ("smote", {}),
    ],
)
def test_dependence_between_columns_is_learned(name, settings):
    made = fit(name, table_of(two_groups(250)), **settings).sample(1000, seed=0).to_frame()
    high = made["group"] == "high"
    assert high.mean() == pytest.approx(0.3, abs=0.1)
    # Independent columns would agree 58% of the time.
    assert (high == (made["colour"] == "red")).mean() > 0.85
    assert (high == (made["level"] > 5)).mean() > 0.85
