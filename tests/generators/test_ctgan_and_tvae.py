import numpy as np
import pandas as pd
import pytest
import torch
from torch.distributions import Categorical, Normal, kl_divergence

from raytab.generators import parse_recipe
from raytab.generators.ctgan.conditions import Conditions, TrainingSampler
from raytab.generators.ctgan.network import Critic
from raytab.generators.modes import ModeCodec, width_bound
from raytab.generators.nn.layers import linear
from raytab.support.errors import InputError, RunError
from raytab.tables import read_tables
from tests.generators.support import fit, two_groups
from tests.samples import patients, table_of


def stream(seed=0):
    return torch.Generator().manual_seed(seed)


def test_mode_normalisation_is_invertible():
    table = table_of(patients(200).drop(columns="dose").assign(gappy=lambda f: f["weight"].where(f["smoker"])))
    codec = ModeCodec.fit(table, max_modes=10, seed=0)
    decoded = codec.decode(*codec.encode(table, np.random.default_rng(0)))
    np.testing.assert_allclose(decoded.values, table.values, rtol=1e-6)
    assert codec.width <= width_bound(table.schema, 10)


def test_separate_modes_are_found():
    mean, deviation, weight = ModeCodec.fit(table_of(two_groups(1000)), max_modes=10, seed=0).modes[0].T
    assert weight[mean > 5].sum() == pytest.approx(0.3, abs=0.05)
    assert len(mean) < 10 and deviation[weight > 0.1].max() < 1.5


@pytest.mark.parametrize("name", ["ctgan", "tvae", "tabdiff"])
def test_a_column_that_only_other_tables_fill(name):
    rows = patients(32)
    table = read_tables({"train": rows.assign(dose=np.nan), "holdout": rows}).tables["train"]
    assert fit(name, table).sample(50, seed=0).to_frame()["dose"].isna().all()


def test_training_draws_labels_by_log_frequency_and_sampling_by_frequency():
    table = table_of(pd.DataFrame({"a": ["x"] * 90 + ["y"] * 10, "n": np.arange(100) / 7, "b": ["p", "q"] * 50}))
    codec = ModeCodec.fit(table, max_modes=1, seed=0)
    choices = torch.tensor(codec.encode(table, np.random.default_rng(0))[1])
    conditions = Conditions(codec, torch.device("cpu"))
    vectors, rows = TrainingSampler(conditions, choices).draw(20_000, stream())
    logs = np.log([91, 11])
    assert vectors.mean(dim=0).tolist() == pytest.approx([*logs / logs.sum() / 2, 0.25, 0.25], abs=0.01)
    has = torch.cat([torch.eye(2)[choices[rows, 0]], torch.eye(2)[choices[rows, 2]]], dim=1)
    assert (has * vectors).sum(dim=1).eq(1).all() and len(rows.unique()) == 100
    asked = conditions.for_sampling(20_000, stream()).mean(dim=0)
    assert asked.tolist() == pytest.approx([0.45, 0.05, 0.25, 0.25], abs=0.01)


def test_the_gradient_penalty_of_a_linear_critic():
    critic = Critic(width=3, layers=[4], pac=2, seed=0)
    critic.hidden, critic.output = torch.nn.ModuleList(), linear(6, 1, stream())
    real, fake = torch.randn(2, 10, 3, generator=stream())
    torch.testing.assert_close(critic.gradient_penalty(real, fake, stream()), (critic.output.weight.norm() - 1) ** 2)


def test_a_batch_must_be_whole_pacs():
    with pytest.raises(InputError, match="multiple of pac"):
        parse_recipe({"name": "ctgan", "batch_size": 32})


@torch.no_grad()
def test_the_tvae_loss_is_the_evidence_bound():
    table = table_of(patients(40))
    with torch.enable_grad():
        model = fit("tvae", table)
    codec, encoder = model.codec, linear(model.codec.width, 16, stream())
    offsets, choices = map(torch.tensor, codec.encode(table, np.random.default_rng(0)))
    one_hot = [torch.eye(size)[choices[:, j]] for j, size in enumerate(codec.sizes)]
    mean, log_variance = encoder(torch.cat([offsets, *one_hot], dim=1)).chunk(2, dim=1)
    posterior = Normal(mean, log_variance.exp().sqrt())
    output = model.decoder.layers(mean + posterior.scale * torch.randn(40, 8, generator=stream()))
    alpha, *logits = output.split([4, *codec.sizes], dim=1)
    likelihood = Normal(alpha.tanh(), model.decoder.spread).log_prob(offsets).sum() + 160 * np.log(2 * np.pi) / 2
    likelihood += sum(Categorical(logits=block).log_prob(choices[:, j]).sum() for j, block in enumerate(logits))
    expected = (kl_divergence(posterior, Normal(0, 1)).sum() - 2 * likelihood) / 40
    torch.testing.assert_close(model.loss(encoder, offsets, choices, stream()), expected)


def test_default_epochs_shrink_for_a_large_table_and_given_ones_do_not():
    assert [parse_recipe("ctgan").epochs_for(rows) for rows in (32, 5000, 100_000)] == [300, 300, 30]
    assert parse_recipe({"name": "ctgan", "epochs": 300}).epochs_for(100_000) == 300


@pytest.mark.parametrize("name", ["tvae", "tabdiff"])
def test_divergence_is_an_error(name):
    with pytest.raises(RunError, match="diverged"):
        fit(name, table_of(patients(40)), learning_rate=1e20)
