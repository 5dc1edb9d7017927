import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import yaml
from scipy.stats import ttest_rel

import raytab
from raytab import InputError
from raytab.attacks.registry import BUILT_IN
from raytab.generators import generator_class
from raytab.workflows.study import keys
from raytab.workflows.study.design import Study
from raytab.workflows.study.effects import effects, missed_by_dcr
from raytab.workflows.study.grid import prepare_study
from tests.generators.support import ChatServer
from tests.samples import patients

POPULATION = patients(3000)
BASE = {
    "targets": {"count": 1, "rows": 150},
    "shadows": 0,
    "attacks": ["dcr", "dcr_diff"],
    "risks": [],
    "quality": False,
}


class Blurring:
    """Releases its rows with noise on two columns, and notes each fit in a file."""

    def __init__(self, noise, log=None):
        if noise < 0:
            raise ValueError("negative noise")
        self.noise, self.log = noise, log

    def fit(self, frame, seed):
        self.frame = frame
        if self.log:
            with Path(self.log).open("a") as log:
                print(self.noise, seed, file=log)

    def sample(self, rows, seed):
        rng = np.random.default_rng(seed)
        drawn = self.frame.iloc[np.arange(rows) % len(self.frame)].copy()
        for name in drawn:  # swap each cell with probability `noise`
            swapped = rng.random(rows) < self.noise
            drawn[name] = drawn[name].to_numpy()[np.where(swapped, rng.permutation(rows), np.arange(rows))]
        return drawn.assign(weight=drawn["weight"] + 0.001)


BLURRING = {"name": "tests.workflows.study.test_study:Blurring", "settings": {"noise": 0.0}}


def levels(**study):
    return [tuple(cell.levels.values()) for cell in Study.parse(BASE | {"study": study}).cells()]


def test_designs():
    factors = {"targets.rows": [150, 64], "generator": {"steps": [5, 6]}}
    assert levels(factors=factors) == [("150", "5"), ("150", "6"), ("64", "5"), ("64", "6")]
    assert levels(factors=factors, design="one_at_a_time") == [
        ("150", "base"),
        ("64", "base"),
        ("150", "5"),
        ("150", "6"),
    ]
    study = {
        "variants": {"a": {"generator": "copy"}, "b": {}},
        "seeds": [3, 4],
        "datasets": {"x": {}, "y": {"ignore": ["z"]}},
    }
    cells = Study.parse(BASE | {"study": study}).cells()
    assert len(cells) == 8 and (cells[0].job.generator.name, cells[-1].job.seed, cells[-1].job.data.ignore) == (
        "copy",
        4,
        ("z",),
    )


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"factors": {"targets.row": [1]}}, "Did you mean 'rows'"),
        ({"factors": {"targets.rows": []}}, "no levels"),
        ({"factors": {"seed": list(range(200)), "targets.rows": list(range(8, 108))}}, "more than 10,000 cells"),
        ({"design": "one_at_a_time", "factors": {"seed": list(range(10_001))}}, "more than 10,000 cells"),
        ({"search": {"space": {"targets.rows": [8]}, "trials": 10**9}}, "more than 10,000 cells"),
        ({"search": {"space": {"targets.rows": [8]}}}, "needs a budget"),
        ({"folder": "/nowhere"}, "has no files"),
    ],
)
def test_a_bad_design_is_refused(study, message):
    with pytest.raises(InputError, match=message):
        levels(**study)


def test_effects_recover_a_known_model():
    rng = np.random.default_rng(0)
    rows = [
        {
            "dataset": "d",
            "seed": seed,
            "a": str(a),
            "b": str(b),
            "attack": "worst_case",
            "dcr": 0.5 + 0.1 * b + rng.normal(0, 0.001),
        }
        | {"auc": 0.5 + 0.05 * seed + 0.2 * a + 0.1 * b + 0.06 * a * b + rng.normal(0, 0.002)}
        for seed, a, b in np.ndindex(5, 2, 2)
    ]
    found = effects(pd.DataFrame(rows), {"a": ["0", "1"], "b": ["0", "1"]})
    auc = found[found["outcome"] == "auc"]
    assert auc["factor"].tolist() == ["a", "b", "a × b"]
    assert auc["effect"].tolist() == pytest.approx([0.23, 0.13, 0.06], abs=0.003)
    paired = pd.DataFrame(rows).pivot_table("auc", "seed", "a")
    assert tuple(auc.iloc[0][["low", "high"]]) == pytest.approx(
        ttest_rel(paired["1"], paired["0"]).confidence_interval()
    )
    assert (auc["high"] - auc["low"]).max() < 0.02  # pairing takes out the large effect of the seed
    assert missed_by_dcr(found)["factor"].tolist() == ["a"]


def test_editing_your_own_attack_makes_its_cells_new(tmp_path, monkeypatch):
    module = tmp_path / "edited_attack.py"
    module.write_text("from raytab.attacks.model_free.distance import Dcr\nclass Mine(Dcr): pass\n")
    monkeypatch.syspath_prepend(tmp_path)
    study = Study.parse(BASE | {"study": {"factors": {"attacks": [["dcr"], ["edited_attack:Mine"]]}}})
    prepared = prepare_study(study, POPULATION)
    before = [prepared.key(cell) for cell in prepared.cells]
    module.write_text(module.read_text() + "Mine.score = None\n")
    assert [prepared.key(cell) == key for cell, key in zip(prepared.cells, before, strict=True)] == [True, False]


def first_key(job):
    prepared = prepare_study(Study.parse(job | {"study": {}}), POPULATION)
    return prepared.key(prepared.cells[0])


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.setattr(generator_class("copy"), "numerics", 2),
        lambda patch: patch.setattr(generator_class("tabddpm"), "numerics", 2),  # the proxies' generator
        lambda patch: patch.delitem(BUILT_IN, "dcr"),
        lambda patch: patch.setattr(keys, "package_digest", lambda: "of another release"),
    ],
    ids=["generator", "proxy", "default attacks", "source code"],
)
def test_a_stored_cell_is_not_reused_once_the_code_behind_it_changes(monkeypatch, change):
    job = BASE | {"generator": "copy", "attacks": ["default", "tf_black_box"], "shadows": 1}
    before = first_key(job)
    assert first_key(job) == before
    change(monkeypatch)
    assert first_key(job) != before


@pytest.mark.parametrize("where", ["without_ray", pytest.param("embedded_ray", marks=pytest.mark.slow)])
def test_a_study_shares_models_records_failures_and_grows(where, request, tmp_path):
    request.getfixturevalue(where)
    log = tmp_path / "fits"
    job = BASE | {"generator": BLURRING, "generator.settings.log": str(log), "quality": True}
    job["study"] = {"factors": {"generator.settings.noise": [0.0, 0.7, -1], "target_column": ["age", "smoker"]}}
    first = raytab.study(job, POPULATION, out=tmp_path / "out")
    assert (first.cells, first.models, len(first.failed)) == (6, 2, 2)
    assert all("noise=-1" in cell and "target 1 failed" in why for cell, why in first.failed.items())
    fits = log.read_text().splitlines()
    assert len(fits) == 2  # two cells share each
    assert first.effects.query("outcome == 'auc' and level == '0.7'")["high"].item() < 0
    stored = raytab.StudyResult.load(tmp_path / "out")
    assert stored.model_dump() == first.model_dump() and stored.table["auc"].equals(first.table["auc"])
    page = (tmp_path / "out/report.html").read_text()
    assert "Privacy against quality" in page
    assert f"<code>dcr</code>)</td><td>{first.table.set_index('attack').loc['dcr', 'auc'].mean():.3f}</td>" in page

    more = {"study.factors.generator.settings.noise": [0.0, 0.7, 0.3]}
    grown = raytab.study(job, POPULATION, out=tmp_path / "out", settings=more)
    assert (grown.cells_reused, grown.failed) == (4, {})
    assert {fit.split()[0] for fit in log.read_text().splitlines()[len(fits) :]} == {"0.3"}


@pytest.mark.slow
def test_a_search_ends_within_the_budget_on_fresh_seeds(embedded_ray):
    search = {"space": {"generator.settings.noise": [0.0, 1.0], "targets.synthetic_ratio": {"low": 1, "high": 2}}}
    job = BASE | {
        "generator": BLURRING,
        "budget.max_auc": 0.72,
        "study.search": search | {"trials": 5, "confirmations": 2},
    }
    result = raytab.study(job, POPULATION)
    cells = result.table.query("attack == 'worst_case'")
    assert "fail" in set(cells["verdict"]) and cells["seed"].tolist() == [0] * 5 + [1, 2]
    assert result.choice.confirmed and result.choice.settings["generator.settings.noise"] == 1


@pytest.mark.slow
def test_the_prompt_factorial_against_a_local_server(embedded_ray):
    with ChatServer() as server:
        settings = {"generator.url": server.url, "attacks": ["dcr"], "quality": False}
        result = raytab.study(Path(__file__).parents[3] / "jobs/small/prompts.yaml", POPULATION, settings=settings)
    cells = result.table.query("attack == 'worst_case'")
    assert (len(cells), result.failed) == (8, {}) and cells["dcr"].min() == 1  # the server parrots its prompt
    assert {request["temperature"] for request in server.requests} == {1, 0.1}
    assert result.effects["interaction"].any()


@pytest.mark.slow
def test_a_killed_study_resumes_to_the_same_table(embedded_ray, tmp_path):
    POPULATION.to_parquet(tmp_path / "rows.parquet")
    generator = {"name": "tabddpm", "layers": [32], "timesteps": 20, "batch_size": 32}
    job = BASE | {"data": {"path": str(tmp_path / "rows.parquet")}, "generator": generator}
    job["study"] = {"factors": {"generator.steps": [100, 200, 2000, 2100]}}
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job))
    command = [sys.executable, "-m", "raytab", "study", str(tmp_path / "job.yaml"), "--out", str(tmp_path / "out")]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as driver:
        while not [path for path in tmp_path.glob("out/store/cells/*") if not path.suffix]:
            assert driver.poll() is None, driver.stderr.read()
            time.sleep(0.02)
        driver.kill()
        assert all(line.endswith("%") for line in driver.stderr.read().splitlines()), "Ray's logs got through"
    resumed, undisturbed = (raytab.study(job, out=tmp_path / name) for name in ("out", "other"))
    assert 0 < resumed.cells_reused < 4
    pd.testing.assert_frame_equal(resumed.table, undisturbed.table, check_exact=True)
