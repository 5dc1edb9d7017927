import json

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.stats import binom

import raytab
from raytab import Attack, InputError
from tests.samples import patients
from tests.workflows.audit.audits import FRESH, HOLDOUT, REFERENCE, TRAIN, audit


def test_fresh_rows_pass_and_the_result_is_stored_whole(tmp_path):
    result = raytab.audit(TRAIN, HOLDOUT, FRESH, reference=REFERENCE, max_auc=0.62, out=tmp_path / "out")
    assert (result.verdict, result.failed, result.warnings) == ("pass", {}, ())
    assert "--generator" in result.not_run["tf_black_box"] and "--model" in result.not_run["tf_white_box"]
    stored = json.loads((tmp_path / "out/result.json").read_text())
    assert stored["format"] == 1 and {"attack", "auc", "auc_ci", "chance_auc", "p_value"} < stored["worst_case"].keys()
    assert stored["attacks"]["dcr"]["threat_model"] == "black-box" and "0.1" in stored["attacks"]["dcr"]["tpr_at_fpr"]
    loaded = raytab.Result.load(tmp_path / "out")
    assert (loaded.model_dump(), loaded.job) == (result.model_dump(), result.job)
    pd.testing.assert_frame_equal(loaded.scores, result.scores)
    assert not any(path.stat().st_mode & 0o077 for path in tmp_path.rglob("*"))


def test_a_copy_with_fresh_ids_fails():
    def with_ids(frame, start):
        return frame.assign(record=np.arange(start, start + len(frame)))

    result = audit(with_ids(TRAIN, 0), with_ids(HOLDOUT, 400), with_ids(TRAIN, 7000), reference=None)
    assert (result.verdict, result.worst_case.auc, result.copies.train_share) == ("fail", 1, 1)
    assert result.worst_case.epsilon_lower_bound > 3
    assert "200 holdout rows served" in result.sampling[0]


def test_a_few_copied_rows_stop_a_pass_and_are_named():
    result = audit(synthetic=pd.concat([FRESH, TRAIN.iloc[[4, 77]]]))
    assert result.verdict == "inconclusive" and "verbatim" in result.reasons[0]
    copied = result.scores.query("copied")
    assert copied["row"].tolist() == [5, 78] and copied["member"].all() and copied["risk"].min() > 0.98


def test_duplicates_cannot_hide_a_copy():
    train, holdout, reference, fresh = (
        frame[["age", "ward", "smoker"]] for frame in (TRAIN, HOLDOUT, REFERENCE, FRESH)
    )
    copy, honest = (audit(train, holdout, s, reference=reference, max_auc=0.95) for s in (train, fresh))
    assert copy.worst_case.auc_ci[1] < 0.95
    assert (copy.verdict, honest.verdict) == ("inconclusive", "pass")


def test_rows_past_the_limit_are_stated_and_still_checked_for_copies():
    result = audit(synthetic=TRAIN, settings={"max_rows": 50})
    assert result.worst_case.members == 50 and "50 of 400 training rows" in result.sampling[0]
    assert result.scores.query("member")["copied"].sum() == 400


@pytest.mark.parametrize(
    ("changes", "doubt"),
    [
        ({"holdout": HOLDOUT.assign(dose=HOLDOUT["dose"].round(3).fillna(7.0))}, "told apart"),
        ({"synthetic": TRAIN.assign(weight=TRAIN["weight"] * 1000)}, "column 'weight'"),
        ({"synthetic": TRAIN.assign(ward=pd.factorize(TRAIN["ward"])[0])}, "column 'ward'"),
    ],
)
def test_tables_that_do_not_compare_never_pass(changes, doubt):
    result = audit(**changes, max_auc=0.999)
    assert result.verdict != "pass" and any(doubt in warning for warning in result.warnings)


def test_real_names_in_the_release_stop_a_pass():
    def named(frame, prefix):
        return frame.assign(name=[f"{prefix} number {i}" for i in range(len(frame))])

    real = {"train": named(TRAIN, "patient"), "holdout": named(HOLDOUT, "other"), "reference": named(REFERENCE, "x")}
    assert audit(**real, synthetic=named(FRESH, "made up")).verdict == "pass"
    assert "column 'name'" in audit(**real, synthetic=named(FRESH, "patient")).reasons[0]


def test_a_copy_in_other_units_fails():
    result = audit(
        synthetic=TRAIN.assign(age=TRAIN["age"] * 12, weight=TRAIN["weight"] * 2.2), settings={"attacks": ["dcr_ranks"]}
    )
    assert result.verdict == "fail"


def test_a_shift_alone_is_no_fail_and_no_excuse_for_a_copy():
    shifted, settings = HOLDOUT.assign(weight=HOLDOUT["weight"] + 20), {"attacks": ["dcr", "neighbors_known_members"]}
    honest, copy = (audit(holdout=shifted, synthetic=rows, settings=settings) for rows in (FRESH, TRAIN))
    assert honest.worst_case.auc_ci[0] > 0.6 and "told apart" in honest.reasons[1]
    assert (honest.verdict, copy.verdict) == ("inconclusive", "fail")


NUMBERS = [f"{7919 * i % 10**6:08}" for i in range(1, 1201)]


@pytest.mark.parametrize(
    ("synthetic", "doubt"),
    [
        (FRESH.assign(mrn=list(map(int, NUMBERS[:400]))), "column 'mrn'"),
        (FRESH.assign(source_id=NUMBERS[:400]), "column 'source_id'"),
        (FRESH.assign(mrn=NUMBERS[:400]).set_index("mrn"), "column 'mrn'"),
        (FRESH.assign(original_weight=TRAIN["weight"]), "not audited"),
        (FRESH.assign(mrn=range(400), line=range(400)), None),
    ],
)
def test_columns_that_the_attacks_skip_can_still_stop_a_pass(synthetic, doubt):
    result = audit(TRAIN.assign(mrn=NUMBERS[:400]), HOLDOUT.assign(mrn=NUMBERS[400:800]), synthetic)
    assert (
        result.verdict == "pass" if doubt is None else result.verdict == "inconclusive" and doubt in result.reasons[0]
    )


def test_ignored_columns_and_repeated_people_are_disclosed():
    train, holdout = (
        frame.assign(patient_id=NUMBERS[start : start + 400]) for frame, start in ((TRAIN, 0), (HOLDOUT, 200))
    )
    warnings = " ".join(audit(train, holdout, settings={"data.ignore": ["dose"]}).warnings)
    assert "'dose' was ignored" in warnings and "--group 'patient_id'" in warnings


def test_awkward_columns():
    def awkward(frame):
        return frame.assign(total=frame["weight"] / 7 * 7 / frame["weight"], blob=[b"\xff", b"\xfe"] * 200, empty=None)

    result = audit(*map(awkward, (TRAIN, HOLDOUT, TRAIN)), reference=None, settings={"quality": True})
    assert (result.verdict, result.failed) == ("fail", {})


def test_people_count_once_and_never_on_both_sides():
    train, holdout = TRAIN.assign(who=np.arange(400) // 4), HOLDOUT.assign(who=90 + np.arange(400) // 2)
    result = audit(train, holdout, reference=REFERENCE.assign(who=1000), settings={"data.group": "who"})
    assert (result.worst_case.members, result.worst_case.non_members) == (100, 190)
    assert "20 rows of the holdout table" in result.warnings[-1]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"holdout": TRAIN}, "holdout table shares rows with the train table"),
        ({"holdout": TRAIN[:60]}, "holdout table shares rows with the train table"),
        ({"reference": pd.concat([REFERENCE, TRAIN])}, "reference table shares rows with the train table"),
        ({"reference": HOLDOUT}, "reference table shares rows with the holdout table"),
        ({"synthetic": FRESH[:0]}, "synthetic table has no rows"),
        ({"train": TRAIN[:3]}, "train table has 3 rows"),
        ({"settings": {"attacks": ["tf_white_box"]}}, "needs a diffusion model's weights"),
        ({"settings": {"atacks": []}}, "Did you mean 'attacks'"),
    ],
)
def test_bad_input_is_refused_and_loses_nothing(tmp_path, changes, message):
    (tmp_path / "result.json").write_text("earlier")
    with pytest.raises(InputError, match=message):
        audit(**changes, out=tmp_path)
    assert (tmp_path / "result.json").read_text() == "earlier"


class Crashes(Attack):
    def score(self, evidence):
        raise MemoryError("too big")


class Blurts(Attack):
    def score(self, evidence):
        raise ValueError(evidence.candidates.to_frame()["ward"].unique())


def test_a_failed_attack_never_yields_a_pass():
    name = "tests.workflows.audit.test_audit:Crashes"
    result = audit(settings={"attacks": ["dcr", name]})
    assert result.verdict == "inconclusive" and result.failed == {name: "MemoryError: too big"}


def test_users_text_stays_text_and_cell_values_stay_out(tmp_path):
    frames = [
        f.replace({"north": "=SECRET()"}).rename(columns={"smoker": "<script>x</script>"}) for f in (TRAIN, HOLDOUT)
    ]
    settings = {"quality": True, "attacks": ["dcr", "tests.workflows.audit.test_audit:Blurts"]}
    assert audit(*frames, frames[0], reference=None, out=tmp_path, settings=settings).failed
    page = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in page and "<script" not in page and "//" not in page.replace(*_base64(page))
    assert not any(b"SECRET" in path.read_bytes() for path in tmp_path.iterdir() if path.is_file())


def _base64(page):
    return page[page.index("base64,") : page.index('" alt="AUC')], ""


@pytest.mark.slow
def test_two_hundred_columns():
    train, holdout = (pd.DataFrame(rows) for rows in np.random.default_rng(0).normal(size=(2, 60, 200)))
    result = raytab.audit(train, holdout, train + 0.01, max_auc=0.6, settings={"quality": False, "remedies": False})
    assert (result.verdict, result.failed) == ("fail", {})


class Memoriser:
    """The ideal denoiser for the rows that it holds."""

    alpha_bar = torch.linspace(0.9999, 0.01, 600)

    def __init__(self, rows):
        self.rows = self.encode(rows)

    def encode(self, rows):
        return torch.tensor(np.column_stack([rows["age"], rows["weight"], rows["dose"].fillna(0)])).float()

    def predict_noise(self, x_t, t):
        a = self.alpha_bar[t, None]
        return (x_t - a.sqrt() * self.rows[torch.cdist(x_t / a.sqrt(), self.rows).argmin(dim=1)]) / (1 - a).sqrt()


def test_any_noise_predictor_can_be_audited(without_ray):
    settings = {"attacks": ["residuals_known_members"]}
    leaky, innocent = (audit(model=Memoriser(rows), settings=settings) for rows in (TRAIN, FRESH))
    assert leaky.attacks["residuals_known_members"].threat_model == "white-box"
    assert (leaky.verdict, innocent.verdict) == ("fail", "pass")


@pytest.mark.parametrize(("members", "audits"), [(32, 40), pytest.param(300, 20, marks=pytest.mark.slow)])
def test_false_alarms_are_no_more_common_than_chance(members, audits):
    settings = {
        "risks": [],
        "quality": False,
        "attack_settings": {"logan": {"max_steps": 20}, "classifier": {"trees": 10}},
    }
    p_values = []
    for seed in range(audits):
        rows = patients(4 * members, seed)
        train, holdout, fresh, reference = (rows[start::4] for start in range(4))
        result = raytab.audit(train, holdout, fresh, reference=reference, seed=seed, settings=settings)
        assert not result.failed
        p_values.append(result.worst_case.p_value)
    assert np.sum(np.array(p_values) < 0.05) <= binom.isf(0.01, audits, 0.05)
    assert 0.3 < np.mean(p_values) < 0.7


def test_a_copy_of_solar_flare_rows_never_passes(data):
    rows = pd.read_csv(data / "tables/ctr23/flare.data2", sep=" ").sample(frac=1, random_state=0)
    train, holdout, fresh = rows[:300], rows[300:700], rows[700:]
    settings = {"quality": False, "remedies": False}
    copy, honest = (raytab.audit(train, holdout, s, max_auc=0.9, settings=settings) for s in (train, fresh))
    assert (copy.verdict, honest.verdict) == ("inconclusive", "pass")


def test_a_small_copied_table_has_its_rows_reported_as_exposed(tmp_path):
    train, holdout, reference = (patients(40, seed) for seed in range(3))
    raytab.audit(
        train, holdout, train, reference=reference, settings={"attacks": ["dcr"], "quality": False}, out=tmp_path
    )
    assert "40 of 40 scored training rows" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_copy_fails_though_a_real_number_is_too_large_for_float32():
    train = patients(100)
    train.loc[3, "weight"] = 1e300
    result = raytab.audit(train, patients(100, 1), train, max_auc=0.7, attacks=["dcr", "classifier"], risks=[])
    assert (result.verdict, result.failed) == ("fail", {})
