import threading

import pytest
import torch

import raytab
from raytab.engine import opening
from raytab.workflows.assess import assess
from raytab.workflows.run.population import read_population
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.settings import RunJob, read_job
from raytab.workflows.sizing import is_small
from tests.samples import patients

POPULATION = patients(12_000)
JOB = {
    "generator": {"name": "tabddpm", "layers": [16], "steps": 20, "timesteps": 30, "batch_size": 16},
    "targets": {"count": 1, "rows": 50},
    "shadows": 1,
    "risks": [],
    "quality": False,
}


def case(changes):
    job = RunJob.parse(read_job(JOB, changes))
    return prepare_run(job, read_population(job.data, POPULATION))


@pytest.mark.parametrize(
    ("changes", "small"),
    [
        ({}, True),
        ({"generator": "smote"}, True),
        ({"generator.steps": 10**7}, False),
        ({"targets.rows": 2600}, False),
        ({"resources.max_trainers": 2}, False),
        ({"generator": {"name": "command", "command": ["cp", "{train}", "{out}"]}}, False),
    ],
    ids=str,
)
def test_a_job_is_small_only_if_its_cost_is_known_to_be(changes, small):
    assert is_small([case(changes)]) is small


def test_a_small_study_starts_no_ray_and_records_the_cell_that_fails(monkeypatch):
    monkeypatch.delattr(opening, "ray_runtime")
    job = JOB | {"attacks": ["dcr"], "study": {"factors": {"generator.learning_rate": [0.01, 1e12]}}}
    result = raytab.study(job, POPULATION[:400])
    assert result.cells == 2 and ["training diverged" in why for why in result.failed.values()] == [True]


class FirstColumn(raytab.Attack):
    def score(self, evidence):
        return evidence.candidates.row_keys % 7


@pytest.mark.parametrize(
    ("attack", "device", "threaded"), [("dcr", "cpu", True), (FirstColumn, "cpu", False), ("dcr", "cuda", False)]
)
def test_a_small_studys_cells_share_threads_unless_it_has_a_plug_in_or_a_gpu(monkeypatch, attack, device, threaded):
    threads = set()

    def recording(case, lab):
        threads.add(threading.current_thread())
        return assess(case, lab)

    monkeypatch.setattr("raytab.workflows.study.cells.assess", recording)
    monkeypatch.setattr("raytab.workflows.study.cells.best_device", lambda: torch.device(device))
    job = JOB | {"attacks": [attack], "risks": [], "quality": False}
    tables = [
        raytab.study(job | {"study": {"seeds": [0, 1], "concurrency": concurrency}}, data=POPULATION[:500]).table
        for concurrency in (1, 2)
    ]
    assert tables[0].equals(tables[1]) and tables[0]["auc"].notna().all()
    assert (threads != {threading.main_thread()}) == threaded


def test_only_a_diffusion_model_gets_proxies_unasked():
    def proxies(changes):
        return sum("proxy" in spec.name for spec in case(changes).plan)

    assert (proxies({}), proxies({"generator": "smote"})) == (2, 0)
    assert "--attack tf_black_box" in case({"generator": "smote"}).selection.not_run["tf_black_box"]
    assert "stacked_black_box" in case({"generator": "smote"}).selection.planned
    for asking in (
        {"attacks": ["tf_black_box"]},
        {"attack_settings.stacked_black_box.proxy_residuals.proxy": "tabddpm"},
    ):
        assert proxies({"generator": "smote"} | asking) == 2
