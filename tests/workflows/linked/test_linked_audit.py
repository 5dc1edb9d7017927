"""Audits of linked tables from end to end: what passes, what never does, and what the result names."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import raytab
from raytab.api import execute
from raytab.attacks.linked.attacks import LinkedLinkage, LinkedSubsets
from raytab.attacks.model_free.distance import LocalNeighborhood
from raytab.cli import main
from raytab.tables.linked import People, database_writer
from raytab.workflows.case import Case, PendingRelease
from raytab.workflows.linked.targets import Cohort, linked_target
from raytab.workflows.settings import RunJob
from tests.databases import CLINIC, clinic, described, read, relationship
from tests.workflows.linked.audits import (
    FRESH,
    HOLDOUT,
    PEOPLE,
    QUICK,
    REFERENCE,
    TRAIN,
    audit,
    codes,
    near,
    shuffled,
    with_drugs,
    with_visits,
)


def status_of(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, arguments)))
    return stop.value.code


def test_other_real_people_pass_from_folders_and_only_that_whole_folder_is_verified(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for role, frames in {"train": TRAIN, "holdout": HOLDOUT, "reference": REFERENCE, "synthetic": FRESH}.items():
        database_writer(tmp_path / role, list(frames))(frames)
    (tmp_path / "metadata.json").write_text(json.dumps(CLINIC))
    flags = [f"--{role}={role}" for role in ("train", "holdout", "reference", "synthetic")]
    flags += ["--metadata=metadata.json", "--root=patient", "--max-auc=0.75", "--max-risk=0.7"]
    flags += ["--secret=age", "--attack=linked_known_members", "--attack=linked_distance", "--set=quality=false"]
    assert status_of("audit", *flags, "--out=out") == 0

    result = raytab.Result.load("out")
    assert (result.unit, result.worst_case.members, result.linked.leaking_tables) == ("person", PEOPLE, ())
    assert set(result.risks) == {"singling_out", "linkability", "inference"}
    assert "2-3" in result.by_rows
    assert any("share the rows of 'ward'" in reason for reason in result.reasons)
    caught = {(leak.kind, leak.table) for leak in result.sensitivity if leak.rows}
    assert caught >= {("near_copies", table) for table in ("patient", "visit", "drug")} | {("across_tables", "visit")}
    assert caught >= {("one_column", "visit")}

    assert raytab.verify("out", "synthetic")  # although its wards are the real ones
    assert "only a part" in raytab.verify("out", "synthetic/visit.csv").reason
    assert "whose rows are real" in raytab.verify("out", "holdout").reason
    (tmp_path / "synthetic/more.csv").write_text("a\n1\n")
    assert not raytab.verify("out", "synthetic")


@pytest.mark.parametrize(
    ("table", "release"), [pytest.param("drug", with_drugs, marks=pytest.mark.slow), ("visit", with_visits)]
)
def test_a_part_of_one_child_table_under_fresh_keys_is_named_and_cannot_pass(table, release, tmp_path):
    result = audit(release(TRAIN[table][::2]), max_auc=0.99, out=tmp_path)
    assert result.verdict != "pass"
    assert "copies" in codes(result)
    assert result.linked.leaking_tables == (table,)
    assert result.copies.view == f"the rows of '{table}'"
    assert f"Tables that leak: '{table}'" in (tmp_path / "report.md").read_text()
    if table == "visit":
        copied = result.scores.query("member and copied")["row"]
        assert set(copied) == set(TRAIN["visit"]["patient_id"][::2])


@pytest.mark.slow
def test_near_copies_that_are_orphans_are_still_attacked(tmp_path):
    orphans = shuffled(near(TRAIN["visit"])).assign(patient_id=9999, visit_id=lambda rows: rows.index + 1)
    result = audit(
        FRESH | {"visit": orphans, "drug": FRESH["drug"][:0]},
        {"target_column": "cost", "quality": True},
        max_auc=0.6,
        out=tmp_path,
    )
    assert result.verdict == "fail"
    assert "exposure" in codes(result)
    assert result.linked.leaking_tables == ("visit",)
    assert any("orphan key" in warning for warning in result.warnings)
    assert not result.linked.quality.valid_keys
    assert result.quality.target == "visit.cost (mean)"
    assert "visit.patient_id → patient" in (tmp_path / "report.html").read_text()
    assert "not searched for in linked tables" in result.advice.obstacle


@pytest.mark.slow
def test_a_leaking_column_is_named_with_its_table_and_attacks_that_were_left_out_still_stop_a_pass():
    leaky = with_visits(clinic(300, 9)["visit"][: len(TRAIN["visit"])].assign(cost=TRAIN["visit"]["cost"]))
    assert audit(leaky, {"attacks": ["linked_subsets"]}, max_auc=0.6).leaking_columns[0] == "visit.cost"
    assert "skipped_attack" in codes(audit(with_visits(near(TRAIN["visit"])), {"attacks": ["dpi_k20"]}))


@pytest.mark.slow
def test_one_leaky_release_among_several_is_found():
    result = audit([clinic(PEOPLE, 7), with_visits(near(TRAIN["visit"]))], max_auc=0.6)
    assert (result.verdict, result.linked.leaking_tables) == ("fail", ("visit",))


@pytest.mark.slow
def test_an_audit_that_cannot_see_a_planted_leak_does_not_pass(monkeypatch):
    for attack in (LinkedLinkage, LinkedSubsets):
        monkeypatch.setattr(attack, "on_rows", LocalNeighborhood(radius=1e6))
    assert "insensitive" in codes(audit(FRESH))


def coded(seed):
    """Return people whose diagnoses are each common, and unique only as a set."""
    rng = np.random.default_rng(seed)
    people = pd.DataFrame({"id": np.arange(PEOPLE) + 1, "weight": rng.normal(70, 9, PEOPLE)})
    return {
        "patient": people,
        "code": pd.DataFrame({"id": rng.integers(1, PEOPLE + 1, 900), "icd": rng.choice(list("abcdefghijkl"), 900)}),
    }


CODES = {
    "tables": {"patient": described("id"), "code": described(None)},
    "relationships": [relationship("patient", "code", "id")],
}


@pytest.mark.parametrize(
    ("kept_together", "title"), [(True, "rows of 'code' together"), (False, "a whole table is copied")]
)
def test_a_copy_of_commonplace_rows_cannot_pass(kept_together, title):
    train, holdout, reference, fresh = map(coded, range(4))
    rng = np.random.default_rng(0)
    rows = shuffled(train["code"])
    if kept_together:
        rows = rows.assign(id=rng.permutation(PEOPLE)[rows["id"] - 1] + 1).query("id > 10")
    else:
        rows = rows.assign(id=rng.permutation(rows["id"]))
    result = audit(fresh | {"code": rows}, {}, train, holdout, reference=reference, metadata=CODES, max_auc=0.99)
    assert result.verdict != "pass"
    assert any(title in doubt.title for doubt in result.doubts)


def test_each_attack_by_person_finds_a_copy_and_not_fresh_people():
    names = [f"linked_{name}" for name in ("distance", "linkage", "subsets", "combined", "known_members")]
    settings = {"attacks": names}
    copied, fresh = (audit(release, settings, max_auc=0.51).attacks for release in (TRAIN, FRESH))
    assert [name for name in names if copied[name].auc < 0.8] == []
    assert [name for name in names if not fresh[name].auc_ci[0] < 0.5 < fresh[name].auc_ci[1]] == []


def test_a_secret_in_a_child_table_is_inferred_from_a_copy():
    options = {"secret": "cost", "known": ["patient.income", "day"], "max_risk": 0.2}
    result = audit(TRAIN, {"risks": ["inference"]}, **options)
    assert result.risks["inference"].risk_ci[0] > 0.5
    assert result.risks["inference"].columns == ("visit.cost",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"secret": "visit.cots"}, "Did you mean 'visit.cost'"),
        ({"secret": "visit.cost", "known": "drug.dose (mean)"}, "no table, joined to its parents, has"),
        ({"metadata": None, "root": None}, "A dict of linked tables needs `metadata`"),
        ({"metadata": None}, "needs --metadata"),
        ({"population": 50}, "must include the 100"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(raytab.InputError, match=message):
        audit(FRESH, {"risks": ["inference"]}, **options)


def test_several_targets_are_attacked_once_their_releases_exist():
    population = Cohort.of(read(train=clinic(300, 0)).databases["train"])
    first, second, third, fourth, rest = (population.take(slice(start, start + 60)) for start in range(0, 300, 60))
    pending = [PendingRelease([], lambda lab, own=own: own.database) for own in (first, rest)]
    targets = [
        linked_target("copy", first, second, pending[0], 50, 0),
        linked_target("other", third, fourth, pending[1], 50, 0),
    ]
    reference = People.of(read(train=REFERENCE).databases["train"])
    reference = replace(reference, schema=targets[0].candidates.table.schema)
    result = execute(Case(RunJob.parse(QUICK), targets, reference, [], {}), None, None, None)
    assert result.targets["copy"].auc > 0.95
    assert result.targets["other"].auc < 0.7
