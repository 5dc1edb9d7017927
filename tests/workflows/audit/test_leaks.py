"""Releases that leak through a few columns or a few rows, and what a pass says that it could have seen."""

import hashlib

import numpy as np
import pandas as pd
import pytest

import raytab
from benchmarks.leak_kinds import KINDS, leaky_tables
from raytab import Attack, InputError
from raytab.cli import app
from raytab.report.wording import details
from tests.samples import patients
from tests.workflows.audit.audits import FRESH, HOLDOUT, REFERENCE, TRAIN, audit, near

COLUMN_ATTACKS = {
    "attacks": ["dcr", "dcr_ranks", "subsets", "subsets_known_members", "linkage"],
    "risks": [],
    "remedies": False,
}


def accounts(rows, seed=0):
    rng = np.random.default_rng(seed)
    columns = {name: rng.lognormal(7, 0.5, rows).round(2) for name in ("balance", "income", "rent", "loan")}
    return pd.DataFrame(columns).assign(branch=rng.choice(["north", "south"], rows))


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_no_kind_of_leak_passes(kind):
    result = audit(*leaky_tables(kind, accounts(2400), 600), reference=None, settings=COLUMN_ATTACKS)
    assert not result.failed
    assert result.verdict != "pass" and (result.worst_case.auc_ci[0] > 0.5 or result.doubts)


def test_the_same_audit_passes_fresh_rows():
    result = audit(accounts(600), accounts(1200, 1), accounts(600, 2), reference=None, settings=COLUMN_ATTACKS)
    assert (result.verdict, result.leaking_columns, result.exposure.rows) == ("pass", (), ())
    leaks = {leak.kind: leak for leak in result.sensitivity}
    assert list(leaks) == ["near_copies", "one_column", "few_columns", "difference"]
    assert all(8 <= leak.rows <= 60 and leak.share == pytest.approx(leak.rows / 600) for leak in leaks.values())
    assert f"would have caught {leaks['near_copies'].rows} near copies" in details(result)[0]


def stays(rows, seed):
    frame = patients(rows, seed)
    length = pd.to_timedelta(np.random.default_rng(seed).integers(0, 10**6, rows), unit="s")
    return frame.assign(admitted=frame["admitted"] + pd.Timedelta(seconds=1), left=frame["admitted"] + length)


@pytest.mark.parametrize("leak", ["shuffled", "two columns", "length of stay"])
def test_the_leaking_columns_are_named_first(tmp_path, leak):
    train, holdout, reference, fresh = (stays(400, seed) for seed in range(4))
    rng = np.random.default_rng(0)
    released, columns = {
        "shuffled": (train.apply(lambda column: rng.permutation(column.to_numpy())), {"left"}),
        "two columns": (fresh.assign(**train[["age", "admitted"]]), {"age", "admitted"}),
        "length of stay": (
            fresh.assign(left=fresh["admitted"] + (train["left"] - train["admitted"])),
            {"admitted", "left"},
        ),
    }[leak]
    released = released.sample(frac=1, random_state=0)
    result = audit(train, holdout, released, reference=reference, settings=COLUMN_ATTACKS, out=tmp_path)
    assert result.verdict == "fail" and result.worst_case.auc > 0.97
    assert set(result.leaking_columns[: len(columns)]) == columns
    assert "Where it leaks" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("budget", [{"max_auc": 0.99}, {"max_auc": None, "max_tpr": "90%@1%"}])
def test_a_few_near_copies_stop_a_pass_under_any_budget_and_are_listed(budget):
    result = audit(synthetic=pd.concat([FRESH, near(TRAIN[100:120])]), **budget)
    assert (result.verdict, [doubt.code for doubt in result.doubts]) == ("inconclusive", ["exposure"])
    assert set(range(101, 121)) <= set(result.exposure.rows) and len(result.exposure.rows) < 25
    assert result.scores.query("exposed")["row"].tolist() == list(result.exposure.rows)


def test_releases_that_pass_alone_are_caught_together():
    releases = [pd.concat([patients(400, 10 + i), near(TRAIN[7 * i : 7 * i + 7])]) for i in range(4)]
    assert audit(synthetic=releases[0], max_auc=0.7).verdict == "pass"
    assert audit(synthetic=releases, max_auc=0.7).exposure.detected


def test_large_harmless_releases_do_not_drown_a_leaky_one():
    rng = np.random.default_rng(0)
    leaky = TRAIN.assign(weight=TRAIN["weight"] + rng.normal(0, 5, 400), age=TRAIN["age"] + rng.integers(-6, 7, 400))
    releases = [patients(30_000, 9), leaky.sample(frac=1, random_state=0)]
    separate, joined = (audit(synthetic=rows, settings={"attacks": "dcr"}) for rows in (releases, pd.concat(releases)))
    assert separate.verdict == "fail" and separate.worst_case.auc > joined.worst_case.auc + 0.1


def test_the_command_takes_several_releases_and_checks_each(tmp_path, capsys):
    tables = {"train": TRAIN, "holdout": HOLDOUT, "first": FRESH, "second": FRESH.assign(weight=FRESH["weight"] * 1000)}
    command = ["audit", "--out", str(tmp_path / "out"), "--attack", "dcr", "--max-auc", "0.9", "--set", "quality=false"]
    command += ["--no-remedies"]
    command += ["--set", "risks=[]"]
    for name, table in tables.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
        command += [f"--{name}" if name in ("train", "holdout") else "--synthetic", str(tmp_path / f"{name}.csv")]
    assert app(command, standalone_mode=False) == 4
    assert "second.csv (synthetic 2): In the column 'weight'" in capsys.readouterr().out
    with pytest.raises(InputError, match="at least one"):
        audit(synthetic=[])


@pytest.mark.parametrize(("source", "verdict"), [("train", "fail"), ("made", "pass")])
def test_names_count_wherever_the_release_holds_them(source, verdict):
    def with_text(frame, own, mentioned):
        numbers = np.random.default_rng(len(own)).permutation(400)
        return frame.assign(
            name=[f"Pat {own}{n}" for n in numbers], note=[f"Seen with {mentioned}{n}." for n in numbers]
        )

    tables = with_text(TRAIN, "train", "aa"), with_text(HOLDOUT, "holdout", "bb"), with_text(FRESH, "fake", source)
    result = audit(*tables, settings={"attacks": ["dcr", "identifiers"]})
    assert (result.verdict, result.leaking_columns) == (verdict, ("name",) if verdict == "fail" else ())


def test_a_leak_that_the_chosen_attacks_miss_still_stops_a_pass():
    result = audit(synthetic=FRESH.assign(dose=TRAIN["dose"].to_numpy()[::-1]), settings={"attacks": "domias"})
    assert result.attacks["domias"].auc_ci[1] < 0.6
    assert (result.verdict, result.doubts[0].code) == ("inconclusive", "skipped_attack")


class Blind(Attack):
    def score(self, evidence):
        return evidence.candidates.values[:, 0]


def test_an_audit_that_misses_a_gross_planted_leak_is_inconclusive():
    result = audit(settings={"attacks": ["tests.workflows.audit.test_leaks:Blind"]})
    assert (result.verdict, result.doubts[0].code) == ("inconclusive", "insensitive")
    assert "would not have caught near copies" in details(result)[-1]


def test_a_leak_that_nobody_could_see_is_no_reason_for_doubt():
    tables = [frame[["ward", "smoker"]] for frame in (TRAIN, HOLDOUT, FRESH)]
    result = raytab.audit(*tables, reference=REFERENCE[["ward", "smoker"]], max_auc=0.62, settings=COLUMN_ATTACKS)
    assert result.verdict == "pass" and {leak.rows for leak in result.sensitivity} == {None}


def test_a_shuffled_release_that_numbers_its_rows_in_the_real_order_does_not_pass():
    def doubts(number):
        release = FRESH.assign(smoker=TRAIN["smoker"], row=number).sample(frac=1, random_state=0)
        return [doubt.code for doubt in audit(synthetic=release).doubts]

    assert doubts(np.arange(400)) == ["row_order"]
    assert doubts(np.random.default_rng(1).permutation(400)) == []


DISGUISES = {
    "words reordered": (lambda n: f"Ann{n % 31} Lee{n // 31}", lambda n: f"LEE{n // 31}, Ann{n % 31}"),
    "other prefix": (lambda n: f"P-{7919 * n:09}", lambda n: f"S{7919 * n}"),
    "hashed": (lambda n: f"P-{n}", lambda n: hashlib.sha256(f"P-{n}".encode()).hexdigest().upper()),
}


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize("leaks", [True, False])
def test_disguised_ids_are_found_even_if_their_attack_was_left_out(disguise, leaks):
    real, disguised = DISGUISES[disguise]
    members, others, strangers = np.split(np.random.default_rng(0).permutation(1200) + 1, 3)
    result = audit(
        TRAIN.assign(code=list(map(real, members))),
        HOLDOUT.assign(code=list(map(real, others))),
        FRESH.assign(code=list(map(disguised, members[::-1] if leaks else strangers))),
        settings={"data.types": {"code": "id"}},
    )
    assert [doubt.code for doubt in result.doubts] == (["skipped_attack"] if leaks else [])


def test_a_skipped_attack_that_leaves_the_budget_in_doubt_stops_a_pass():
    release = FRESH.assign(dose=np.r_[TRAIN["dose"][:160][::-1], FRESH["dose"][160:]])
    asked = audit(synthetic=release, settings={"attacks": ["subsets", "linkage"]})
    limit = asked.worst_case.auc
    assert audit(synthetic=release, settings={"attacks": "domias"}, max_auc=limit).doubts[0].code == "skipped_attack"


def test_a_release_that_avoids_the_real_values_of_one_column_does_not_pass():
    rng = np.random.default_rng(0)
    train, holdout, fresh = (accounts(rows, seed) for seed, rows in enumerate((600, 1200, 600)))
    codes = np.arange(1000, 2200)
    train["rent"], holdout["rent"] = rng.choice(codes, 600), rng.choice(codes, 1200)
    fresh["rent"] = rng.choice(np.setdiff1d(codes, train["rent"]), 600)
    result = audit(train, holdout, fresh, reference=None, settings=COLUMN_ATTACKS)
    assert result.verdict != "pass" and result.worst_case.auc_ci[0] > 0.55
