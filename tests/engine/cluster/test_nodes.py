"""The command on real clusters of several nodes, which come and go."""

import contextlib
import subprocess
import sys
import time
from collections import Counter

import pandas as pd
import psutil
import pytest
import yaml

from raytab import Result
from raytab.engine.lab import LocalLab
from raytab.engine.store import Store
from raytab.workflows.assess import assess
from raytab.workflows.run.population import read_population
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.settings import RunJob
from tests.engine import gpu_workers
from tests.heads import cluster, wait_for
from tests.pretend_gpu import on_cpu
from tests.samples import OVERFITTED, patients

BASE = {"targets": {"count": 1, "rows": 40}, "shadows": 0, "attacks": ["dcr"], "risks": [], "quality": False}
HEAD_ID = "f" * 51 + "00000"  # what Ray's provider of local nodes expects


@contextlib.contextmanager
def running(nodes, folder, job, *arguments):
    folder.mkdir(exist_ok=True)
    patients(1500).to_csv(folder / "rows.csv", index=False)
    (folder / "job.yaml").write_text(yaml.safe_dump(BASE | {"data": {"path": "rows.csv"}} | job))
    command = [sys.executable, "-m", "raytab", "study" if "study" in job else "run", "job.yaml", "--out", "out"]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "env": nodes.environment}
    with subprocess.Popen([*command, "--address", nodes.address, *arguments], cwd=folder, **options) as driver:
        try:
            yield driver
        finally:
            driver.kill()


def ending(driver, status=0):
    output = driver.communicate(timeout=300)[0]
    assert driver.returncode == status and "Traceback" not in output, output
    return output


def run(nodes, folder, job, *arguments, status=0):
    with running(nodes, folder, job, *arguments) as driver:
        return ending(driver, status)


def meeting(folder, size):
    folder.mkdir()
    generator = {"name": "tests.engine.watched:Meeting", "settings": {"folder": str(folder), "size": size}}
    return {"generator": generator, "targets": {"count": size, "rows": 40}}


def places(folder):
    return Counter(path.read_text() for path in folder.iterdir())


def test_losing_the_driver_and_then_a_node_costs_no_training_and_changes_no_score(tmp_path):
    job = {
        "generator": OVERFITTED | {"name": "tests.engine.watched:Stalling", "layers": [16], "steps": 300},
        "resources": {"checkpoint_seconds": 0},
    }
    stalled = tmp_path / "training"
    with cluster(cpus=0) as nodes:
        node = nodes.add_node(environment={"STALL_IN": "training", "SIGNALS": str(tmp_path)})
        with running(nodes, tmp_path, job) as driver:  # which is killed at the end of the block
            wait_for(lambda: stalled.exists() or driver.poll() is not None, "the first checkpoint")
        stalled.unlink()
        with running(nodes, tmp_path, job) as driver:
            wait_for(lambda: stalled.exists() or driver.poll() is not None, "the second checkpoint")
            nodes.remove_node(node)
            nodes.add_node(environment={"SIGNALS": str(tmp_path)})
            ending(driver)
    assert sorted(path.name for path in tmp_path.glob("resumed*")) == ["resumed at 100", "resumed at 200"]

    calm = RunJob.parse(BASE | job | {"data": {"path": str(tmp_path / "rows.csv")}})
    with on_cpu():
        expected = assess(prepare_run(calm, read_population(calm.data)), LocalLab(Store.at(tmp_path / "calm")))
    pd.testing.assert_series_equal(Result.load(tmp_path / "out").scores["dcr"], expected.scores["dcr"])


@pytest.mark.slow
def test_losing_a_node_in_training_and_another_in_features_changes_no_score(tmp_path):
    job = {
        "generator": OVERFITTED | {"name": "tests.engine.watched:Stalling", "steps": 400},
        "targets": {"count": 1, "rows": 300},
        "shadows": 2,
        "attacks": ["tf_white_box"],
        "attack_settings": {"tf_white_box": {"noises": 10, "classifier": {"steps": 20}}},
        "resources": {"checkpoint_seconds": 0},
    }
    with cluster(cpus=0) as nodes:
        with running(nodes, tmp_path / "disturbed", job) as driver:
            for stage in ("training", "features"):
                node = nodes.add_node(environment={"STALL_IN": stage, "SIGNALS": str(tmp_path)})
                wait_for(lambda stage=stage: (tmp_path / stage).exists() or driver.poll() is not None, stage, 300)
                nodes.remove_node(node)
            nodes.add_node()
            ending(driver)
        run(nodes, tmp_path / "calm", job)
    assert (tmp_path / "features").exists() and (tmp_path / "resumed at 100").exists()
    disturbed, calm = (pd.read_parquet(tmp_path / name / "out/scores.parquet") for name in ("disturbed", "calm"))
    pd.testing.assert_frame_equal(disturbed, calm, check_exact=True)


@pytest.mark.slow
def test_losing_the_last_node_in_features_is_said(tmp_path):
    job = {
        "generator": OVERFITTED | {"name": "tests.engine.watched:Stalling", "layers": [16], "steps": 10},
        "targets": {"count": 1, "rows": 300},
        "attacks": ["residuals_known_members"],
    }
    with cluster(cpus=0) as nodes:
        node = nodes.add_node(environment={"STALL_IN": "features", "SIGNALS": str(tmp_path)})
        with running(nodes, tmp_path, job) as driver:
            wait_for(lambda: (tmp_path / "features").exists() or driver.poll() is not None, "the features")
            nodes.remove_node(node)
            time.sleep(20)  # for Ray to miss its heartbeats
            nodes.add_node()
            assert "No node with 1 CPUs and 0 GPUs is left" in ending(driver)


def autoscaling(nodes):
    provider = {
        "type": "external",
        "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
        "gcs_address": nodes.address,
        "head_node_id": HEAD_ID,
    }
    switches = ("use_node_id_as_ip", "disable_node_updaters", "disable_launch_config_check", "launch_multiple")
    worker = {"CPU": 1, "GPU": 1, "object_store_memory": 300_000_000}
    config = {
        "cluster_name": "local",
        "provider": provider | dict.fromkeys(switches, True),
        "max_workers": 2,
        "idle_timeout_minutes": 0.1,
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "worker": {"resources": worker, "node_config": {}, "min_workers": 0, "max_workers": 2},
        },
        "auth": {},
        "upscaling_speed": 1,
        "file_mounts": {},
        "cluster_synced_files": [],
    }
    commands = ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")
    config |= {f"{stage}_commands": [] for stage in commands}
    (nodes.scratch / "autoscaling.yaml").write_text(yaml.safe_dump(config))
    return [f"--autoscaling-config={nodes.scratch}/autoscaling.yaml"]


def workers(nodes):
    commands = [" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"])]
    return sum("raylet/raylet " in command and str(nodes.scratch) in command for command in commands) - 1


@pytest.mark.parametrize("extra", [{}, {"study": {"seeds": [0]}}], ids=["run", "study"])
@pytest.mark.slow
def test_the_autoscaler_goes_from_no_workers_to_two_and_back(tmp_path, extra):
    environment = {"RAY_FAKE_CLUSTER": "1", "RAY_enable_autoscaler_v2": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
    environment |= dict.fromkeys(("RAY_CLOUD_INSTANCE_ID", "RAY_OVERRIDE_NODE_ID_FOR_TESTING"), HEAD_ID)
    with cluster(cpus=0, options=autoscaling, environment=environment) as nodes:
        assert workers(nodes) == 0
        run(nodes, tmp_path, meeting(tmp_path / "met", 2) | extra)
        used = places(tmp_path / "met")
        assert len(used) == 2 and all(place.endswith("GPU 0") for place in used)
        wait_for(lambda: workers(nodes) == 0, "the workers to leave")


@pytest.fixture(scope="module")
def gpu_nodes():
    with cluster(cpus=0) as nodes:
        nodes.add_node(cpus=4, gpus=2)
        yield nodes


@pytest.mark.parametrize(("share", "models_on_each"), [(None, [2, 2]), (0.25, [4]), (1, [1, 1])])
@pytest.mark.slow
def test_models_share_gpus_as_configured(gpu_nodes, tmp_path, share, models_on_each):
    run(gpu_nodes, tmp_path, meeting(tmp_path / "met", sum(models_on_each)) | {"resources": {"gpus_per_model": share}})
    used = places(tmp_path / "met")
    assert list(used.values()) == models_on_each and all(place.endswith(("GPU 0", "GPU 1")) for place in used)


@pytest.mark.slow
def test_a_store_that_each_node_has_for_itself_is_refused(gpu_nodes, tmp_path):
    output = run(gpu_nodes, tmp_path, {}, "--store", "file:///proc/self/cwd/store", status=2)
    assert "does not see the store" in output and not list((tmp_path / "store").iterdir())


@pytest.mark.slow
def test_resources_that_no_node_has_end_in_a_message(gpu_nodes, tmp_path):
    output = run(gpu_nodes, tmp_path, {"resources": {"cpus_per_model": 64, "wait_seconds": 2}}, status=1)
    assert "Waiting up to 2 s for a node with 64 CPUs" in output and "no node with 64 CPUs" in output


@pytest.mark.slow
def test_gpu_work_stays_off_a_node_whose_gpu_is_broken(tmp_path):
    job = {
        "generator": OVERFITTED | {"layers": [16], "steps": 10},
        "shadows": 2,
        "attacks": ["tf_white_box"],
        "attack_settings": {"tf_white_box": {"noises": 3, "classifier": {"steps": 5}}},
    }
    (tmp_path / "broken").write_text("old_driver")
    with cluster(cpus=0) as nodes:
        for fault_file in ("broken", "sound"):
            nodes.add_node(cpus=2, gpus=1, environment=gpu_workers.environment(tmp_path / fault_file))
        output = run(nodes, tmp_path, job)
    result = Result.load(tmp_path / "out")
    assert len(result.devices) == 4 and all(device.startswith("cuda") for device in result.devices.values())
    assert "keeps its GPU work off that node" in output and "torch cannot use GPU 0" in " ".join(result.warnings)


@pytest.mark.slow
def test_a_classifier_gives_up_the_only_gpu_so_that_lost_features_can_be_made_again(tmp_path):
    environment = gpu_workers.environment(tmp_path / "sound")
    with cluster(cpus=0) as nodes:
        first = nodes.add_node(gpus=1, environment=environment)
        command = [sys.executable, "-m", "tests.engine.cluster.losing_features", nodes.address, str(tmp_path)]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "env": nodes.environment}
        with subprocess.Popen(command, **options) as driver:
            try:
                wait_for(lambda: (tmp_path / "probed").exists() or driver.poll() is not None, "the features", 300)
                nodes.add_node(gpus=1, environment=environment)
                wait_for(lambda: (tmp_path / "learning").exists() or driver.poll() is not None, "the classifier", 300)
                nodes.remove_node(first)
                (tmp_path / "lost").touch()
                assert "the same features" in ending(driver)
            finally:
                driver.kill()
