"""The lab on a real, embedded Ray."""

import os
import signal
from pathlib import Path

import numpy as np
import pytest

from raytab import InputError, RunError
from raytab.attacks.diffusion.probes import Losses
from raytab.attacks.lab import fetch_features
from raytab.engine.lab import LocalLab, no_progress
from raytab.engine.opening import open_lab
from raytab.engine.resources import Resources
from raytab.engine.store import Store
from raytab.generators import parse_recipe
from raytab.generators.specs import ModelSpec, SampleSpec
from raytab.generators.tabddpm import TabDDPM, TabDDPMRecipe
from tests.samples import patients, table_of

TABLE = table_of(patients(600))
TINY = {"layers": [32], "steps": 300, "timesteps": 20, "batch_size": 32}


class MortalRecipe(TabDDPMRecipe):
    log: str
    deaths: int
    headway: bool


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
                recipe.headway and save(state),
                os.kill(os.getpid(), signal.SIGKILL),
            )
        return super().fit(recipe, table, training)


def model(name, seed=0, **settings):
    return ModelSpec(name, parse_recipe({"name": "tabddpm", **TINY, **settings}), TABLE, seed)


def mortal(log, deaths, headway=True):
    fate = {"log": str(log), "deaths": deaths, "headway": headway}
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


@pytest.mark.slow
def test_a_model_that_keeps_dying_without_headway_is_given_up(lab, tmp_path):
    doomed = mortal(tmp_path / "log", deaths=99, headway=False)
    lab.build([doomed])
    with pytest.raises(RunError, match="the mortal model failed: its trainer died 4 times"):
        lab.require([doomed])


def test_resources_that_this_machine_lacks_are_refused(lab):
    from raytab.engine.cluster.lab import ClusterLab

    with pytest.raises(InputError, match="cpus_per_model"):
        ClusterLab(lab.store, Resources(cpus_per_model=10_000), no_progress, None, can_grow=False)
