"""The lab on a real, embedded Ray."""

import logging
import os
import signal
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import raytab
from raytab import InputError, RunError
from raytab.attacks.diffusion.probes import Losses
from raytab.attacks.lab import fetch_features
from raytab.cli import main
from raytab.engine.lab import LocalLab, no_progress
from raytab.engine.opening import open_lab
from raytab.engine.resources import Resources
from raytab.engine.store import Store
from raytab.generators import parse_recipe
from raytab.generators.specs import ModelSpec, SampleSpec
from raytab.generators.tabddpm import TabDDPM, TabDDPMRecipe
from raytab.workflows.assess import assess
from raytab.workflows.run.population import read_population
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.settings import RunJob, read_job
from tests.heads import wait_for
from tests.samples import patients, table_of

TABLE = table_of(patients(600))
TINY = {"layers": [32], "steps": 300, "timesteps": 20, "batch_size": 32}


class MortalRecipe(TabDDPMRecipe):
    log: str
    deaths: int


class Mortal(TabDDPM):
    """Kills its own process at each of its first checkpoints, and logs the step that it started from."""

    recipe_class = MortalRecipe

    @classmethod
    def fit(cls, recipe, table, training):
        checkpoint, save = training.journal.resume(), training.journal.checkpoint
        with Path(recipe.log).open("a") as log:
            print(int(checkpoint.arrays["step"]) if checkpoint else 0, file=log)
        if len(Path(recipe.log).read_text().split()) <= recipe.deaths:
            training.journal.checkpoint = lambda state: (
                save(state),
                os.kill(os.getpid(), signal.SIGKILL),
            )
        return super().fit(recipe, table, training)


def model(name, seed=0, **settings):
    return ModelSpec(name, parse_recipe({"name": "tabddpm", **TINY, **settings}), TABLE, seed)


def mortal(log, deaths):
    fate = {"log": str(log), "deaths": deaths}
    recipe = parse_recipe({**TINY, "name": "tests.engine.cluster.test_cluster:Mortal", **fate})
    return ModelSpec("the mortal model", recipe, TABLE, 0)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    store = Store.at(tmp_path_factory.mktemp("store"))
    with open_lab(store, Resources(checkpoint_seconds=0), no_progress, None, trains=True) as opened:
        yield opened


def test_a_chain_of_models_is_built_once_and_a_failure_is_named(lab):
    first, wild = model("first"), model("the wild model", learning_rate=1e12)
    proxy = ModelSpec("proxy", first.recipe, SampleSpec(first, 50, 0), 1, parent=first)
    orphan = SampleSpec(wild, 10, 0)
    assert lab.build([proxy, orphan, first]) == [first, proxy.rows, proxy]
    assert lab.build([proxy]) == []
    with pytest.raises(RunError, match="the wild model failed: training diverged"):
        lab.rows(orphan)


def test_streamed_features_match_those_made_in_this_process(lab):
    models, probe = [model("a", 1), model("b", 2)], Losses(noises=30, timesteps=None, seed=0)
    lab.build(models)
    requests = [(models[0], TABLE), (models[1], TABLE.take(slice(7)))]
    streamed, local = lab.probe(probe, requests), LocalLab(lab.store).probe(probe, requests)
    assert [len(blocks) for blocks in streamed] == [3, 1]
    for ours, expected in zip(streamed, local, strict=True):
        np.testing.assert_allclose(fetch_features(ours), fetch_features(expected), rtol=1e-3)
    with pytest.raises(RunError, match="timestep 99 is past"):
        lab.probe(Losses(1, (99,), 0), requests[1:])


def test_a_killed_trainer_costs_one_checkpoint_interval(lab, tmp_path):
    killed, undisturbed = (SampleSpec(spec, 20, 0) for spec in (mortal(tmp_path / "log", deaths=1), model("first")))
    lab.build([killed, undisturbed])
    assert (tmp_path / "log").read_text().split() == ["0", "100"]
    assert lab.rows(killed).digest == lab.rows(undisturbed).digest
    assert not list(Path(lab.store.folder.location, "checkpoints").glob(killed.model.key))


def test_a_job_with_a_model_that_always_fails_names_it_and_does_not_pass(lab):
    settings = {
        "generator": "independent",
        "targets": {"count": 1, "rows": 100},
        "shadows": 1,
        "attacks": ["dcr", "residuals_black_box"],
        "attack_settings": {"residuals_black_box": {"proxy": {"name": "tabddpm", **TINY, "learning_rate": 1e12}}},
        "budget": {"max_auc": 0.9},
        "quality": False,
    }
    job = RunJob.parse(settings)
    result = assess(prepare_run(job, read_population(job.data, patients(400))), lab)
    assert result.verdict == "inconclusive" and list(result.attacks) == ["dcr"]
    assert "proxy for target 1 failed: training diverged" in result.failed["residuals_black_box"]


def test_a_run_on_ray_gives_the_figures_of_one_in_this_process(lab):
    classifier = {"steps": 20, "batch_size": 64}
    job = {"generator": {"name": "tabddpm", **TINY}, "targets": {"count": 1, "rows": 40}, "shadows": 1}
    job |= {"attacks": ["tf_white_box", "dcr"], "attack_settings.tf_white_box": {"noises": 4, "classifier": classifier}}
    parsed = RunJob.parse(read_job(job, {"quality": False}))
    case = prepare_run(parsed, read_population(parsed.data, patients(400)))
    on_ray, here = assess(case, lab), assess(case, LocalLab(lab.store))
    assert on_ray.models_trained == 2 and not on_ray.failed and len(on_ray.risks) == 3 and on_ray.risks == here.risks
    np.testing.assert_allclose(on_ray.scores[job["attacks"]], here.scores[job["attacks"]], atol=0.02)


def test_a_program_gets_the_users_pythonpath_and_not_that_of_rays_workers(lab, tmp_path):
    script = 'printf %s "$PYTHONPATH" > "$0"; cp "$1" "$2"'
    command = ["sh", "-c", script, str(tmp_path / "seen"), "{train}", "{out}"]
    lab.build(
        [SampleSpec(ModelSpec("a program", parse_recipe({"name": "command", "command": command}), TABLE, 0), 9, 0)]
    )
    assert (tmp_path / "seen").read_text() == os.environ.get("PYTHONPATH", "")


def test_a_workers_warning_reaches_the_drivers_log(lab, caplog):
    lab.gather([lambda: logging.getLogger("raytab").warning("The store is %s.", "down")])
    wait_for(lambda: "Node 127.0.0.1: The store is down." in caplog.text, "the warning", 20)


def test_the_doctor_passes_what_is_sound_and_names_what_is_missing(lab, tmp_path, capsys):
    patients(20).to_csv(tmp_path / "rows.csv")
    diagnosis = raytab.doctor({"data": {"path": str(tmp_path / "rows.csv")}}, store=tmp_path / "store")
    found = {check.subject: check.status for check in diagnosis.checks if check.subject != "gpu"}
    assert diagnosis.ok and found == dict.fromkeys(["versions", "store", "input", "generator"], "ok")
    assert not list((tmp_path / "store").iterdir())

    with pytest.raises(SystemExit) as end:
        main(["doctor", "--store", str(tmp_path / "rows.csv" / "store"), "--input", str(tmp_path / "[red]gone.csv")])
    output = capsys.readouterr().out
    assert end.value.code == 1 and "Problems: 2." in output
    assert "cannot create the folder" in output and "[red]gone.csv cannot be read" in output


def test_a_check_that_is_not_answered_is_not_passed(lab):
    from raytab.engine.cluster.inspection import Inspection
    from raytab.engine.cluster.nodes import alive_nodes

    inspection = Inspection(unanswered="problem", seconds=0.1)
    inspection.check_node(alive_nodes()[0], partial(time.sleep, 60))
    [check] = inspection.results()
    assert check.status == "problem" and "did not end in 0.1 s" in check.message


def test_resources_that_this_machine_lacks_are_refused(lab):
    from raytab.engine.cluster.lab import ClusterLab

    with pytest.raises(InputError, match="cpus_per_model"):
        ClusterLab(lab.store, Resources(cpus_per_model=10_000), no_progress, None, can_grow=False)
