"""The coordinator on a real, embedded Ray, with tasks that only say when they ran."""

import time
from functools import partial

import pytest
import ray

from raytab.engine.cluster.trainers import BuildTask, Coordinator

pytestmark = pytest.mark.usefixtures("embedded_ray")


def failures_of(waits_for, log, **trainer_options):
    def work(key, report):
        with log.open("a") as lines:
            print(key, file=lines)

    coordinator = Coordinator.remote(trainer_options, max_trainers=1, idle_seconds=1)
    tasks = [BuildTask(key, inputs, ray.put(partial(work, key))) for key, inputs in waits_for.items()]
    ray.get(coordinator.submit.remote(tasks))
    deadline = time.monotonic() + 180
    while not (status := ray.get(coordinator.status.remote(list(waits_for))))[2]:
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return status[1]


def test_the_longest_chain_starts_first(tmp_path):
    tasks = {"lone": [], "short": [], "short2": ["short"], "long": [], "long2": ["long"], "long3": ["long2"]}
    assert failures_of(tasks, tmp_path / "log") == {}
    assert (tmp_path / "log").read_text().split() == ["long", "short", "long2", "lone", "short2", "long3"]


@pytest.mark.slow
def test_work_is_given_up_when_no_trainer_can_start(tmp_path):
    broken = {"working_dir": (tmp_path / "missing.zip").as_uri()}
    failures = failures_of({"model": [], "sample": ["model"]}, tmp_path / "log", runtime_env=broken)
    assert failures["model"].startswith("no trainer could start") and failures["sample"] == "one of its inputs failed"
    assert not (tmp_path / "log").exists()
