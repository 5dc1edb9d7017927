import numpy as np
import pytest
import torch

from raytab.attacks.diffusion.probes import Losses, ResidualStatistics, default_timesteps
from raytab.generators import Training
from raytab.generators.tabddpm import TabDDPM, TabDDPMRecipe
from tests.samples import patients, table_of

TABLE = table_of(patients(200))
ROWS = TABLE.take(slice(20))


@pytest.fixture(scope="module")
def trained():
    return TabDDPM.fit(
        TabDDPMRecipe(layers=(128, 128, 128), timesteps=2000, steps=400, batch_size=128), TABLE, Training(0)
    )


@torch.no_grad()
def naive_residuals(model, noise, t):
    """Noises × rows × columns, from one plain float32 pass on the CPU for each noise vector."""
    x, network = model.encode(ROWS).cpu(), TabDDPM.restore(model.recipe, model.schema, model.state()).network.cpu()
    alpha_bar = torch.cumprod(1 - model.schedule.beta.double(), 0)[t].item()
    noisy = [alpha_bar**0.5 * x + (1 - alpha_bar) ** 0.5 * epsilon for epsilon in noise]
    return np.array([network(x_t, torch.full((len(x),), t)) - e for x_t, e in zip(noisy, noise, strict=True)])


def in_precision(model, precision):
    return TabDDPM.restore(model.recipe.model_copy(update={"precision": precision}), model.schema, model.state())


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.02)])
def test_the_2100_losses_match_a_naive_loop(trained, precision, tolerance):
    probe = Losses(noises=300, timesteps=None, seed=0)
    noise = probe.noise(trained.codec.width)
    expected = np.vstack(
        [(naive_residuals(trained, noise, t) ** 2).mean(axis=2) for t in (5, 10, 20, 30, 40, 50, 100)]
    ).T
    features = probe(in_precision(trained, precision), ROWS)
    assert features.shape == (20, 2100)
    assert np.quantile(np.abs(features / expected - 1), 0.99) < tolerance


def test_residual_statistics_match_a_naive_loop(trained):
    probe = ResidualStatistics(noises=4, timesteps=(30,), seed=0)
    noise = probe.noise(trained.codec.width)
    assert torch.equal(noise[:4], -noise[4:])
    r = naive_residuals(trained, noise, 30)
    spread, pull = (r**2).mean(axis=0), r.mean(axis=0) ** 2
    expected = np.column_stack([spread, spread.mean(axis=1), pull, pull.mean(axis=1)])
    features = probe(in_precision(trained, "float32"), ROWS)
    np.testing.assert_allclose(np.exp(features), np.tile(expected + 1e-5, 2), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("total", [10, 100, 101, 499, 500, 4000])
def test_default_timesteps_exist_in_the_model(total):
    assert len(set(default_timesteps(total))) == 7 and max(default_timesteps(total)) < total
