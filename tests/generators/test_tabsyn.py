import numpy as np
import pytest
import torch

import raytab
from raytab import RunError
from raytab.attacks import Evidence, Release
from raytab.attacks.registry import select_attacks
from raytab.generators import parse_recipe, save_model
from raytab.generators.tabsyn.diffusion import SIGMA_DATA, Denoiser, draw_latents
from tests.generators.support import Interrupted, Notebook, fit, same
from tests.samples import patients, table_of
from tests.workflows.canaries.mechanisms import run_here

# On 40 rows this learns them by heart.
OVERFITTED = {
    "name": "tabsyn",
    "transformer_layers": 1,
    "autoencoder_steps": 150,
    "steps": 400,
    "embedding": 32,
    "layers": [96, 96],
    "batch_size": 64,
    "learning_rate": 0.02,
}


def stream(seed=0):
    return torch.Generator().manual_seed(seed)


def test_the_sampler_recovers_a_known_distribution_in_99_calls():
    calls = []

    def ideal(z, sigma):
        """The best denoiser for a normal distribution of mean 1 and deviation 0.3."""
        calls.append(sigma)
        return 1 + (z - 1) * 0.09 / (0.09 + sigma**2)

    ideal.width = 2
    z = draw_latents(ideal, 20_000, 50, stream())
    assert len(calls) == 99 and (z.mean().item(), z.std().item()) == pytest.approx((1, 0.3), abs=0.01)


def test_a_network_that_says_nothing_has_a_loss_of_1_on_normal_latents():
    denoiser = Denoiser(parse_recipe({"name": "tabsyn", "embedding": 2, "layers": [2]}), 8, stream())
    for weight in denoiser.trunk[-1].parameters():
        weight.data.zero_()
    latents = SIGMA_DATA * torch.randn(10_000, 8, generator=stream(1))
    assert denoiser.loss(latents, stream(2)).item() == pytest.approx(1, abs=0.02)


def test_residuals_match_a_plain_loop_and_latents_turn_back_into_tokens():
    table = table_of(patients(30))
    model = fit("tabsyn", table)
    x = model.encode(table)
    noise, sigma = torch.randn(3, x.shape[1], generator=stream()), torch.tensor([[0.02 * 1.5**4]])
    with torch.no_grad():
        denoised = [torch.cat([model.networks.denoiser(row + sigma * each, sigma) for each in noise]) for row in x]
        tokens = model.networks.autoencoder.encode(*model._inputs(table))
    expected = (torch.stack(denoised) - x[:, None]) * (sigma**2 + 0.25).sqrt() / (0.5 * sigma)
    torch.testing.assert_close(model.residuals(x, noise, 4), expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(model.networks.tokens(x), tokens)
    assert x.mean(dim=0).abs().max() < 1e-5


@pytest.mark.parametrize("stop_after", [1, 2, 3])
def test_training_resumes_to_the_same_model_in_either_stage(stop_after, monkeypatch):
    monkeypatch.setattr("raytab.generators.tabsyn.training._STEPS_BETWEEN_SYNCS", 5)
    table = table_of(patients(60))
    stopped = Notebook(stop_after=stop_after)
    with pytest.raises(Interrupted):
        fit("tabsyn", table, journal=stopped)
    resumed = Notebook(resume_from=stopped.checkpoints[-1])
    model = fit("tabsyn", table, journal=resumed)
    assert len(resumed.shares) == 4 - stop_after and same(model.sample(50, 0), fit("tabsyn", table).sample(50, 0))


@pytest.mark.parametrize("setting", ["autoencoder_learning_rate", "learning_rate"])
def test_divergence_names_the_stages_own_setting(setting):
    with pytest.raises(RunError, match=f"Lower generator.{setting}"):
        fit("tabsyn", table_of(patients(30)), **{setting: 1e30})


def test_only_a_latent_model_unlocks_the_autoencoder_attacks():
    table = table_of(patients(30))
    for name in ("tabsyn", "tabddpm"):
        evidence = Evidence(Release("release", table, table, fit(name, table)), 0, {"known_members": None})
        planned = select_attacks(["default"], {}, evidence.available).planned
        assert ("autoencoder_known_members" in planned) == (name == "tabsyn")


def test_a_saved_model_that_memorised_is_caught_and_other_rows_are_at_chance(tmp_path):
    train, holdout, strangers = (patients(rows, seed) for seed, rows in enumerate([40, 160, 40]))
    save_model(fit("tabsyn", table_of(train), **{k: v for k, v in OVERFITTED.items() if k != "name"}), tmp_path)
    attacks = ["residuals_known_members", "autoencoder_known_members"]
    settings = {"attacks": attacks, "shadows": 0, "risks": [], "quality": False, "remedies": False}
    holdout = holdout.replace({"NA": "a label new to the model"})
    caught, control = (
        raytab.audit(members, holdout, patients(40, 9), model=tmp_path, settings=settings).attacks
        for members in (train, strangers)
    )
    print({name: (caught[name].auc, control[name].auc) for name in attacks})
    assert caught[attacks[0]].auc > 0.85 and caught[attacks[1]].auc > 0.65
    assert all(control[name].auc_ci[0] < 0.5 < control[name].auc_ci[1] for name in attacks)


@pytest.mark.slow
def test_shadows_calibrate_the_attacks_on_both_networks():
    attacks = ["residuals_white_box", "autoencoder_white_box"]
    job = {"generator": OVERFITTED, "targets": {"count": 2, "rows": 40}, "shadows": 2, "attacks": attacks}
    caught, control = (run_here(job | {"targets.control": swapped}).attacks for swapped in (False, True))
    print({name: (caught[name].auc, control[name].auc) for name in attacks})
    assert np.min([caught[name].auc_ci[0] for name in attacks]) > 0.5
    assert all(control[name].auc_ci[0] < 0.5 < control[name].auc_ci[1] for name in attacks)
