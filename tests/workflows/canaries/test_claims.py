import json
import sys
from functools import cache

import numpy as np
import pytest
import yaml

import raytab
from raytab.cli import main
from raytab.cli.status import status_of, status_of_study
from raytab.metrics.verdict import Budget
from raytab.report import write_report, write_study_report
from raytab.report.officer import officer_page
from raytab.report.wording import headline
from raytab.support.folders import Folder
from raytab.workflows.canaries.measure import measure_canaries, with_canaries
from raytab.workflows.study.design import Study
from raytab.workflows.study.result import summarize_study
from tests.generators.test_contract import RESAMPLE
from tests.workflows.canaries.mechanisms import JOB, POPULATION, case_of, local_lab, public, response_bound, run_here

CLAIM = {"claimed_epsilon": 1, "delta": 1e-6, "count": 200}


@cache
def passing_run():
    return run_here({"generator": public(), "budget.max_auc": 0.9})


@cache
def claim_run(reads, max_auc=None, claimed=1):
    """A run that would pass, or have no verdict, with the canaries of a generator that `reads` something."""
    result = passing_run()
    if max_auc is None:
        result = result.model_copy(update={"verdict": None, "reasons": (), "budget": Budget()})
    canaries = CLAIM | {"claimed_epsilon": claimed, "kinds": ["out_of_range", "unseen_label"]}
    plan = case_of({"generator": public(reads), "canaries": canaries}).canaries
    with local_lab(plan.samples) as lab:
        return with_canaries(result, plan, lab)


@pytest.mark.parametrize(("reads", "kind"), [("labels", "unseen_label"), ("ranges", "out_of_range")])
def test_a_domain_read_from_the_rows_is_refuted_by_its_own_kind_whatever_the_budget(reads, kind):
    result = claim_run(reads, max_auc=0.9)
    assert (result.canaries.refuted_by, result.verdict, status_of(result)) == ((kind,), "fail", 3)
    assert result.reasons == (result.canaries.sentence,) and "refuted" in headline(result)


def test_a_generator_that_ignores_its_rows_is_not_refuted_and_earns_no_pass():
    result = claim_run("nothing")
    assert (result.canaries.outcome, result.canaries.epsilon_lower_bound) == ("not_refuted", 0)
    assert (result.verdict, status_of(result), headline(result)[:10]) == (None, 0, "No leakage")
    assert claim_run("nothing", max_auc=0.9).verdict == "pass"


def test_a_copy_is_refuted_by_every_kind():
    found = run_here({"generator": "copy", "canaries": CLAIM, "targets.synthetic_ratio": 1.2}).canaries
    assert len(found.refuted_by) == 3 and found.epsilon_lower_bound > 2.5


def test_the_p_value_of_a_claim_allows_for_its_delta_and_for_every_kind_tried():
    def p_value(**changes):
        canaries = CLAIM | {"delta": 0, "kinds": ["unseen_label"]} | changes
        plan = case_of({"generator": public("labels"), "canaries": canaries}).canaries
        with local_lab(plan.samples) as lab:
            return measure_canaries(plan, lab).kinds["unseen_label"].p_value

    alone = p_value()
    assert p_value(kinds=["out_of_range", "unseen_label"]) / alone == pytest.approx(2)
    assert alone < 0.05 < p_value(delta=0.01)


def test_a_claim_that_could_not_be_refuted_stops_a_pass():
    beyond_reach = claim_run("nothing", max_auc=0.9, claimed=2.5)
    crashing = claim_run("and refuses new labels", max_auc=0.9)
    for result in (beyond_reach, crashing):
        assert (result.canaries.outcome, result.verdict, status_of(result)) == ("untested", "inconclusive", 4)
    assert any("Raise canaries.models" in warning for warning in beyond_reach.warnings)
    assert any("unseen labels 1 failed" in warning for warning in crashing.warnings) and crashing.incomplete


def test_randomised_response_is_bounded_through_a_whole_run():
    assert 0.5 < response_bound(1, seed=0) < 1


@pytest.mark.slow
def test_randomised_response_is_seldom_overstated_in_200_runs():
    bounds = np.array([response_bound(1, seed) for seed in range(200)])
    print(f"over the truth: {np.sum(bounds > 1)}; under half: {np.sum(bounds < 0.5)}; median {np.median(bounds):.3f}")
    assert np.mean(bounds > 1) <= 0.05 and np.mean(bounds > 0.5) > 0.95


def test_the_result_is_saved_and_reported_without_any_canarys_label(tmp_path):
    result = claim_run("labels", max_auc=0.9)
    result.save(tmp_path)
    write_report(raytab.Result.load(tmp_path), Folder.at(tmp_path))
    assert raytab.Result.load(tmp_path).canaries == result.canaries
    for name in ("report.html", "report.md"):
        page = (tmp_path / name).read_text()
        assert "unseen labels refute the claim of ε = 1 with δ = 1e-06" in page and "canary-" not in page
        assert "can give away unusual people" in page


def test_an_untested_claim_with_no_budget_is_reported():
    officer = officer_page(claim_run("nothing", claimed=2.5))
    assert officer.headline.startswith("Inconclusive") and "could not be tested in full" in officer.decision
    assert "too few to refute it" in officer.sections["Differential privacy"]


def study_of(results):
    study = Study.parse(JOB | {"canaries": CLAIM, "study": {"seeds": list(range(len(results)))}})
    return summarize_study(study, study.cells(), [{"result": result.model_dump(mode="json")} for result in results])


def test_a_study_allows_for_its_number_of_claims(tmp_path):
    refuted, standing = claim_run("labels", max_auc=0.9), claim_run("nothing")
    narrowly = refuted.model_copy(update={"canaries": refuted.canaries.model_copy(update={"p_value": 0.03})})
    untested = claim_run("nothing", max_auc=0.9, claimed=2.5)
    studies = [study_of(results) for results in ([narrowly], [narrowly, standing], [untested], [refuted, untested])]
    assert [status_of_study(study) for study in studies] == [3, 0, 4, 3]
    studies[-1].save(tmp_path)
    write_study_report(raytab.StudyResult.load(tmp_path), Folder.at(tmp_path))
    assert "refuted by unseen label" in (tmp_path / "report.html").read_text()
    assert studies[-1].table["canary_outcome"].dropna().tolist() == ["refuted", "untested"]


@pytest.mark.slow
@pytest.mark.usefixtures("embedded_ray")
def test_a_program_is_refuted_from_the_command_line_and_from_python(tmp_path, capsys):
    POPULATION.to_csv(tmp_path / "rows.csv", index=False)
    program = {"name": "command", "command": [sys.executable, "-c", RESAMPLE, "{train}", "{out}", "{rows}", "{seed}"]}
    job = JOB | {"generator": program, "data": {"path": str(tmp_path / "rows.csv")}, "canaries": {"models": 2}}
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job))
    store = tmp_path / "store"
    for command in ("run", "study"):
        flags = ["--claimed-epsilon=1", "--delta=1e-6", "--seed=0", f"--out={tmp_path / command}", f"--store={store}"]
        with pytest.raises(SystemExit) as stop:
            main([command, str(tmp_path / "job.yaml"), *flags])
        assert stop.value.code == 3 and "refute the claim of ε = 1 with δ = 1e-06" in capsys.readouterr().out
    result = raytab.run(job, claimed_epsilon=1, delta=1e-6, store=store)
    stored = json.loads((tmp_path / "run/result.json").read_text())["canaries"]
    assert result.models_trained == 0 and result.canaries.model_dump(mode="json") == stored
    study = raytab.study(job | {"study": {}}, claimed_epsilon=1, delta=1e-6, store=store)
    assert study.cells_reused == 1 and study.canaries[0].found == result.canaries
