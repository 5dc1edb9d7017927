"""What a job asks of a GPU, and a whole run on one."""

import pytest
import torch

from raytab.engine.lab import LocalLab
from raytab.engine.store import Store
from raytab.support.devices import hidden_dtype, matmul_rate, spare_bytes
from raytab.workflows import dry_run
from raytab.workflows.assess import assess
from raytab.workflows.run.population import read_population
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.settings import RunJob
from tests.pretend_gpu import on_cpu
from tests.samples import OVERFITTED, patients

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("gpu")]

ATTACKS = ["tf_white_box", "residuals_white_box", "fine_tuned_white_box", "dcr", "domias", "mc", "logan"]
JOB = {
    "generator": OVERFITTED
    | {"layers": [96, 96], "steps": 200, "batch_size": 64, "timesteps": 20, "learning_rate": 0.01},
    "targets": {"count": 1, "rows": 32, "synthetic_ratio": 5},
    "shadows": {"count": 2},
    "attacks": ATTACKS,
    "attack_settings": {
        "tf_white_box": {"noises": 20, "classifier": {"steps": 10, "batch_size": 250, "learning_rate": 1e-3}},
        "logan": {"max_steps": 10},
    },
    "risks": [],
    "quality": False,
}


def prepared():
    job = RunJob.parse(JOB)
    return prepare_run(job, read_population(job.data, patients(400)))


def test_a_buffer_gets_a_small_share_of_the_memory_that_no_tensor_holds(gpu):
    _, total = torch.cuda.mem_get_info()
    before = spare_bytes(gpu, on_cpu=1)
    assert total / 1000 < before <= total / 32
    held = torch.empty(2**28, dtype=torch.uint8, device=gpu)
    assert before - spare_bytes(gpu, on_cpu=1) == pytest.approx(held.nbytes / 32, rel=0.25)
    del held  # torch keeps the memory, but can use it again
    assert spare_bytes(gpu, on_cpu=1) == pytest.approx(before, abs=2**21)


def test_a_dry_run_times_the_gpu(gpu, tmp_path, monkeypatch):
    timed = []

    def one_round(dtype, device):
        timed.append((dtype, device.type, matmul_rate(dtype, device, rounds=1)))
        return timed[-1][-1]

    monkeypatch.setattr(dry_run, "matmul_rate", one_round)
    estimate = dry_run.estimate(prepared(), Store.at(tmp_path))
    [(dtype, kind, rate)] = timed
    assert (dtype, kind) == (hidden_dtype("auto", gpu), "cuda") and 0 < rate < float("inf")
    assert len(estimate.to_train) == 8 and estimate.complete and estimate.seconds > 0


def test_a_whole_run_finds_the_leak_that_the_cpu_finds(tmp_path, monkeypatch):
    monkeypatch.setattr("raytab.workflows.assess.version", lambda library: "any")  # Ray need not be installed
    result = assess(prepared(), LocalLab(Store.at(tmp_path / "gpu")))
    with on_cpu():
        expected = assess(prepared(), LocalLab(Store.at(tmp_path / "cpu")))
    assert not result.failed and set(result.attacks) == set(ATTACKS) and result.models_trained == 8
    assert not [warning for warning in result.warnings if "capture" in warning]
    assert not result.scores["dcr"].equals(expected.scores["dcr"])  # the models come from other random numbers
    assert max(result.worst_case.p_value, expected.worst_case.p_value) < 0.05
    for name in ("residuals_white_box", "dcr"):
        assert result.attacks[name].auc == pytest.approx(expected.attacks[name].auc, abs=0.2)
