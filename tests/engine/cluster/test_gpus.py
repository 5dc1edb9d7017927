"""The lab on a real, embedded Ray that declares two GPUs. Its workers get pretend ones."""

import contextlib
import json
import os
import time
from functools import partial

import numpy as np
import pytest
import ray
import torch

from raytab import RunError
from raytab.attacks.diffusion.probes import Losses
from raytab.attacks.lab import fetch_features
from raytab.engine.cluster.runtime import changed_environment, ray_runtime
from raytab.engine.cluster.task_queue import BuildTask
from raytab.engine.cluster.trainers import GpuMemoryError
from raytab.engine.lab import LocalLab, no_progress
from raytab.engine.opening import open_lab
from raytab.engine.resources import Resources
from raytab.engine.store import Store
from raytab.generators import parse_recipe
from raytab.generators.specs import ModelSpec, SampleSpec
from tests.engine import gpu_workers
from tests.engine.cluster.coordinated import failures_of
from tests.heads import wait_for
from tests.samples import patients, table_of

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="it declares GPUs of its own")
TABLE = table_of(patients(300))
TINY = {"name": "tabddpm", "layers": [16], "steps": 10, "timesteps": 10, "batch_size": 16, "precision": "float32"}
MODEL = ModelSpec("model", parse_recipe(TINY), TABLE, 0)
SMOTE = SampleSpec(ModelSpec("smote", parse_recipe("smote"), TABLE, 0), 20, 0)


@pytest.fixture(scope="module", autouse=True)
def fault_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("gpus") / "fault"
    declared = {"RAY_OVERRIDE_RESOURCES": json.dumps({"CPU": 8, "GPU": 2})}
    with changed_environment(declared | gpu_workers.environment(path)), ray_runtime():
        yield path


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    with open_lab(Store.at(tmp_path_factory.mktemp("store")), Resources(), no_progress, None, trains=True) as opened:
        yield opened


@contextlib.contextmanager
def broken_lab(fault_file, folder, fault, **resources):
    fault_file.write_text(fault)
    try:
        with open_lab(Store.at(folder), Resources(**resources), no_progress, None, trains=True) as opened:
            yield opened
    finally:
        fault_file.unlink()


def test_only_work_that_uses_a_gpu_gets_one_and_its_device_is_recorded(lab):
    script = 'test -z "$CUDA_VISIBLE_DEVICES" && cp "$0" "$1"'
    command = {"name": "command", "command": ["sh", "-c", script, "{train}", "{out}"]}
    with_gpu = SampleSpec(ModelSpec("may use it", parse_recipe(command), TABLE, 0), 300, 0)
    without = SampleSpec(ModelSpec("does not", parse_recipe(command | {"gpu": False}), TABLE, 1), 300, 0)
    assert (with_gpu.gpu_use, with_gpu.model.gpu_use, SMOTE.gpu_use) == ("unknown", "never", "never")
    assert ModelSpec("", without.model.recipe, TABLE, 0).key == with_gpu.model.key

    lab.build([MODEL, SMOTE, with_gpu, without])
    lab.require([MODEL, SMOTE, without])
    with pytest.raises(RunError, match="exited with status 1"):
        lab.require([with_gpu])
    devices = lab.devices([MODEL, SMOTE, without])
    assert devices.pop("model").startswith("cuda (") and set(devices.values()) == {"cpu"}
    assert lab.gather([lambda: ray.get_gpu_ids()]) == [[]] and not lab.warnings([MODEL])


def test_features_from_a_gpu_match_the_cpus_and_no_process_serves_two_gpu_tasks(lab):
    losses = Losses(noises=3, timesteps=(1,), seed=0)

    def probe(model, rows):
        assert model.encode(rows).is_cuda
        return np.column_stack([losses(model, rows), np.full(len(rows), os.getpid())])

    lab.build([MODEL])
    [blocks], [again] = (lab.probe(probe, [(MODEL, TABLE)]) for _ in range(2))
    assert [len(block()) for block in blocks] == [250, 50]
    [expected] = LocalLab(lab.store).probe(losses, [(MODEL, TABLE)])
    np.testing.assert_allclose(fetch_features(blocks)[:, :-1], fetch_features(expected), rtol=1e-3)

    learner, has_gpu = lab.learn(lambda: (os.getpid(), torch.cuda.is_available() and len(blocks[1]()) == 50), blocks)
    [caller] = lab.gather([lambda: os.getpid()], gpu=True)
    assert has_gpu and len({blocks[0]()[0, -1], again[0]()[0, -1], learner, caller}) == 4


@pytest.mark.slow
def test_a_gpu_that_torch_cannot_use_is_named_and_the_work_goes_to_the_cpu(fault_file, tmp_path, caplog):
    with broken_lab(fault_file, tmp_path, "too_old") as lab:
        assert "On the node 127.0.0.1" in caplog.text and "GPU 0" in caplog.text and "compute capability" in caplog.text
        assert lab.learn(lambda: ray.get_gpu_ids(), []) == []
        lab.build([MODEL])
        assert lab.devices([MODEL]) == {"model": "cpu"} and "runs on the CPU" in lab.warnings([MODEL])[0]


def test_a_job_that_asked_for_gpus_is_refused_before_any_training(fault_file, tmp_path):
    with broken_lab(fault_file, tmp_path, "old_driver", gpus_per_model=1) as lab:
        with pytest.raises(RunError, match=r"On the node 127\.0\.0\.1.*torch cannot use GPU 0.*driver"):
            lab.build([SMOTE, MODEL])
        assert len(lab.missing([SMOTE, MODEL])) == 3


@pytest.mark.slow
def test_a_gpu_that_fails_after_the_first_checks_is_named_too(fault_file, tmp_path, caplog):
    def opened(**resources):
        return open_lab(Store.at(tmp_path), Resources(**resources), no_progress, None, trains=True)

    with opened(gpus_per_model=1) as strict, opened() as lenient:
        fault_file.write_text("old_driver")
        strict.build([MODEL])
        lenient.build([MODEL])
        fault_file.unlink()
    with pytest.raises(RunError, match=r"model failed: on the node 127\.0\.0\.1, torch cannot use the GPU"):
        strict.require([MODEL])
    assert lenient.devices([MODEL]) == {"model": "cpu"} and "Node 127.0.0.1: torch cannot use the GPU" in caplog.text


def gpu_tasks(count, work):
    return [BuildTask(str(index), [], ray.put(partial(work, index)), "workload") for index in range(count)]


@pytest.mark.parametrize(("max_trainers", "first", "smallest"), [(8, 0.5, 0.25), (2, 1, 1)])
def test_small_models_are_packed_once_measured_if_more_can_then_run(tmp_path, max_trainers, first, smallest):
    def work(index, report):
        report(0.5, 0.18)  # four of these fit with room to spare, and five do not
        (tmp_path / str(index)).write_text(str(ray.get_runtime_context().get_assigned_resources()["GPU"]))
        time.sleep(0.1)

    assert failures_of(gpu_tasks(20, work), max_trainers=max_trainers) == {}
    shares = [float((tmp_path / str(index)).read_text()) for index in range(20)]
    assert (shares[0], min(shares)) == (first, smallest)


def test_work_for_cpus_does_not_wait_behind_requests_for_gpus(tmp_path):
    def gpu_work(index, report):
        wait_for((tmp_path / "done").exists, "the CPU task", 60)

    cpu_task = BuildTask("cpu", [], ray.put(lambda report: (tmp_path / "done").touch()))
    assert failures_of([*gpu_tasks(4, gpu_work), cpu_task], gpu_share=1, max_trainers=3) == {}


def test_a_process_whose_gpu_task_failed_takes_no_other():
    failures = failures_of(gpu_tasks(2, lambda index, report: str(os.getpid())))
    assert failures["0"] != failures["1"]


def test_a_model_that_runs_out_of_memory_gets_a_whole_gpu_once():
    def work(index, report):
        if index == 0 or ray.get_runtime_context().get_assigned_resources()["GPU"] < 1:
            raise GpuMemoryError("no memory")

    assert failures_of(gpu_tasks(3, work), max_trainers=3) == {"0": "no memory"}
