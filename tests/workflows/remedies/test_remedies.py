import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import raytab
from raytab.engine.lab import LocalLab
from raytab.engine.store import Store
from raytab.tables.changes import Change
from raytab.workflows.audit.prepare import audit_sources
from raytab.workflows.remedies import choosing, search
from raytab.workflows.remedies.advice import Remedy
from raytab.workflows.remedies.confirming import confirm, usefulness
from raytab.workflows.remedies.trials import Inputs, choosing_people, without_columns
from raytab.workflows.settings import AuditJob
from tests.samples import patients

TRAIN, HOLDOUT, REFERENCE, FRESH = (patients(300, seed)[["age", "weight", "ward", "smoker"]] for seed in range(4))
LEAKY = FRESH.assign(weight=TRAIN["weight"].sample(frac=1, random_state=0).to_numpy())
SETTINGS = {"attacks": ["subsets", "linkage"], "risks": [], "quality": False, "budget": {"max_auc": 0.65}}
DROP_WEIGHT = [Change(column="weight", how="drop")]


def audit(synthetic, **settings):
    return raytab.audit(TRAIN, HOLDOUT, synthetic, reference=REFERENCE, settings=SETTINGS | settings)


def inputs_for(synthetic, **settings):
    return Inputs.read(AuditJob.parse(SETTINGS | settings), audit_sources(TRAIN, HOLDOUT, synthetic, REFERENCE))


def choosing_rows():
    case = inputs_for(FRESH).case(())
    people = choosing_people(case)
    return people, np.isin(np.arange(len(TRAIN)), people)  # without a group, a member's code is their row


@pytest.fixture
def lab(tmp_path):
    return LocalLab(Store.at(tmp_path))


@pytest.fixture(scope="module")
def failed():
    return audit(LEAKY)


def test_the_smallest_confirmed_change_comes_first_and_passes_a_fresh_audit(failed, tmp_path):
    rounding, dropping = failed.advice.remedies
    assert failed.verdict == "fail" and (rounding.verdict, dropping.verdict) == ("pass", "pass")
    assert list(dropping.changes) == DROP_WEIGHT and rounding.arguments[1].startswith("weight=round:")
    assert (failed.advice.chosen_on, failed.advice.confirmed_on) == (200, 400)
    fresh = audit(raytab.amend(LEAKY, rounding).table, seed=1)
    assert fresh.verdict == "pass" and fresh.advice is None
    failed.save(tmp_path)
    assert raytab.Result.load(tmp_path).advice == failed.advice


def test_the_choice_is_blind_to_the_people_who_confirm_and_they_stop_a_pass(lab):
    people, chooses = choosing_rows()
    inputs = inputs_for(FRESH.assign(weight=TRAIN["weight"].where(~chooses, FRESH["weight"])))
    assert not choosing.Chooser(inputs, people, inputs.case(()), lab)._try(()).leaks
    remedy, still_leaks = confirm(inputs, [Change(column="age", how="drop")], people, lab)
    assert remedy.verdict == "fail" and still_leaks and remedy.outcome.startswith("That was not confirmed")


def test_a_leak_among_the_choosing_people_is_not_in_the_confirmed_figure_but_stops_a_pass(lab):
    people, chooses = choosing_rows()
    inputs = inputs_for(FRESH.assign(weight=TRAIN["weight"].where(chooses, FRESH["weight"])))
    remedy, _ = confirm(inputs, [Change(column="age", how="drop")], people, lab)
    assert remedy.auc_ci[1] < 0.65 and remedy.verdict != "pass"


def test_dropping_from_tables_that_were_read_equals_reading_the_changed_file():
    inputs = inputs_for(LEAKY)
    quick, read = without_columns(inputs.case(()), ["weight"]), inputs.case(DROP_WEIGHT)
    digests = [
        [table.digest for table in (case.reference, case.candidates.table, case.targets[0].synthetic)]
        for case in (quick, read)
    ]
    assert digests[0] == digests[1]


def test_too_few_people_to_confirm_is_not_a_pass(lab):
    remedy, still_leaks = confirm(inputs_for(LEAKY, budget={"max_auc": 0.55}), DROP_WEIGHT, choosing_rows()[0], lab)
    assert remedy.verdict == "inconclusive" and not still_leaks


@pytest.mark.slow
def test_another_column_is_dropped_if_the_first_drops_are_not_confirmed(lab, monkeypatch):
    verdicts = iter(["inconclusive", "pass", "fail"])

    def scripted(inputs, changes, choosers, lab):
        return Remedy(changes=changes, verdict=next(verdicts), reasons=("",), auc=0.5, auc_ci=(0, 1)), True

    monkeypatch.setattr(search, "confirm", scripted)
    inputs = inputs_for(LEAKY)
    first, second = search._search(inputs.case(()), inputs, choosing_rows()[0], lab)
    assert (first.verdict, second.verdict) == ("pass", "fail")
    assert first.arguments == ["--drop", "weight", "--drop", "age"]


def test_rare_labels_are_pooled_beside_the_second_drop(lab):
    rare = np.concatenate([["south", "south", "NA"], np.tile(["None", "north"], 150)])[:300]
    inputs = inputs_for(LEAKY.assign(ward=rare))
    first, second = choosing.Chooser(inputs, choosing_rows()[0], inputs.case(()), lab).drops()
    assert list(first.changes) == DROP_WEIGHT
    assert [(change.column, change.how[:4]) for change in second.changes[1:]] == [("age", "drop"), ("ward", "pool")]


def test_a_column_that_the_job_needs_is_not_dropped(lab):
    inputs = inputs_for(LEAKY, target_column="weight")
    chooser = choosing.Chooser(inputs, choosing_rows()[0], inputs.case(()), lab)
    assert chooser._try(tuple(DROP_WEIGHT)) is None


def test_whole_rows_lead_to_retraining_and_never_to_deleting_rows(monkeypatch):
    monkeypatch.setattr(choosing, "_MOST_COLUMNS", 1)
    advice = audit(TRAIN).advice
    assert not advice.remedies and "Train the generator again" in advice.notes[0]
    assert advice.notes[1].startswith("Do not delete")


def test_attacks_that_were_not_run_again_withhold_the_pass(failed, lab, monkeypatch):
    monkeypatch.setattr(search, "_search", lambda *_: list(failed.advice.remedies))
    shadows = failed.attacks["subsets"].model_copy(update={"uses": ("synthetic", "shadows")})
    inputs = inputs_for(LEAKY)
    case = replace(inputs.case(()), sources=inputs.frames)
    advice = search.find_remedies(case, failed.model_copy(update={"attacks": {"neighbors": shadows}}), lab)
    assert [remedy.verdict for remedy in advice.remedies] == ["inconclusive"] * 2


def test_dropping_costs_more_than_rounding():
    inputs = inputs_for(LEAKY)
    inputs = replace(inputs, frames={role: frame[["weight"]].assign(x=1) for role, frame in inputs.frames.items()})
    none, rounded, dropped = (
        usefulness(inputs, changes).shape for changes in ((), [Change(column="weight", how="round:5")], DROP_WEIGHT)
    )
    assert none == 1 > rounded > dropped


def test_a_columns_name_stays_text_in_the_command(failed):
    name = "a b'; $(rm x)=1"
    remedy = failed.advice.remedies[0].model_copy(update={"changes": (Change(column=name, how="pool:5"),)})
    assert shlex.split(remedy.command)[3:5] == ["--coarsen", f"{name}=pool:5"]


def test_a_shift_names_its_columns_and_leads_to_no_budget():
    heavier = pd.concat([HOLDOUT, REFERENCE]).assign(weight=lambda rows: rows["weight"] + 8)
    result = raytab.audit(TRAIN, heavier, FRESH, settings=SETTINGS | {"attacks": ["dcr"], "budget": {"max_auc": 0.9}})
    assert result.shift.columns[0] == "weight" and not {"ward", "smoker"} & set(result.shift.columns)
    assert "They differ in 'weight'" in result.doubts[0].message
    assert result.outlook.tightest_budget is None and "No budget passes" in result.outlook.sentences[-1]


def test_an_inconclusive_audit_gives_a_budget_that_passes_and_counts_all_its_members():
    settings = {"attacks": ["linkage"], "max_rows": 100, "population": 3000}
    result = audit(FRESH, **settings, budget={"max_auc": 0.59})
    [more] = result.outlook.more_holdout
    assert result.verdict == "inconclusive" and more.members == result.population.members == len(TRAIN)
    assert any("--max-rows" in sentence for sentence in result.outlook.sentences)
    assert audit(FRESH, **settings, budget=result.outlook.tightest_budget.model_dump()).verdict == "pass"
    with pytest.raises(raytab.InputError, match="must include the 300"):
        audit(FRESH, population=300)


def test_an_unexpected_error_in_the_search_keeps_the_verdict_and_quotes_no_cell(monkeypatch):
    monkeypatch.setattr(search, "_search", lambda *_: float("a cell"))
    result = audit(LEAKY, attacks=["subsets"])
    assert (
        result.verdict == "fail" and "ValueError" in result.advice.obstacle and "a cell" not in result.advice.obstacle
    )


def test_a_column_named_self_can_be_dropped():
    inputs = inputs_for(LEAKY)
    frames = {role: frame[["weight"]].set_axis(["self"], axis=1).assign(x=1) for role, frame in inputs.frames.items()}
    assert usefulness(replace(inputs, frames=frames), [Change(column="self", how="drop")]).shape < 1


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"a": "drop"}, "Drop 'a'"),
        ({"a": "round:5"}, "Round 'a' to multiples of 5"),
        (
            {"a": "drop", "b": "year", "c": "drop", "d": "drop"},
            "Drop 'a', 'c' and 'd', and give only the year of 'b'",
        ),
    ],
)
def test_a_remedy_names_all_its_drops_together(changes, words):
    made = [Change(column=column, how=how) for column, how in changes.items()]
    assert Remedy(changes=made, verdict="pass", reasons=(), auc=0.5, auc_ci=(0.4, 0.6)).description == words
