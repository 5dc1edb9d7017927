import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch.nn.functional import layer_norm

from raytab.generators import parse_recipe
from raytab.generators.nn.transformer import Block
from raytab.generators.tabdiff.diffusion import Diffusion, draw_mask
from raytab.generators.tabdiff.sampler import Sampler
from raytab.generators.tabdiff.schedule import Schedules
from raytab.tables import read_tables
from tests.generators.support import Notebook, fit, two_groups
from tests.samples import patients, table_of


def stream(seed=0):
    return torch.Generator().manual_seed(seed)


@pytest.mark.parametrize("columns", [5, 30])
def test_a_block_is_the_textbook_transformer(columns):
    block, x = Block(4, 16, first=False, rng=stream()), torch.randn(7, columns, 4, generator=stream(1))
    query, key, value = block.query_key_value(layer_norm(x, [4])).chunk(3, dim=2)
    attended = x + (query @ key.mT / 2).softmax(dim=2) @ value
    expected = attended + block.narrow(block.widen(layer_norm(attended, [4])).relu())
    torch.testing.assert_close(block(x.permute(2, 1, 0)).permute(2, 1, 0), expected)


@pytest.mark.parametrize("learned", [True, False])
def test_schedules_agree_with_their_inverse_and_derivative(learned):
    schedules = Schedules(1, 1, learned)
    schedules.kappa.data.fill_(0.5)
    t = torch.linspace(0, 1, 11)[:, None].requires_grad_()
    assert schedules.sigma(t)[[0, -1], 0].tolist() == pytest.approx([0.002, 80], rel=1e-4)
    assert schedules.masking(t)[[0, -1], 0].tolist() == pytest.approx([1e-5, 0.999])
    torch.testing.assert_close(schedules.time_of(schedules.sigma(t)), t)
    (log_slope,) = torch.autograd.grad(schedules.masking(t).log().sum(), t)
    torch.testing.assert_close(schedules.masked_weight(t), log_slope)


def test_masks_are_hard_and_still_pass_a_gradient():
    chance = torch.tensor(0.3, requires_grad=True)
    masked = draw_mask(chance.expand(200_000), stream())
    masked.mean().backward()
    assert masked.unique().tolist() == [0, 1] and masked.mean().item() == pytest.approx(0.3, abs=0.005)
    assert chance.grad.item() == pytest.approx(1, abs=0.1)  # the derivative of the expected mask


@pytest.mark.parametrize("learned", [True, False])
def test_each_column_learns_its_own_schedule(learned):
    schedules = fit("tabdiff", table_of(patients(60)), learn_schedules=learned).diffusion.schedules
    assert (len(schedules.rho.unique()) > 1) == (len(schedules.k.unique()) > 1) == learned


def test_the_sampler_recovers_a_known_distribution_in_99_calls():
    diffusion, calls = Diffusion(parse_recipe("tabdiff"), 1, [3], seed=0), []

    def ideal(numbers, codes, masked, t, sigma):
        calls.append(t)
        logits = torch.tensor([[0.2], [0.6], [0.2]]).log().expand(3, len(codes))
        return 1 + (numbers - 1) * 0.25 / (0.25 + sigma**2), [logits]

    diffusion.denoiser.forward = ideal
    numbers, codes = Sampler(diffusion, torch.tensor([True, True, False]), 20_000, stream()).run(50)
    assert [numbers.mean().item(), numbers.std().item()] == pytest.approx([1, 0.5], abs=0.015)
    assert (codes.flatten().bincount() / 20_000).tolist() == pytest.approx([0.25, 0.75], abs=0.015)
    assert len(calls) == 99


def test_a_masked_label_is_hidden_from_the_network():
    denoiser = Diffusion(parse_recipe("tabdiff"), 1, [3], seed=0).denoiser
    one, codes = torch.ones(1, 1), torch.tensor([[0], [2]])
    for masked in (0.0, 1.0):
        _, (logits,) = denoiser(torch.ones(2, 1), codes, torch.full((2, 1), masked), one / 2, one)
        assert torch.allclose(logits[:, 0], logits[:, 1], atol=1e-6, rtol=0) == bool(masked)


def test_residuals_depend_on_the_row_and_the_noise_alone():
    table = table_of(patients(40))
    model = fit("tabdiff", table)
    x, noise = model.encode(table), torch.randn(30, 7, generator=stream())
    residuals = model.residuals(x, noise, 5)
    assert residuals.shape == (40, 30, 7)
    torch.testing.assert_close(residuals[33, 4], model.residuals(x[33:34], noise[4:5], 5)[0, 0], atol=1e-4, rtol=0)
    labels = [3, 5, 6]  # ward, smoker, and whether the dose is missing
    masked = torch.special.ndtr(noise[:, labels]) < model.diffusion.schedules.masking(torch.tensor(5.5 / 20))
    assert torch.equal(residuals[:, :, labels] > 0, masked.expand(40, -1, -1))


def test_an_overfitted_model_has_smaller_residuals_on_its_members():
    table = table_of(patients(64))
    settings = {"epochs": 500, "embedding": 64, "layers": [128], "transformer_layers": 1, "learning_rate": 0.01}
    model = fit("tabdiff", table.take(np.arange(32).repeat(4)), **settings)
    noise = torch.randn(32, 7, generator=stream())
    loss = sum(model.residuals(model.encode(table), noise, t).square().mean(dim=(1, 2)) for t in range(3, 10))
    assert roc_auc_score(np.arange(64) >= 32, loss) > 0.8


def test_training_stops_when_the_loss_stagnates():
    journal = Notebook()
    fit("tabdiff", table_of(two_groups(40)), journal=journal, epochs=5000, patience=5)
    assert 5 <= len(journal.shares) < 100


def test_fine_tuning_starts_from_the_parent_and_admits_new_labels():
    tables = read_tables({"old": two_groups(40), "new": two_groups(40, seed=1).assign(colour="green")}).tables
    parent = fit("tabdiff", tables["old"])
    before = parent.state().arrays
    child = fit("tabdiff", tables["new"], seed=1, parent=parent, learning_rate=1e-4)
    weights = "denoiser.project.weight"
    assert 0 < np.abs(child.state().arrays[weights] - before[weights]).max() < 1e-3
    assert np.array_equal(parent.state().arrays[weights], before[weights])
    assert "green" in set(child.sample(100, seed=0).to_frame()["colour"])
