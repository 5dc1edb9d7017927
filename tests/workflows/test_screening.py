import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import raytab
from raytab.metrics.checks.near_copies import check_near_copies
from raytab.workflows.screening import prepare_screening
from raytab.workflows.settings import AuditJob
from tests.samples import patients, table_of
from tests.test_docs import status_of
from tests.workflows.audit.audits import FRESH, TRAIN, near

QUICK = {"attacks": ["dcr"], "risks": [], "quality": False}


def leaks(train, synthetic, **settings):
    job = AuditJob.parse({"generator": "copy", "budget": {"max_auc": 0.6}} | settings)
    return prepare_screening(job, train, synthetic).file


def test_the_file_check_finds_copies_near_copies_and_names_but_nothing_in_fresh_rows():
    assert not leaks(TRAIN, FRESH).leaks
    assert "copies" in [leak.code for leak in leaks(TRAIN, pd.concat([TRAIN[:20], FRESH])).leaks]
    exposed = leaks(TRAIN, pd.concat([near(TRAIN[:30]), FRESH[30:]]))
    assert [leak.code for leak in exposed.leaks] == ["exposure"]
    assert len(set(exposed.near_copies.rows) ^ set(range(1, 31))) <= 3
    names = [f"Person {n:x} of Somewhere" for n in range(400)]
    assert [leak.code for leak in leaks(TRAIN.assign(name=names), FRESH.assign(name=names)).leaks] == [
        "reused_identifiers"
    ]


def test_a_persons_own_rows_do_not_hide_near_copies():
    train = pd.concat([TRAIN, near(TRAIN, 1)]).assign(patient=[*range(400)] * 2)
    release = pd.concat([near(TRAIN[:30], 2), FRESH[30:]])
    assert leaks(train, release, data={"group": "patient"}).near_copies.detected


@pytest.mark.parametrize("columns", [slice(None), slice(0, 1), slice(3, None)])
def test_fresh_rows_are_seldom_taken_for_near_copies(columns):
    population = table_of(patients(6000).iloc[:, columns])
    alarms = 0
    for seed in range(40):
        rows = np.random.default_rng(seed).permutation(6000)
        real, fresh = population.take(rows[:200]), population.take(rows[200 : 200 + (60, 200, 900)[seed % 3]])
        alarms += check_near_copies(real, np.arange(200), fresh).detected
    assert alarms <= 1


def test_a_harmless_file_and_recipe_are_not_passed_and_cannot_be_verified(tmp_path, monkeypatch, capsys, without_ray):
    monkeypatch.chdir(tmp_path)
    TRAIN.to_csv("train.csv", index=False)
    FRESH.to_csv("fresh.csv", index=False)
    Path("policy.yaml").write_text(json.dumps(QUICK | {"budget": {"max_auc": 0.75}}))
    screen = ["screen", "--train", "train.csv", "--synthetic", "fresh.csv", "--policy", "policy.yaml", "--out", "out"]
    assert status_of([*screen, "--generator", "independent"]) == 4
    shown = capsys.readouterr().out
    assert "160 of those rows: within budget" in shown and "the file has not passed" in shown
    assert '"pass"' not in Path("out/screening.json").read_text()
    assert "does not pass any file" in raytab.Result.load("out/recipe").warnings[0]
    assert [status_of(["verify", folder, "fresh.csv"]) for folder in ("out", "out/recipe")] == [2, 1]
    assert status_of(screen) == 2
    assert not Path("out/screening.json").exists() and not Path("out/recipe/report.html").exists()


@pytest.mark.parametrize(
    ("synthetic", "generator", "recipe", "says"),
    [(FRESH, "copy", "over budget", "The recipe"), (TRAIN, "independent", "within budget", "In the file itself")],
)
def test_either_part_can_fail_it(without_ray, synthetic, generator, recipe, says):
    screening = raytab.screen(TRAIN, synthetic, generator=generator, max_auc=0.75, settings=QUICK)
    assert (screening.verdict, screening.recipe.verdict) == ("fail", recipe)
    assert screening.reasons[0].startswith(says)


@pytest.mark.slow
def test_the_recipe_is_trained_on_ray_with_shadows():
    screening = raytab.screen(TRAIN, FRESH, generator="copy", max_auc=0.75, settings={"shadows": 2, "quality": False})
    assert screening.recipe.verdict == "over budget"
