import pandas as pd
import pytest

import raytab
from raytab import InputError
from raytab.engine.store import Store
from raytab.generators import Training, parse_recipe, save_model
from raytab.generators.tabddpm import TabDDPM
from raytab.workflows.dry_run import estimate
from raytab.workflows.run.population import read_population
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.settings import RunJob, read_job
from tests.samples import OVERFITTED, patients, table_of

POPULATION = patients(1000)
QUICK = {"noises": 20, "classifier": {"steps": 60, "batch_size": 250, "learning_rate": 1e-3}}
JOB = {
    "generator": OVERFITTED,
    "targets": {"count": 2, "rows": 40, "synthetic_ratio": 5},
    "shadows": {"count": 2},
    "attack_settings": {"tf_white_box": QUICK, "tf_black_box": QUICK, "logan": {"max_steps": 50}},
    "risks": [],
    "quality": False,
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("store")


@pytest.fixture(scope="module")
def first(store):
    return raytab.run(JOB, POPULATION, store=store, settings={"risks": ["default"]})


def learned(result):
    return {name: attack for name, attack in result.attacks.items() if {"shadows", "weights"} & set(attack.uses)}


def test_every_attack_on_the_model_finds_its_members(first):
    assert (first.failed, first.models_trained, first.worst_case.members) == ({}, 14, 80)
    assert first.attacks["tf_white_box"].threat_model == "white-box" != first.attacks["tf_black_box"].threat_model
    assert not [name for name, attack in learned(first).items() if attack.auc_ci[0] < 0.55]


def test_the_risks_are_measured_too(first):
    assert first.failed_risks == {} and [risk.significant for risk in first.risks.values()] == [True] * 3


def test_a_target_trained_on_other_rows_is_at_chance(first, store):
    control = raytab.run(JOB, POPULATION, store=store, settings={"targets.control": True})
    assert control.attacks.keys() == first.attacks.keys() and control.worst_case.p_value > 0.05
    assert all(attack.auc_ci[0] < 0.5 < attack.auc_ci[1] for attack in control.attacks.values())


def test_a_second_run_trains_nothing_and_more_shadows_train_only_the_new(first, store):
    attacks = {"attacks": ["tf_white_box", "dcr"]}
    again = raytab.run(JOB, POPULATION, store=store, settings=attacks)
    assert (again.models_trained, again.models_reused) == (0, 4)
    pd.testing.assert_frame_equal(again.scores[attacks["attacks"]], first.scores[attacks["attacks"]], check_exact=True)
    job = RunJob.parse(read_job(JOB, {"shadows.count": 3}))
    planned = estimate(prepare_run(job, read_population(job.data, POPULATION)), Store.at(store))
    assert [model.name for model in planned.to_train] == ["shadow 3", "proxy for shadow 3"]
    costs = {name: (cost.models, cost.passes_per_row) for name, cost in planned.attacks.items()}
    assert (costs["tf_black_box"], costs["fine_tuned_white_box"], costs["dcr"]) == ((2, 140), (0, 224), (0, 0))
    assert planned.attacks["tf_black_box"].seconds > planned.attacks["tf_white_box"].seconds > 0
    assert raytab.run(JOB, POPULATION, store=store, settings=attacks | {"shadows.count": 3}).models_trained == 1


@pytest.mark.slow
def test_auto_adds_shadows_until_the_cap_and_ends_as_that_count_would(tmp_path):
    settings = {"attacks": ["residuals_white_box"], "targets.count": 1, "generator.steps": 300}
    auto = raytab.run(JOB, POPULATION, out=tmp_path, settings=settings | {"shadows": {"count": "auto", "max_count": 4}})
    assert [judged.shadows for judged in auto.shadow_rounds] == [2] and auto.models_trained == 5
    assert auto.shadow_rounds[0].flops > 0
    assert any("Raise shadows.max_count" in warning for warning in auto.warnings)
    assert "How many shadows" in (tmp_path / "report.html").read_text()
    fixed = raytab.run(JOB, POPULATION, store=tmp_path / "store", settings=settings | {"shadows": 4})
    pd.testing.assert_frame_equal(auto.scores, fixed.scores, check_exact=True)


def test_auto_stops_once_more_shadows_do_not_help():
    result = raytab.run(JOB, POPULATION, settings={"generator": "copy", "attacks": ["neighbors"], "shadows": "auto"})
    rounds = {judged.shadows: judged.auc["black-box"] for judged in result.shadow_rounds}
    assert rounds == pytest.approx({2: 1, 4: 1}, abs=0.001)
    assert [(judged.models, judged.flops) for judged in result.shadow_rounds] == [(2, None), (4, None)]
    assert result.models_trained == 2 + 6 and not [warning for warning in result.warnings if "cap" in warning]


def test_a_saved_model_is_audited_white_box_with_shadows(tmp_path):
    train = POPULATION[:40]
    model = TabDDPM.fit(parse_recipe(OVERFITTED), table_of(train), Training(0))
    save_model(model, tmp_path)
    settings = {"shadows": 1, "attacks": ["tf_white_box", "residuals_white_box"], "attack_settings.tf_white_box": QUICK}
    holdout = POPULATION[40:300].replace({"NA": "a label new to the model"})
    result = raytab.audit(train, holdout, model.sample(40, 0).to_frame(), model=tmp_path, settings=settings)
    assert not result.failed and min(attack.auc for attack in result.attacks.values()) > 0.8


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"generator.stpes": 5}, "generator: unknown key 'stpes'. Did you mean 'steps'"),
        ({"generator": "tabddmp"}, "Did you mean 'tabddpm'"),
        ({"targets.rows": 400}, "too few for 2 targets.*Lower targets.count"),
        ({"shadows": "many"}, "shadows.count: give a number from 0 to 10,000, or auto"),
        ({"targets.challenge": 200}, "at most 80"),
        ({"attack_settings.tf_white_box.noise": 3}, "Did you mean 'noises'"),
        ({"attack_settings.tf_white_box.timesteps": [500]}, "timestep 500"),
        ({"attacks": ["dcrr"]}, "Did you mean 'dcr'"),
        ({"shadows.generator.layer": [8]}, "Did you mean 'layers'"),
        ({"target_column": "wieght"}, "Did you mean 'weight'"),
    ],
)
def test_a_bad_job_is_refused_before_any_training(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        raytab.run(JOB, POPULATION, out=tmp_path, settings=changes)
    assert not list(tmp_path.iterdir())
