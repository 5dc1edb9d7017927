import copy
import pickle

import numpy as np
import pytest
import torch

from raytab import RunError
from raytab.generators import Journal, Training
from raytab.generators.nn.cuda_graphs import graphed
from raytab.generators.tabddpm import TabDDPM, TabDDPMRecipe
from raytab.generators.tabddpm.gradient import FlatDenoiser
from raytab.generators.tabddpm.network import Denoiser, FoldedDenoiser
from raytab.generators.tabddpm.schedule import Schedule
from raytab.generators.tabddpm.training import Trainer
from raytab.metrics.quality.fidelity import column_distances
from tests.pretend_gpu import on_cpu
from tests.samples import patients, table_of

TABLE = table_of(patients(300))
SMALL = {"layers": (64, 64), "steps": 300, "batch_size": 128, "timesteps": 50}


def fit(seed=0, table=TABLE, parent=None, journal=None, **settings):
    return TabDDPM.fit(TabDDPMRecipe(**SMALL | settings), table, Training(seed, parent, journal or Journal()))


def test_the_papers_network_has_4_3_million_parameters():
    network = Denoiser(8, (512, 1024, 1024, 1024, 1024, 512), seed=0)
    assert round(sum(parameter.numel() for parameter in network.parameters()), -5) == 4_300_000


def test_the_schedule_is_the_cosine_of_its_paper():
    def f(u):
        return np.cos((u + 0.008) / 1.008 * np.pi / 2) ** 2

    schedule = Schedule.cosine(2000, torch.device("cpu"))
    np.testing.assert_allclose(schedule.signal[:-1] ** 2, f(np.arange(1, 2000) / 2000) / f(0), rtol=1e-5)
    assert schedule.beta[-1] == pytest.approx(0.999)


@pytest.mark.parametrize("timesteps", [20, 500], ids=["tabulated", "per row"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.15)])
def test_the_gradient_matches_autograd(device, timesteps, dtype, tolerance):
    rng = torch.Generator().manual_seed(0)
    (x, epsilon), t = torch.randn(2, 128, 5, generator=rng), torch.randint(timesteps, (128,), generator=rng)
    oracle = Denoiser(5, (48, 32, 40), seed=1)
    flat = FlatDenoiser(copy.deepcopy(oracle).to(device), timesteps, dtype)
    loss = (oracle(x, t) - epsilon).square().mean()
    loss.backward()
    assert flat.backpropagate(x.to(device), t.to(device), epsilon.to(device)).item() == pytest.approx(loss.item(), 1e-3)
    expected = [parameter.grad.flatten() for parameter in oracle.parameters()]
    for ours, theirs in zip(flat.gradient.cpu().split(list(map(len, expected))), expected, strict=True):
        assert (ours - theirs).norm() < tolerance * theirs.norm()


def test_training_matches_a_plain_loop():
    recipe = TabDDPMRecipe(**SMALL | {"steps": 10, "precision": "float32", "weight_decay": 0.5})
    data, rng = torch.randn(60, 4, generator=torch.Generator().manual_seed(0)), torch.Generator().manual_seed(7)
    oracle, schedule = Denoiser(4, recipe.layers, 0), Schedule.cosine(recipe.timesteps, data.device)
    trainer = Trainer(copy.deepcopy(oracle), recipe, data, seed=7)
    optimizer = torch.optim.AdamW(oracle.parameters(), weight_decay=0.5)
    for step in range(10):
        rows, t = (torch.randint(limit, (128,), generator=rng) for limit in (60, recipe.timesteps))
        epsilon = torch.randn(128, 4, generator=rng)
        optimizer.param_groups[0]["lr"] = recipe.learning_rate * (1 - step / 10)
        optimizer.zero_grad()
        x = schedule.signal[t, None] * data[rows] + schedule.noise[t, None] * epsilon
        (oracle(x, t) - epsilon).square().mean().backward()
        optimizer.step()
        trainer.step()
    expected = torch.nn.utils.parameters_to_vector(oracle.parameters())
    assert (trainer.flat.weights - expected).abs().mean() < 1e-6


@pytest.mark.gpu
def test_the_cuda_graph_matches_eager_steps(gpu):
    recipe = TabDDPMRecipe(**SMALL | {"precision": "float32"})
    data = torch.randn(60, 4, generator=torch.Generator().manual_seed(0)).to(gpu)
    eager, captured = (Trainer(Denoiser(4, recipe.layers, 0).cuda(), recipe, data, seed=7) for _ in range(2))
    replay = captured.fastest_step(Journal())
    assert replay != captured.step
    for _ in range(10):
        eager.step()
        replay()
    assert (eager.flat.weights - captured.flat.weights).abs().mean() < 1e-5


class Listening(Journal):
    def __init__(self):
        self.warnings = []

    def warn(self, message):
        self.warnings.append(message)


@pytest.mark.gpu
def test_a_failed_capture_warns_and_leaves_the_state_as_it_was(gpu):
    count, rng, journal = torch.zeros((), device=gpu), torch.Generator(gpu), Listening()
    first_draw = torch.rand((), generator=torch.Generator(gpu), device=gpu)

    def step():
        count.add_(torch.rand((), generator=rng, device=gpu)).item()  # waiting for the host makes the capture fail

    graphed(step, [count], rng, journal)()
    assert count == first_draw and "capture failed" in journal.warnings[0]
    assert torch.cuda.current_stream() == torch.cuda.default_stream()


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="no oneDNN")
@pytest.mark.parametrize("rows", [0, 1, 2049])
@torch.no_grad()
def test_packed_layers_match_the_network_and_do_not_hide_a_broken_weight(rows, monkeypatch):
    monkeypatch.setattr("raytab.generators.tabddpm.network.has_bfloat16", lambda device: True)
    network, x = Denoiser(3, (7, 33, 1, 9), 2), torch.randn(rows, 3, generator=torch.Generator().manual_seed(0))
    network.layers[5].bias.fill_(1)  # or the one-unit layer would pass nothing on
    torch.testing.assert_close(FoldedDenoiser(network, 10, torch.float32)(x, 4), network(x, torch.full((rows,), 4)))
    network.layers[4].weight[0, 0] = torch.nan
    assert FoldedDenoiser(network, 10, torch.float32)(x, 4).isnan().all()


def test_a_model_that_has_sampled_can_be_pickled():
    model = fit()
    rows = model.sample(20, seed=1)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).sample(20, seed=1).values, rows.values)


@pytest.mark.parametrize("bound", [None, 0.5])
@torch.no_grad()
def test_sampling_matches_the_papers_loop_on_the_cpu(device, bound):
    model, journal = fit(precision="float32"), Listening()
    ours = model.denoise(200, torch.Generator(device).manual_seed(3), bound, journal).cpu()

    rng, network, beta = torch.Generator(device).manual_seed(3), model.network.cpu(), model.schedule.beta.cpu()
    alpha_bar = torch.cumprod(1 - beta, 0)
    x = torch.randn(ours.shape, generator=rng, device=device).cpu()
    for t in reversed(range(model.timesteps)):
        epsilon = network(x, torch.full((len(x),), t))
        if bound:
            clipped = ((x - (1 - alpha_bar[t]).sqrt() * epsilon) / alpha_bar[t].sqrt()).clamp(-bound, bound)
            epsilon = (x - alpha_bar[t].sqrt() * clipped) / (1 - alpha_bar[t]).sqrt()
        x = (x - beta[t] / (1 - alpha_bar[t]).sqrt() * epsilon) / (1 - beta[t]).sqrt()
        if t:
            x += beta[t].sqrt() * torch.randn(x.shape, generator=rng, device=device).cpu()
    assert ((ours - x).abs() / (1 + x.abs())).quantile(0.99) < 1e-3
    assert not journal.warnings


class Interrupting(Journal):
    saved = None

    def resume(self):
        return self.saved

    def checkpoint_due(self):
        return self.saved is None

    def checkpoint(self, state):
        self.saved = state
        raise KeyboardInterrupt

    def report(self, share_done):
        self.reports = [*getattr(self, "reports", []), share_done]


@on_cpu()  # equal bits are not promised on a GPU, where `index_add_` adds in no fixed order
def test_an_interrupted_fit_goes_on_where_it_was():
    journal = Interrupting()
    with pytest.raises(KeyboardInterrupt):
        fit(journal=journal)
    resumed = fit(journal=journal)
    assert journal.reports == pytest.approx([1 / 3, 2 / 3, 1])
    assert resumed.sample(50, 1).digest == fit().sample(50, 1).digest != fit(seed=1).sample(50, 1).digest


def test_samples_follow_the_table_and_fine_tuning_starts_from_the_parent():
    parent = fit(steps=1000)
    before = parent.sample(600, 0)
    assert column_distances(TABLE, before).mean() < 0.1
    assert 0.1 < np.isnan(before.values[:, 2]).mean() < 0.3
    young = TABLE.take(TABLE.values[:, 0] < 45)
    barely = fit(table=young, parent=parent, steps=1, learning_rate=1e-7)
    tuned = fit(table=young, parent=parent, steps=800)
    assert barely.sample(600, 0).values[:, 0].mean() > 50 > 40 > tuned.sample(600, 0).values[:, 0].mean()
    assert parent.sample(600, 0).digest == before.digest


def test_an_error_at_the_noisiest_timestep_does_not_spoil_a_sample():
    model, journal = fit(), Listening()
    sound = model.sample(200, 0)
    predict = model._predict
    model._predict = lambda x, t: predict(x, t) + 30 * (t == model.timesteps - 1)
    rows = model.sample(200, 0, journal)
    assert not journal.warnings and rows.values[:, 0].std() == pytest.approx(sound.values[:, 0].std(), rel=0.25)


def test_an_untrained_model_says_that_it_diverges():
    fit(steps=1).sample(50, 0, journal := Listening())
    assert "kept diverging" in journal.warnings[0]


def test_divergence_is_an_error():
    with pytest.raises(RunError, match="diverged"):
        fit(learning_rate=1e12)
