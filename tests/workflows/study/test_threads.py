"""A study that is too small for Ray runs its cells in threads."""

import threading
import time

import pytest

import raytab
from raytab.engine.lab import LocalLab
from raytab.engine.store import Store
from raytab.workflows.study import cells
from tests.samples import patients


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
    job = {"generator": "smote", "targets": {"count": 1, "rows": 50}, "shadows": 0, "attacks": ["dcr"], "risks": []}
    raytab.study(job | {"quality": False, "study": {"factors": {"budget.max_auc": [0.6, 0.7]}}}, patients(300))
    assert sorted((result.models_trained, result.models_reused) for result in results) == [(0, 1), (1, 0)]
