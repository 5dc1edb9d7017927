"""A study that is too small for Ray runs its cells in threads."""

import importlib
import sys
import threading
import time

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import raytab
from raytab.engine import building
from raytab.engine.lab import LocalLab
from raytab.engine.store import Store
from raytab.workflows.study import cells
from tests.samples import patients

JOB = {
    "generator": "smote",
    "targets": {"count": 1, "rows": 50},
    "shadows": 0,
    "attacks": ["dcr"],
    "risks": [],
    "quality": False,
}


def test_an_interrupted_study_leaves_no_trial_running_and_starts_no_more(tmp_path):
    started, ended = [], []
    second_started = threading.Event()

    def trial(point):
        started.append(point["number"])
        if point["number"] == 0:
            assert second_started.wait(10)
        else:
            second_started.set()
            time.sleep(0.3)
        ended.append(point["number"])
        return {}

    def interrupt(count):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        LocalLab(Store.at(tmp_path)).run_trials(trial, [{"number": number} for number in range(50)], 2, interrupt)
    assert sorted(started) == sorted(ended) and len(started) < 50


def test_a_trial_that_imports_polars_does_not_break_scikit_learn_in_another(tmp_path, monkeypatch):
    slow_polars = "import time\ntime.sleep(0.3)\nDataFrame = LazyFrame = Series = type('Frame', (), {})\n"
    (tmp_path / "polars.py").write_text(slow_polars)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "polars", None)  # so that the real one, or none, is put back
    del sys.modules["polars"]

    def trial(point):
        if point["imports"]:
            importlib.import_module("polars")
        else:
            while "polars" not in sys.modules:
                time.sleep(0.001)
            LogisticRegression().fit(np.eye(2), [0, 1])
        return {}

    points = [{"imports": True}, {"imports": False}]
    assert LocalLab(Store.at(tmp_path)).run_trials(trial, points, 2, lambda ended: None) == [{}, {}]


def test_a_model_that_two_cells_share_is_counted_as_trained_once(without_ray, monkeypatch):
    both_begun = threading.Barrier(2, timeout=30)
    build, assess = LocalLab.build, cells.assess
    results = []

    def build_together(lab, specs):
        both_begun.wait()
        return build(lab, specs)

    def recording(case, lab):
        results.append(result := assess(case, lab))
        return result

    monkeypatch.setattr(LocalLab, "build", build_together)
    monkeypatch.setattr(cells, "assess", recording)
    raytab.study(JOB | {"study": {"factors": {"budget.max_auc": [0.6, 0.7]}}}, patients(300))
    assert sorted((result.models_trained, result.models_reused) for result in results) == [(0, 1), (1, 0)]


def test_cells_that_share_no_model_train_at_the_same_time(without_ray, monkeypatch):
    both_building = threading.Barrier(2, timeout=10)
    build = building.build

    def build_together(*arguments):
        both_building.wait()
        build(*arguments)

    monkeypatch.setattr(building, "build", build_together)
    table = raytab.study(JOB | {"study": {"seeds": [0, 1]}}, patients(300)).table
    assert table["cell"].nunique() == 2 and not both_building.broken
