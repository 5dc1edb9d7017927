"""The coordinator on a real, embedded Ray, with tasks that only say when they ran."""

import os
import signal
from functools import partial

import pytest
import ray

from raytab.engine.cluster.nodes import Reservation
from raytab.engine.cluster.task_queue import BuildTask
from tests.engine.cluster.coordinated import failures_of

pytestmark = pytest.mark.usefixtures("embedded_ray")


def logging_tasks(waits_for, log, dying=()):
    def work(key, report):
        with log.open("a") as lines:
            print(key, file=lines)
        if key in dying:
            os.kill(os.getpid(), signal.SIGKILL)

    return [BuildTask(key, inputs, ray.put(partial(work, key))) for key, inputs in waits_for.items()]


def test_the_longest_chain_starts_first(tmp_path):
    tasks = {"lone": [], "short": [], "short2": ["short"], "long": [], "long2": ["long"], "long3": ["long2"]}
    assert failures_of(logging_tasks(tasks, tmp_path / "log")) == {}
    assert (tmp_path / "log").read_text().split() == ["long", "short", "long2", "lone", "short2", "long3"]


@pytest.mark.slow
def test_a_model_that_always_kills_its_trainer_is_given_up_and_the_others_are_built(tmp_path):
    tasks = logging_tasks({"doomed": [], "its sample": ["doomed"], "sound": []}, tmp_path / "log", dying=["doomed"])
    failures = failures_of(tasks)
    assert failures.keys() == {"doomed", "its sample"} and failures["doomed"].startswith("its trainer died 4 times")
    assert (tmp_path / "log").read_text().split() == ["doomed"] * 4 + ["sound"]


@pytest.mark.slow
def test_work_is_given_up_when_no_trainer_can_start(tmp_path):
    missing = (tmp_path / "missing.zip").as_uri()

    class Unmeetable(Reservation):
        def options(self):
            return {"runtime_env": {"working_dir": missing}}

    failures = failures_of(logging_tasks({"model": [], "sample": ["model"]}, tmp_path / "log"), Unmeetable(cpus=0))
    assert failures["model"].startswith("no trainer could start") and failures["sample"] == "one of its inputs failed"
    assert not (tmp_path / "log").exists()
