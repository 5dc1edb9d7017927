"""The risks in whole audits, runs and studies."""

import json

import numpy as np
import pandas as pd
import pytest

import raytab
from raytab.cli import main
from raytab.cli.status import Status, status_of
from raytab.engine.lab import LocalLab
from raytab.engine.store import Store
from raytab.report.wording import headline
from raytab.risks.registry import BUILT_IN
from raytab.support.plugins import source_files
from raytab.support.sources import files_digest
from raytab.workflows.risks import assess_risks
from raytab.workflows.run.population import read_population
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.settings import RunJob
from raytab.workflows.study import keys
from raytab.workflows.study.cells import run_cell
from raytab.workflows.study.design import Study
from raytab.workflows.study.grid import prepare_study
from raytab.workflows.study.result import summarize_study
from tests.risks.cases import FRESH, HOLDOUT, REFERENCE, TRAIN, assess_case, case_of, evidence_of, risks_of
from tests.samples import patients

HERE = "tests.workflows.test_risks"
QUICK = {"attacks": ["dcr"], "quality": False}


class Crashes(raytab.Risk):
    def attempts(self, evidence):
        raise ValueError(f"a cell's value: {evidence.candidates.values[0, 0]}")


class Malformed(raytab.Risk):
    def attempts(self, evidence):
        return [raytab.Attempt("half", ("age",), np.ones(len(evidence.candidates) // 2, dtype=bool))]


def audit(synthetic, settings=(), **options):
    return raytab.audit(TRAIN, HOLDOUT, synthetic, reference=REFERENCE, settings=QUICK | dict(settings), **options)


def test_a_copy_fails_on_every_risk_and_the_result_says_where_and_for_whom(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, frame in {"train": TRAIN, "holdout": HOLDOUT, "copy": TRAIN.sample(frac=1, random_state=0)}.items():
        frame.rename(columns={"ward": "<i>[red]ward, first"}).to_csv(f"{name}.csv", index=False)
    command = "audit --train train.csv --holdout holdout.csv --synthetic copy.csv --out out --attack dcr --max-risk 0.5"
    flags = ["--secret", "<i>[red]ward, first", "--known", "age,weight", "--known", "dose", "--link", "age,weight"]
    with pytest.raises(SystemExit) as stop:
        main([*command.split(), "--set", "quality=false", *flags])
    assert stop.value.code == 3 and "guesses '<i>[red]ward, first' for 100.0%" in capsys.readouterr().out
    risks = json.loads((tmp_path / "out/result.json").read_text())["risks"]
    assert list(risks) == list(BUILT_IN) == list(raytab.Result.load("out").risks)
    for risk in risks.values():
        assert risk["risk"] > 0.95 and risk["risk_ci"][0] > 0.9 and risk["chance"] < 0.15 and risk["p_value"] == 0.001
        assert len(risk["rows"]) > 380 and max(risk["rows"]) == 400
    assert risks["inference"]["known"] == ["age", "weight", "dose"]
    assert ["age", "weight"] in [own["columns"] for own in risks["linkability"]["by_columns"]]
    page = (tmp_path / "out/report.html").read_text()
    assert "What can be learnt about a person" in page and "&lt;i&gt;[red]ward" in page and "<i>" not in page


def test_fresh_rows_pass_a_budget_that_their_bounds_can_settle():
    passed = audit(FRESH, max_risk=0.5)
    assert passed.verdict == "pass" and passed.sensitivity
    assert not [risk for risk in passed.risks.values() if risk.columns or risk.rows or risk.detected]
    unsettled = audit(FRESH, max_risk=0.02)
    assert unsettled.verdict == "inconclusive" and "inference risk lies between" in " ".join(unsettled.reasons)
    assert unsettled.risks == passed.risks


def test_a_pass_names_the_secrets_that_anyone_can_guess():
    train, holdout, fresh = (frame[["age", "weight"]].eval("old = age > 50") for frame in (TRAIN, HOLDOUT, FRESH))
    risks = assess_case(case_of(fresh, train, holdout, None, budget={"max_risk": 0.5}))
    assert "succeeds on 'old' for most non-members" in risks.caveats[0]


def test_without_a_budget_for_them_the_risks_leave_the_verdict_alone():
    release = pd.concat([TRAIN[:120], FRESH[120:]])
    with_risks, without = (
        audit(release, {"risks": risks}, max_auc=0.9) for risks in (["default", f"{HERE}:Crashes"], [])
    )
    assert with_risks.risks["inference"].significant and f"{HERE}:Crashes" in with_risks.failed_risks
    assert (with_risks.verdict, with_risks.reasons, with_risks.doubts) == (
        without.verdict,
        without.reasons,
        without.doubts,
    )


def test_a_risk_that_failed_or_was_left_out_stops_a_pass():
    result = audit(FRESH, {"risks": ["linkability", f"{HERE}:Crashes", f"{HERE}:Malformed"]}, max_risk=0.5)
    assert result.verdict == "inconclusive" and [doubt.code for doubt in result.doubts] == ["unmeasured_risk"] * 4
    assert list(result.unmeasured_risks) == ["singling_out", "inference"]
    assert "for each candidate" in result.failed_risks[f"{HERE}:Malformed"]
    assert "a cell's value" not in result.model_dump_json()


def test_a_table_of_one_column_cannot_pass_for_want_of_two_risks():
    tables = (frame[["weight"]] for frame in (TRAIN, HOLDOUT, FRESH))
    result = raytab.audit(*tables, max_risk=0.9, settings=QUICK)
    assert result.verdict == "inconclusive" and list(result.unmeasured_risks) == ["linkability", "inference"]


def test_a_risk_is_handed_nothing_that_tells_members_apart():
    evidence, is_member = evidence_of(FRESH)
    assert evidence.given.keys() == {"reference", "people", "training_people", "separate_releases"}
    assert evidence.people.tolist() == list(range(800)) and abs(is_member[:400].mean() - 0.5) < 0.06


def test_people_count_once_and_all_their_rows_are_listed():
    train, holdout, reference = (
        frame.assign(patient=np.arange(400) // 4 + 100 * n) for n, frame in enumerate([TRAIN, HOLDOUT, REFERENCE])
    )
    release = pd.concat([TRAIN[:200:4], FRESH[50:]])  # one row each of half of the people
    for risk in risks_of(release, train, holdout, reference, data={"group": "patient"}).values():
        assert (risk.members, risk.non_members) == (100, 100) and risk.significant
        assert len(risk.rows) % 4 == 0 and len(set(risk.rows) & set(range(1, 201))) >= 180


def test_harmless_releases_do_not_drown_a_leaky_one():
    decoys = [TRAIN.assign(ward=ward) for ward in ("north", "north")]
    found = risks_of([*decoys, TRAIN], risks="inference", secret="ward")["inference"]
    assert found.risk == 1 and found.attacker.endswith("on release 3")


def test_a_study_has_the_risks_of_its_runs_and_stores_no_cell_in_which_one_failed(tmp_path):
    job = {"targets": {"count": 2, "rows": 60}, "shadows": 0, "secret": "weight", "budget": {"max_risk": 0.5}} | QUICK
    variants = {name: {"generator": name} for name in ("independent", "copy")}
    variants["broken"] = {"generator": "copy", "risks": f"{HERE}:Crashes", "secret": []}
    prepared = prepare_study(Study.parse(job | {"study": {"variants": variants}}), patients(600))
    lab = LocalLab(Store.at(tmp_path / "store"))
    results = [run_cell(prepared, lab, cell, prepared.key(cell)) for cell in prepared.cells]
    study = summarize_study(prepared.study, prepared.cells, results)
    cells = study.table.query("attack == 'worst_case'").set_index("variant")
    assert cells.loc["copy", "verdict"] == "fail" and cells.loc["copy", list(BUILT_IN)].min() > 0.9
    assert cells.loc["independent", "inference_low"] == 0 < cells.loc["independent", "chance_inference"]
    assert study.effects.set_index("outcome").loc["inference", "low"] > 0.5
    assert [bool(lab.store.get("cells", prepared.key(cell))) for cell in prepared.cells] == [True, True, False]
    assert len(study.failed) == 1


@pytest.mark.slow
def test_a_study_on_ray_measures_the_risks_and_reports_them(embedded_ray, tmp_path):
    job = {"targets": {"count": 2, "rows": 60}, "shadows": 0} | QUICK
    job["study"] = {"variants": {name: {"generator": name} for name in ("independent", "copy")}}
    study = raytab.study(job, patients(600), out=tmp_path)
    assert study.effects.set_index("outcome").loc["linkability", "low"] > 0.5
    assert "Linkability" in (tmp_path / "report.html").read_text()


def test_one_leaky_target_is_not_averaged_away():
    job = RunJob.parse({"generator": "copy", "targets": {"count": 8, "rows": 40}, "shadows": 0, "risks": "linkability"})
    case = prepare_run(job, read_population(job.data, patients(1500)))
    released = [case.targets[0].members.table, *[case.reference.take(slice(40))] * 7]
    found = assess_risks(case, released, "row", LocalLab(store=None)).measured["linkability"]
    assert found.risk < 0.25 and found.subgroup.among == "the people of target 1" and found.subgroup.risk_ci[0] > 0.5


def test_a_cells_key_has_the_risk_settings_only_where_they_are_set(monkeypatch):
    digested = []
    monkeypatch.setattr(keys.json, "dumps", lambda content, **_: digested.append(str(content)) or str(content))

    def key(**settings):
        job = {"generator": "copy", "targets": {"count": 1, "rows": 20}, "shadows": 0, "study": {}} | QUICK
        prepared = prepare_study(Study.parse(job | settings), TRAIN)
        return prepared.key(prepared.cells[0])

    usual = key()
    assert not [word for word in ("risk", "secret", "'known'", "'link'") if word in digested[-1]]
    others = [key(secret="age"), key(budget={"max_risk": 0.1}), key(risks=[]), key(risks=f"{HERE}:Crashes")]
    assert len({usual, *others}) == 5 and files_digest(source_files(Crashes)) in digested[-1]


def test_the_headline_and_the_status_own_up_to_a_risk():
    result = audit(FRESH, {"risks": ["linkability", f"{HERE}:Crashes"]})
    assert headline(result).startswith("Incomplete") and status_of(result) == Status.FAILED
    leaky = result.risks["linkability"].model_copy(update={"detected": True})
    assert headline(result.model_copy(update={"risks": {"linkability": leaky}})) == "Leakage found"
