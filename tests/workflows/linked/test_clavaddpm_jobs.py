"""ClavaDDPM in runs, studies, audits and `synthesize`, with the controls of the attacks on its networks."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import raytab
from raytab import InputError
from raytab.attacks.suite import plan_attacks
from raytab.cli import main
from raytab.engine.lab import LocalLab
from raytab.engine.store import Store
from raytab.metrics.leakage.roc import Roc
from raytab.workflows.assess import assess, attack
from raytab.workflows.linked.audit import prepare_any_audit
from raytab.workflows.run.population import read_population
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.settings import AuditJob, RunJob, read_job
from tests.databases import CLINIC, clinic, read
from tests.generators.clavaddpm.support import SHOP, TINY, shop, synthesize

JOBS = Path(__file__).parents[3] / "jobs"
RESIDUALS = [f"linked_residuals_{form}" for form in ("white_box", "black_box", "known_members")]
QUIET = {"risks": [], "quality": False}
SHOP_DATA = {"metadata": SHOP, "root": "customer"}
# Enough to learn 30 people by heart.
OVERFITS = TINY | {"steps": 500, "layers": [64, 64], "timesteps": 30, "batch_size": 64, "learning_rate": 0.01}


def wide_shop(people, seed):
    """Every column is noise, so all that a model can learn is its own rows."""
    rng = np.random.default_rng(seed)
    frames = shop(people, seed)
    frames["order"] = frames["order"].drop_duplicates("id")
    return {
        name: rows.assign(**{f"x{i}": rng.normal(size=len(rows)) for i in range(7)}) for name, rows in frames.items()
    }


def run_case(job, frames):
    job = RunJob.parse(job)
    return prepare_run(job, read_population(job.data, frames))


def aucs(case, store):
    lab = LocalLab(Store.at(store))
    lab.build(case.plan)
    scored, failed = attack(case, lab)
    assert not failed
    return {name: Roc.of(own.variants[0], case.candidates.is_member).auc for name, own in scored.items()}


def test_the_attacks_on_networks_find_members_and_not_other_people(tmp_path):
    """A model and a copy are audited against their own people, and then against people that they never saw."""
    train, others, holdout, reference = (wide_shop(people, seed) for seed, people in enumerate((30, 30, 60, 60)))
    _, model = synthesize(read(SHOP, "customer", train=train).databases["train"], tmp_path, **OVERFITS)
    model.save(tmp_path / "model")
    job = AuditJob.parse({"data": SHOP_DATA, "shadows": 2, "attacks": [*RESIDUALS, "linked_stored_values"]} | QUIET)
    found = []
    for members in (train, others):
        sources = {"train": members, "holdout": holdout, "reference": reference, "synthetic": train}
        found.append(aucs(prepare_any_audit(job, sources, tmp_path / "model"), tmp_path))
    assert len(found[0]) == 4 and min(found[0].values()) > 0.8
    assert all(abs(auc - 0.5) < 0.17 for auc in found[1].values())


@pytest.mark.parametrize("shadows", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_a_run_on_three_levels_is_assessed_by_person_and_a_second_trains_nothing(shadows, tmp_path):
    job = {"data": {"metadata": CLINIC, "root": "patient"}, "generator": TINY, "targets": {"count": 1, "rows": 40}}
    job |= {"shadows": shadows, "attacks": RESIDUALS if shadows else RESIDUALS[2:], "risks": []}
    case, lab = run_case(job, clinic(200, 0)), LocalLab(Store.at(tmp_path))
    result = assess(case, lab)
    assert (result.unit, result.failed, result.models_trained) == ("person", {}, (4 if shadows else 1) * 7)
    assert all(("black_box" in name) == (own.threat_model == "black-box") for name, own in result.attacks.items())
    assert result.linked.quality.valid_keys and result.not_run["tf_white_box"] == "needs a single table"
    assert not lab.missing(run_case(job, clinic(200, 0)).plan)


def test_a_black_box_attack_is_given_no_model_and_a_control_run_swaps_the_models():
    job = {"data": SHOP_DATA, "generator": TINY, "targets": {"count": 2, "rows": 20}, "shadows": 1} | QUIET
    case = run_case(job, shop(200, 0))
    black_box = case.selection.planned["linked_residuals_black_box"]
    assert case.challenges[0].evidence.only(black_box.needs).target.linked_model is None
    assert all(spec.name.startswith("proxy for") for spec in plan_attacks({"": black_box}, case.challenges))
    control = run_case(job | {"targets": job["targets"] | {"control": True}}, shop(200, 0))
    assert control.targets[0].candidates.table.digest != case.targets[1].candidates.table.digest
    assert control.targets[0].linked_sample.key == case.targets[1].linked_sample.key


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"generator": "tvae"}, "use clavaddpm"),
        ({"attacker": {"noisy": 0.5}}, "for a single table"),
        ({"attacks": ["tf_white_box"]}, "needs a single table"),
    ],
)
def test_what_linked_tables_cannot_have_is_refused(changes, message):
    job = {"data": SHOP_DATA, "generator": TINY, "targets": {"count": 1, "rows": 20}} | changes
    with pytest.raises(InputError, match=message):
        _ = run_case(job, shop(100, 0)).plan


def test_a_model_of_other_tables_is_refused(tmp_path):
    synthesize(read(SHOP, "customer", train=shop(20, 0)).databases["train"], tmp_path)[1].save(tmp_path / "model")
    with pytest.raises(InputError, match="other metadata, which differs in: customer, drug"):
        raytab.audit(
            *(clinic(20, seed) for seed in range(3)), metadata=CLINIC, root="patient", model=tmp_path / "model"
        )


def test_a_job_finds_its_metadata_beside_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert read_job(JOBS / "berka-linked.yaml", {})["data"]["metadata"] == str(JOBS / "berka-metadata.json")


def status_of(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


@pytest.mark.slow
def test_the_commands_and_a_study_work_on_ray(tmp_path, monkeypatch, embedded_ray):
    monkeypatch.chdir(tmp_path)
    for seed, role in enumerate(("train", "holdout")):
        Path(role).mkdir()
        for name, rows in shop(200, seed).items():
            rows.to_csv(f"{role}/{name}.csv", index=False)
    Path("shop.json").write_text(json.dumps(SHOP))
    Path("tiny.yaml").write_text(yaml.safe_dump(TINY))
    linked = "--metadata", "shop.json"
    assert status_of("synthesize", "train", *linked, "--out", "train") == 2
    options = "--generator", "tiny.yaml", "--rows", 150, "--save-model", "model"
    assert status_of("synthesize", "train", *linked, *options, "--out", "synthetic") == 0
    assert len(pd.read_csv("synthetic/customer.csv")) == 150

    settings = {"shadows": {"count": "auto", "max_count": 4}, "attacks": RESIDUALS} | QUIET
    result = raytab.audit("train", "holdout", "synthetic", metadata="shop.json", model="model", settings=settings)
    assert list(result.attacks) == RESIDUALS and result.shadow_rounds

    job = {"data": {"path": "train", "metadata": "shop.json"}, "generator": TINY, "targets": {"count": 1, "rows": 40}}
    job |= {"shadows": 0, "attacks": ["linked_distance"], "risks": []}
    table = raytab.study(job | {"study": {"factors": {"generator.guidance": [0, 1]}}}).table
    cells = table[table["attack"] == "worst_case"]
    assert len(cells) == 2 and cells["error"].isna().all() and cells["cross_table_trends"].notna().all()
