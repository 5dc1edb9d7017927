"""The neural generators on a GPU, held to the CPU."""

import contextlib
import pickle

import numpy as np
import pytest
import torch

from raytab.generators import load_model, save_model
from raytab.generators.saving import pack, unpack
from tests.generators.support import Notebook, fit
from tests.pretend_gpu import on_cpu
from tests.samples import patients, table_of

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("gpu")]

TABLE = table_of(patients(60))
# Each of these saves four checkpoints.
SETTINGS = {"tabddpm": {"steps": 400, "precision": "float32"}, "tabdiff": {}, "tabsyn": {}, "ctgan": {}, "tvae": {}}
ON = {"cpu": on_cpu, "cuda": contextlib.nullcontext}
every_generator = pytest.mark.parametrize("name", SETTINGS)


@pytest.fixture(autouse=True)
def short_tabsyn_rounds(monkeypatch):
    monkeypatch.setattr("raytab.generators.tabsyn.training._STEPS_BETWEEN_SYNCS", 5)


def train(name, **arguments):
    return fit(name, TABLE, **SETTINGS[name] | arguments)


def weight_gap(first, second):
    """The difference that 90% of two states' weights are within. Adam magnifies rounding where a gradient is 0."""
    names = [name for name in first.arrays if "weight" in name and not name.startswith(("kept", "average"))]
    return np.quantile(
        np.concatenate([np.abs(first.arrays[name] - second.arrays[name]).ravel() for name in names]), 0.9
    )


def agreement(first, second):
    """The share of cells in which two samples agree, up to rounding."""
    tolerance = 0.01 * np.nanstd(TABLE.values, axis=0)
    return np.isclose(first.values, second.values, rtol=0, atol=tolerance, equal_nan=True).mean()


@pytest.fixture
def same_draws(monkeypatch):
    """Draw every device's random numbers on the CPU, so that a seed means the same on both."""
    on_host = {}

    def drawn_on_host(draw):
        def wrapper(*args, generator, device=None):
            if generator.device.type == "cpu":
                return draw(*args, generator=generator)
            twin = on_host.setdefault(generator, torch.Generator().manual_seed(generator.initial_seed()))
            args = [value.cpu() if isinstance(value, torch.Tensor) else value for value in args]
            return draw(*args, generator=twin).to(generator.device)

        return wrapper

    for name in ("rand", "randn", "randint", "randperm"):
        monkeypatch.setattr(torch, name, drawn_on_host(getattr(torch, name)))
    choose = drawn_on_host(lambda *args, generator, draw=torch.multinomial: draw(*args, True, generator=generator))
    monkeypatch.setattr(torch, "multinomial", lambda *args, replacement, generator: choose(*args, generator=generator))
    for module in ("training", "sampler"):  # a graph cannot hold the host's draws
        monkeypatch.setattr(f"raytab.generators.tabddpm.{module}.graphed", lambda step, *_: step)


@every_generator
def test_with_the_same_draws_training_and_sampling_match_the_cpu(name, same_draws):
    short = {"steps": 10} if name == "tabddpm" else {}
    model = train(name, **short)
    with on_cpu():
        expected = train(name, **short)
        rates = {key: rate / 2 for key, rate in expected.recipe if key.endswith("learning_rate")}
        slower = train(name, **rates, **short)
        expected_rows = unpack(pack(expected)).sample(100, seed=1)
    assert (model.device.type, expected.device.type) == ("cuda", "cpu")
    assert weight_gap(model.state(), expected.state()) < weight_gap(slower.state(), expected.state()) / 10
    assert agreement(unpack(pack(expected)).sample(100, seed=1), expected_rows) > 0.95


@every_generator
def test_a_seed_gives_the_same_bits_twice(name):
    first, second = (train(name, **{"steps": 30} if name == "tabddpm" else {}) for _ in range(2))
    np.testing.assert_equal(first.state().arrays, second.state().arrays)


@every_generator
def test_a_saved_or_pickled_model_gives_the_same_rows_and_loads_without_a_gpu(name, tmp_path):
    journal = Notebook()
    model = fit(name, TABLE, journal=journal)
    rows = model.sample(50, 1, journal)
    save_model(model, tmp_path)
    for copy in (load_model(tmp_path), pickle.loads(pickle.dumps(model))):
        assert copy.device.type == "cuda" and agreement(copy.sample(50, 1, journal), rows) > 0.99
    assert not [warning for warning in journal.warnings if "capture" in warning]
    with on_cpu():
        loaded = load_model(tmp_path)
        assert loaded.device.type == "cpu" and agreement(loaded.sample(50, 1), rows) < 0.7  # from other random numbers
    np.testing.assert_equal(loaded.state().arrays, model.state().arrays)


@every_generator
def test_training_resumes_on_the_same_device_and_on_the_other(name):
    whole = {device: Notebook() for device in ON}
    for device, journal in whole.items():
        with ON[device]():
            train(name, journal=journal)

    gaps = {}
    for first, second in [("cuda", "cuda"), ("cuda", "cpu"), ("cpu", "cuda")]:
        start, *_, third, last = whole[first].checkpoints
        resumed = Notebook(resume_from=third)
        with ON[second]():
            train(name, journal=resumed)
        [ours] = resumed.checkpoints
        assert (third.facts["device"], ours.facts["device"], resumed.shares) == (first, second, [1])
        for counter in [key for key in last.arrays if key.endswith("step")]:
            assert ours.arrays[counter] == last.arrays[counter] > 0
        gaps[first, second] = weight_gap(ours, last)
        assert gaps[first, second] < weight_gap(start, last) / 2
    # Only the same kind of device can go on with the same random numbers.
    assert gaps["cuda", "cuda"] < gaps["cuda", "cpu"] / 4


@pytest.mark.parametrize("name", ["tabddpm", "tabdiff"])
def test_a_model_from_the_cpu_is_fine_tuned_on_the_gpu(name):
    with on_cpu():
        parent = fit(name, TABLE)
    tuned = fit(name, TABLE, seed=1, parent=parent, learning_rate=1e-5)
    assert tuned.device.type == "cuda" and 0 < weight_gap(tuned.state(), parent.state()) < 1e-3


def test_tabpfn_matches_the_cpu(tabpfn_weights):
    model = fit("tabpfn", table_of(patients(40)[["weight", "ward"]]), **tabpfn_weights)
    assert model.recipe.estimator("classifier", seed=0).device.type == "cuda"
    rows = model.sample(50, seed=0)
    with on_cpu():
        expected = model.sample(50, seed=0)
    assert np.isclose(rows.values, expected.values, rtol=0.01).mean() > 0.9  # on a GPU it computes in float16
