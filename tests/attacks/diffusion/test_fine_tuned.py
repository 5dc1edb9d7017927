"""The fine-tuned copy attack, as `audit --model` runs it."""

from dataclasses import replace

import numpy as np
import pytest

import raytab
from raytab.attacks.registry import make_attack
from raytab.engine.lab import LocalLab
from raytab.engine.store import Store
from raytab.generators import Training, parse_recipe, save_model
from raytab.generators.specs import with_inputs
from raytab.generators.tabddpm import TabDDPM
from raytab.generators.tabddpm.gradient import FlatDenoiser
from raytab.workflows.audit.prepare import audit_sources, prepare_audit
from raytab.workflows.settings import AuditJob
from tests.samples import OVERFITTED, patients, table_of

NAME = "fine_tuned_white_box"
TRAIN, HOLDOUT, FRESH, OTHERS = (patients(60, seed) for seed in range(4))
REFERENCE = patients(300, 4).replace({"NA": "a label new to the model"})
QUICK = {"risks": [], "quality": False, "remedies": False, "attack_settings.logan.max_steps": 10}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    save_model(TabDDPM.fit(parse_recipe(OVERFITTED | {"steps": 800}), table_of(TRAIN), Training(0)), folder)
    return folder


def prepared(model, train=TRAIN, **settings):
    return prepare_audit(AuditJob.parse(settings), audit_sources(train, HOLDOUT, FRESH, REFERENCE), model)


def test_it_finds_a_saved_models_members_though_the_release_is_harmless_and_trains_nothing_twice(model, tmp_path):
    options = {"reference": REFERENCE, "model": model, "store": tmp_path, "settings": QUICK | {"attacks": [NAME]}}
    first, again = (raytab.audit(TRAIN, HOLDOUT, FRESH, max_auc=0.6, **options) for _ in range(2))
    assert (first.verdict, first.attacks[NAME].threat_model) == ("fail", "white-box") and first.worst_case.auc > 0.8
    names = ["warm shadow 1", "copy of warm shadow 1", "warm shadow 2", "copy of warm shadow 2", "copy of release"]
    assert [model["name"] for model in first.job["models"]] == names
    assert (first.models_trained, again.models_trained, again.worst_case) == (5, 0, first.worst_case)


def test_rows_that_the_model_never_saw_are_at_chance_and_the_pass_says_what_it_covers(model):
    train, holdout, fresh = (patients(200, seed) for seed in (5, 6, 7))
    settings = QUICK | {"attacks": [NAME]}
    result = raytab.audit(train, holdout, fresh, reference=REFERENCE, model=model, max_auc=0.7, settings=settings)
    assert result.verdict == "pass" and result.worst_case.auc == pytest.approx(0.5, abs=0.08)
    assert any("--shadows 4" in reason for reason in result.reasons)
    assert result.sensitivity and "--shadows" in result.not_run["tf_white_box"]


def test_it_takes_the_place_of_shadows_that_nobody_asked_for(model):
    case = prepared(model)
    assert {NAME, "residuals_known_members"} <= case.selection.planned.keys()
    assert (case.shadows, case.job.shadows.count) == ([], 0)
    rows_seen = sum(spec.recipe.steps * spec.recipe.batch_size for spec in case.plan)
    assert rows_seen == pytest.approx(0.35 * 800 * OVERFITTED["batch_size"], rel=0.01)


@pytest.mark.parametrize(
    "asking",
    [
        {"shadows": 4},
        {"shadows": {"rows": 50}},
        {"generator": OVERFITTED},
        {"attacks": ["default", "tf_white_box"]},
        {"attack_settings": {"residuals_white_box": {"calibrators": 1}}},
    ],
    ids=str,
)
def test_shadows_are_trained_if_anything_asks_for_them(model, asking):
    case = prepared(model, **asking)
    assert len(case.shadows) == 4 and {NAME, "tf_white_box"} <= case.selection.planned.keys()


def test_a_model_that_cannot_be_fine_tuned_briefly_keeps_its_shadows(model, monkeypatch):
    monkeypatch.setattr("raytab.generators.tabddpm.TabDDPMRecipe.can_shorten", False)
    case = prepared(model)
    assert len(case.shadows) == 4 and NAME in case.selection.not_run


def test_another_saved_model_gets_copies_of_its_own(model, tmp_path):
    recipe = parse_recipe(OVERFITTED | {"steps": 800})
    other = TabDDPM.fit(recipe.model_copy(update={"steps": 1}), table_of(TRAIN), Training(0))
    other.recipe = recipe
    save_model(other, tmp_path)
    keys = [{spec.key for spec in prepared(folder).plan} for folder in (model, model, tmp_path)]
    assert keys[0] == keys[1] and keys[0].isdisjoint(keys[2])


def test_a_copy_of_few_candidates_is_padded_to_the_size_of_the_shadows(model):
    case = prepared(model, max_rows=10)
    attack = make_attack(NAME, {})
    evidence = case.challenges[0].evidence.only(attack.needs)
    shadow, shadows_copy, _, _, copy = with_inputs(attack.plan(evidence))
    assert len(case.candidates) == 20 and len(copy.rows) == len(shadows_copy.rows) == 120
    labelled = evidence.warm_shadows[0]
    trained_on = np.isin(labelled.candidates.row_keys, labelled.training.row_keys)
    assert (trained_on == labelled.is_member).all() and len(shadow.rows) == len(TRAIN)


def test_a_copy_trains_only_near_the_timesteps_that_are_probed_and_has_its_own_key(model, tmp_path, monkeypatch):
    drawn = set()
    backpropagate = FlatDenoiser.backpropagate

    def recording(self, x, t, epsilon):
        drawn.update(t.tolist())
        return backpropagate(self, x, t, epsilon)

    monkeypatch.setattr(FlatDenoiser, "backpropagate", recording)
    copy = prepared(model, attack_settings={NAME: {"timesteps": [1, 2]}}).plan[-1]
    LocalLab(Store.at(tmp_path)).build([copy])
    assert drawn == set(range(6)) and copy.key != replace(copy, first_timesteps=None).key
