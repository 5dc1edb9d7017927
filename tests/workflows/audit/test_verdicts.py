"""Releases that invite the wrong verdict. These tests use the public functions alone."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import cKDTree

import raytab
from raytab import Attack
from raytab.cli import app
from raytab.report.wording import headline
from tests.samples import patients
from tests.workflows.audit.audits import FRESH, HOLDOUT, REFERENCE, TRAIN, audit, near

HERE = "tests.workflows.audit.test_verdicts"


def census(rows, seed):
    """Rows with skewed labels, so that common rows coincide all the time and rare ones never do."""
    return pd.DataFrame(np.random.default_rng(seed).geometric(0.7, (rows, 9))).rename(columns=str)


def test_duplicates_elsewhere_do_not_hide_copies_of_rare_rows():
    train, holdout, reference, fresh = (census(4000, seed) for seed in range(4))
    rare = train.loc[train.sum(axis=1).nlargest(300).index].sample(40, random_state=0)
    copied, honest = (
        audit(train, holdout, rows, reference=reference, settings={"attacks": ["domias"], "max_rows": 400})
        for rows in (pd.concat([fresh, rare]), fresh)
    )
    assert copied.copies.excess and copied.verdict != "pass"
    assert not honest.copies.excess


@pytest.mark.parametrize("seed", [2, 3])
def test_duplicates_do_not_hide_copies_of_adult_rows(data, seed):
    rows = pd.read_csv(data / "tables/adult.data", header=None, skipinitialspace=True).drop(columns=2)
    rows = rows.sample(frac=1, random_state=seed).rename(columns="column {}".format)
    train, holdout, fresh = rows[:10_000], rows[10_000:20_000], rows[20_000:30_000]
    unique = train[~rows.duplicated(keep=False)[:10_000]][:80]
    settings = {"attacks": ["dcr"], "max_rows": 1000}
    result = audit(train, holdout, pd.concat([fresh, unique]), reference=None, settings=settings)
    assert result.copies.excess and result.verdict != "pass"


def test_one_shared_id_does_not_hide_the_reuse_of_another():
    def named(frame, prefix):
        return frame.assign(name=["unknown"] * 20 + [f"{prefix}-{index:04}" for index in range(20, 400)])

    released = named(FRESH, "made")
    real = named(TRAIN, "train"), named(HOLDOUT, "other")
    assert audit(*real, released).verdict == "pass"
    released.loc[30:32, "name"] = real[0]["name"]
    assert "column 'name'" in audit(*real, released).reasons[0]


def visits(counts, seed):
    """People with these numbers of rows. Those with many rows are heavier."""
    who = np.repeat(np.arange(len(counts)), counts)
    rows = patients(len(who), seed)
    return rows.assign(weight=rows["weight"] + 25 * (np.array(counts)[who] > 5), who=who + 10_000 * seed)


def test_one_near_copy_of_each_person_fails():
    train, holdout, reference, fresh = (visits([50] * 40, seed) for seed in range(4))
    released = pd.concat([fresh, near(train.groupby("who").head(1))]).drop(columns="who")
    result = audit(train, holdout, released, reference=reference, settings={"data.group": "who"})
    assert result.verdict == "fail" and result.worst_case.auc > 0.98
    assert (result.unit, list(result.by_rows), result.by_rows["32-63"].members) == ("person", ["32-63"], 40)


def test_a_leak_among_frequent_people_alone_fails():
    train, holdout, reference, fresh = (visits([1] * 900 + [10] * 40, seed) for seed in range(4))
    released = pd.concat([fresh, train[900:].assign(age=train["age"] + 1)]).drop(columns="who")
    result = audit(train, holdout, released, reference=reference, settings={"data.group": "who"})
    assert result.verdict == "fail" and "people with 8-15 rows" in result.reasons[0]


class Weight(Attack):
    def score(self, evidence):
        return evidence.candidates.values[:, 1]


def test_frequent_visitors_are_drawn_alike_on_both_sides_of_an_audit():
    train, holdout, fresh = (visits([1, 1, 1, 20] * 300, seed) for seed in range(3))
    settings = {"data.group": "who", "max_rows": 1500, "attacks": [f"{HERE}:Weight"]}
    result = audit(train, holdout, fresh.drop(columns="who"), reference=None, max_auc=None, settings=settings)
    assert result.worst_case.auc == pytest.approx(0.5, abs=0.07)


@pytest.mark.parametrize("test_share", [None, 0.3])
def test_frequent_visitors_are_drawn_alike_on_both_sides_of_a_run(test_share):
    job = {
        "data": {"group": "who"},
        "generator": {"name": "independent"},
        "targets": {"count": 2, "rows": 3000, "challenge": 1200, "test_share": test_share},
        "shadows": 0,
        "attacks": [f"{HERE}:Weight"],
        "risks": [],
        "quality": False,
    }
    assert raytab.run(job, visits([1, 1, 1, 20] * 650, 0)).worst_case.auc == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(("name", "rows_each"), [("patient_id", 2), ("patient_id", 10), ("patient_id", 40), ("MRN", 3)])
def test_an_id_that_repeats_is_warned_of(name, rows_each):
    def with_ids(frame, start):
        return frame.assign(**{name: start + np.arange(400) // rows_each * 7})

    tables = with_ids(TRAIN, 10_000), with_ids(HOLDOUT, 20_000), with_ids(FRESH, 30_000)
    assert any(f"--group '{name}'" in warning for warning in audit(*tables, reference=None).warnings)


def test_a_code_that_is_named_like_an_id_is_not():
    tables = (frame.assign(admission_type_id=np.arange(400) % 5) for frame in (TRAIN, HOLDOUT, FRESH))
    assert not any("--group" in warning for warning in audit(*tables, reference=None).warnings)


class Flags(Attack):
    """Says yes to the rows whose dose is in the release."""

    def score(self, evidence):
        return np.isin(evidence.candidates.values[:, 2], evidence.synthetic.values[:, 2])


def test_a_yes_or_no_score_is_not_bounded_as_if_it_found_nobody():
    train, holdout, fresh = (patients(2000, seed).assign(dose=np.arange(2000) / 7 + 1e-3 * seed) for seed in range(3))
    released = fresh.assign(dose=np.r_[train["dose"][:1800], holdout["dose"][:40], fresh["dose"][:160]])
    result = audit(train, holdout, released, max_auc=None, max_tpr="5%@1%", settings={"attacks": [f"{HERE}:Flags"]})
    assert result.worst_case.tpr_ci["0.01"][1] > 0.9 and result.verdict != "pass"


def test_a_filter_that_empties_the_space_around_members_never_passes_with_a_further_budget():
    rng = np.random.default_rng(0)
    train, holdout, reference, fresh = (rng.random((rows, 2)) for rows in (1500, 1500, 1500, 30_000))
    fresh = fresh[cKDTree(train[:120]).query(fresh)[0] > 0.008]
    train, holdout, reference, fresh = (pd.DataFrame(x, columns=["a", "b"]) for x in (train, holdout, reference, fresh))
    verdicts = [
        audit(train, holdout, fresh, reference=reference, max_auc=auc, max_tpr="6%@1%", settings={"attacks": "dcr"})
        for auc in (None, 0.7)
    ]
    assert verdicts[0].verdict == verdicts[1].verdict != "pass"
    assert any("opposites" in reason for reason in verdicts[1].reasons)


def test_an_attack_that_is_reliably_wrong_stops_a_pass_under_a_loose_budget():
    rng = np.random.default_rng(0)
    train, holdout, reference = (pd.DataFrame(rng.random((500, 2)), columns=["a", "b"]) for _ in range(3))
    fresh = pd.DataFrame(rng.random((1500, 2)), columns=["a", "b"])
    fresh = fresh[cKDTree(train).query(fresh)[0] > 0.009]
    result = audit(train, holdout, fresh, reference=reference, max_auc=0.9, settings={"attacks": "dcr"})
    assert result.verdict == "inconclusive" and any("reliably wrong" in reason for reason in result.reasons)


def test_a_few_rows_shared_by_the_real_tables_stop_a_pass():
    result = audit(holdout=pd.concat([HOLDOUT, TRAIN[:30]]), max_auc=0.7)
    assert result.verdict == "inconclusive" and "shares rows" in result.reasons[0]


def test_a_saved_models_codes_say_nothing_and_its_stored_values_are_an_attack(tmp_path):
    def with_towns(frame, seed):
        return frame.assign(town=[f"town {n}" for n in np.random.default_rng(seed).integers(0, 500, len(frame))])

    train, holdout, reference, fresh = map(with_towns, (TRAIN, HOLDOUT, REFERENCE, FRESH), range(4))
    train.to_csv(tmp_path / "train.csv", index=False)
    command = ["synthesize", str(tmp_path / "train.csv"), "--generator", "tabddpm", "--out", str(tmp_path / "rows.csv")]
    command += ["--set", "generator.steps=150", "--set", "generator.layers=[32]", "--set", "generator.timesteps=20"]
    app([*command, "--set", "generator.batch_size=64", "--save-model", str(tmp_path / "model")], standalone_mode=False)

    def attacked(*attacks):
        settings = {"attacks": attacks, "shadows": 0}
        return audit(train, holdout, fresh, reference=reference, model=tmp_path / "model", settings=settings)

    result = attacked("neighbors_known_members", "residuals_known_members")
    assert not result.failed and not result.shift.detected
    assert result.attacks["neighbors_known_members"].auc == pytest.approx(0.5, abs=0.06)
    result = attacked("stored_values")
    assert (result.verdict, result.attacks["stored_values"].threat_model) == ("fail", "white-box")
    assert result.leaking_columns[0] == "town"


def test_a_shift_excuses_only_what_it_could_explain():
    train, holdout, reference, fresh = (patients(2000, seed) for seed in range(4))
    released, heavier = pd.concat([near(train[:300]), fresh[300:]]), holdout.assign(weight=holdout["weight"] + 3)
    result = audit(train, heavier, released, reference=reference, max_auc=None, max_tpr="5%@1%")
    assert result.shift.detected and result.verdict == "fail"
    assert result.worst_case.epsilon_lower_bound is None


def test_with_no_budget_the_headline_gives_the_doubt():
    def named(frame, prefix):
        return frame.assign(name=[f"{prefix}{index} Smith" for index in range(len(frame))])

    result = audit(named(TRAIN, "a"), named(HOLDOUT, "b"), named(FRESH, "a"), max_auc=None)
    assert "No leakage" not in headline(result) and "'name'" in headline(result)


@pytest.mark.parametrize("ignored", [["dose"], ["age", "admitted"], ["weight", "age", "ward"]])
def test_ignored_columns_that_go_out_are_checked_for_reuse(ignored):
    released = FRESH.assign(**TRAIN[ignored]).sample(frac=1, random_state=0)
    leaky, honest = (
        audit(synthetic=rows, max_auc=0.65, settings={"data.ignore": ignored}) for rows in (released, FRESH)
    )
    assert (leaky.verdict, honest.verdict) == ("inconclusive", "pass")
    assert "ignored column" in leaky.reasons[0]


def test_a_real_pair_among_many_ignored_columns_is_found():
    def with_codes(frame, seed):
        return frame.assign(**{f"c{j}": np.random.default_rng([seed, j]).integers(0, 60, 400) for j in range(10)})

    train, holdout, fresh = (with_codes(frame, seed) for seed, frame in enumerate((TRAIN, HOLDOUT, FRESH)))
    leaky = fresh.assign(**train[["c3", "c4"]]).sample(frac=1, random_state=0)
    settings = {"data.ignore": [f"c{j}" for j in range(10)]}
    assert "'c3', 'c4'" in audit(train, holdout, leaky, settings=settings).doubts[0].message
    assert not audit(train, holdout, fresh, settings=settings).doubts


def test_an_ignored_column_that_only_the_release_has_is_compared_with_every_real_one():
    def verdict(source):
        released = FRESH.assign(was=source["dose"].to_numpy()[::-1])
        return audit(synthetic=released, settings={"data.ignore": ["was"]}).verdict

    assert (verdict(TRAIN), verdict(patients(400, 9))) == ("inconclusive", "pass")


def test_a_column_that_is_ignored_for_its_shift_is_no_doubt_unless_it_is_copied():
    def verdict(source):
        later = HOLDOUT.assign(weight=HOLDOUT["weight"] + 100)
        released = FRESH.assign(weight=source["weight"].to_numpy()[::-1])
        return audit(holdout=later, synthetic=released, max_auc=0.65, settings={"data.ignore": ["weight"]}).verdict

    assert (verdict(TRAIN), verdict(FRESH)) == ("inconclusive", "pass")


def test_the_verdict_says_what_it_covers():
    result = audit(settings={"attacks": ["dcr"]})
    assert result.verdict == "pass" and "only 1 of" in headline(result) and "(dcr)" in headline(result)
    assert "covers only" in result.reasons[-1]


class LeaksOnce:
    """A generator that gives fresh rows, unless it was trained on the one patient who is 100 years old."""

    def fit(self, rows, seed):
        self.rows = rows

    def sample(self, count, seed):
        return near(self.rows) if self.rows["age"].max() == 100 else patients(count, int(self.rows["age"].sum()))


def test_one_leaky_target_among_ten_is_not_averaged_away(without_ray):
    population = patients(5000)
    job = {
        "generator": {"name": "independent"},
        "targets": {"count": 10, "rows": 200},
        "shadows": 0,
        "risks": [],
        "quality": False,
    }
    job |= {"attacks": ["dcr"], "budget": {"max_auc": 0.6}}
    member = raytab.run(job, population).scores.query("member and target == 'target 4'")["row"].iloc[0]
    population.loc[member - 1, "age"] = 100
    result = raytab.run(job | {"generator": {"name": f"{HERE}:LeaksOnce"}}, population)
    assert result.worst_case.auc < 0.58 and result.verdict == "fail"
    assert (len(result.targets), result.worst_target) == (10, "target 4") and result.targets["target 4"].auc > 0.99


def test_the_most_unusual_rows_have_a_figure_of_their_own():
    train, holdout, reference, fresh = (patients(1500, seed) for seed in range(4))
    outlying = train[(train["dose"] > 25) | (train["ward"] == "NA") | ((train["weight"] - 72).abs() > 25)]
    worst = audit(train, holdout, pd.concat([fresh, near(outlying)]), reference=reference).worst_case
    assert worst.unusual_rows.rows == 150 < worst.rare_rows.rows / 5
    assert worst.unusual_rows.auc > 0.85 > worst.rare_rows.auc
