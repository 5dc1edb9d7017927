"""Audits of tables as other programs save them. A copy never passes, and fresh rows are neither failed nor refused."""

import numpy as np
import pandas as pd
import pytest

from tests.tables.respellings import FORMS, SPELLINGS, people
from tests.workflows.audit.audits import audit

ROLES = ("train", "holdout", "synthetic")
EVERYONE = people(1200, seed=5)
EVERYONE["age"] = EVERYONE["age"].clip(40, 89)


def tables(*columns, **made):
    """Training, holdout and fresh rows. Only the chosen columns can tell people apart."""
    rows = EVERYONE[["died", *columns]].assign(unit=np.resize(["a", "b", "c"], 1200), **made)
    return [rows[start : start + 400].reset_index(drop=True) for start in (0, 400, 800)]


def saved(folder, frames, suffix="csv", **options):
    """Write the frames in the order of `ROLES`, and return their paths."""
    paths = [folder / f"{role}.{suffix}" for role in ROLES[: len(frames)]]
    for path, frame in zip(paths, frames, strict=True):
        if suffix == "parquet":
            frame.to_parquet(path, **options)
        else:
            frame.to_csv(path, **{"index": False} | options)
    return paths


def audit_files(*sources, **data):
    return audit(*sources, reference=None, settings={"data": data})


def assert_harmless(result):
    assert result.verdict != "fail" and not result.doubts


def test_a_copy_of_sas_dates_fails(tmp_path):
    train, holdout, _ = tables("born", seen=EVERYONE["seen"].dt.tz_localize(None))
    formats = {"born": "%d%b%Y", "seen": "%d%b%Y:%H:%M:%S"}
    real = [
        rows.assign(**{name: rows[name].dt.strftime(pattern).str.upper() for name, pattern in formats.items()})
        for rows in (train, holdout)
    ]
    assert audit_files(*saved(tmp_path, [*real, train])).verdict == "fail"


def test_a_copy_with_durations_in_seconds_fails(tmp_path):
    train, holdout, _ = tables("stay")
    release = train.assign(stay=train["stay"].dt.total_seconds())
    assert audit_files(*saved(tmp_path, [train, holdout, release], "parquet")).verdict == "fail"


def test_durations_of_whole_days_are_numbers(tmp_path):
    result = audit_files(*saved(tmp_path, tables(stay=pd.to_timedelta(EVERYONE["age"], "D")), "parquet"))
    assert result.columns["stay"] == "number"
    assert_harmless(result)


def test_a_copy_of_numbers_with_a_typographic_minus_fails(tmp_path):
    train, holdout, _ = tables(change=EVERYONE["weight change"])
    real = [rows.assign(change=rows["change"].astype(str).str.replace("-", "\u2212")) for rows in (train, holdout)]
    assert audit_files(*saved(tmp_path, [*real, train])).verdict == "fail"


def test_values_below_a_detection_limit_are_numbers(tmp_path):
    result = audit_files(*saved(tmp_path, tables(crp=EVERYONE["crp"].astype(str).mask(EVERYONE["crp"] < 8, "<8"))))
    assert result.columns["crp"] == "number"


def test_r_row_names_do_not_hide_copies(tmp_path):
    train, holdout, _ = tables("age")
    names = np.random.default_rng(0).permutation(5000) + 1
    frames = [train.set_axis(names[:400]), holdout.set_axis(names[400:800]), train.set_axis(range(1, 401))]
    result = audit_files(*saved(tmp_path, frames, index=True))
    assert result.verdict != "pass" and result.copies.train_rows == 400


def test_dotted_uids_are_ids(tmp_path):
    uids = [f"1.2.840.{a}.{b}" for a, b in np.random.default_rng(0).integers(10**6, 10**9, (1200, 2))]
    result = audit_files(*saved(tmp_path, tables("crp", SERIES_UID=uids)))
    assert result.columns["SERIES_UID"] == "id"
    assert_harmless(result)


def test_ids_held_as_bytes_are_found_in_a_release(tmp_path):
    ids = [f"S-{number:07}" for number in np.random.default_rng(0).choice(10**6, 1200, replace=False)]
    train, holdout, fresh = tables("crp", subject_id=ids)
    real = [rows.assign(subject_id=rows["subject_id"].str.encode("ascii")) for rows in (train, holdout)]
    result = audit_files(*saved(tmp_path, [*real, fresh.assign(subject_id=train["subject_id"])], "parquet"))
    assert result.verdict != "pass" and "reused_identifiers" in [doubt.code for doubt in result.doubts]


def test_a_lost_time_zone_does_not_hide_copies(tmp_path):
    train, holdout, fresh = tables("crp", "seen")
    release = pd.concat([train[:20], fresh[20:]])
    release["seen"] = release["seen"].dt.tz_localize(None)
    result = audit_files(*saved(tmp_path, [train, holdout, release], "parquet"))
    assert result.verdict != "pass" and result.copies.train_rows == 20
    assert result.copies.except_column is None


def test_na_is_the_releases_empty_cell(tmp_path):
    *real, fresh = tables("crp", smoker=EVERYONE["smoker"].map({True: "TRUE", False: "FALSE"}))
    result = audit_files(*saved(tmp_path, [*(rows.fillna({"smoker": "NA"}) for rows in real), fresh]))
    assert result.columns["smoker"] == "boolean"
    assert_harmless(result)


def test_true_and_false_are_the_real_tables_ones_and_zeros(tmp_path):
    train, holdout, fresh = tables("crp")
    assert_harmless(audit_files(*saved(tmp_path, [train, holdout, fresh.astype({"died": bool})])))


def test_a_generators_rare_marker_is_a_warning(tmp_path):
    train, holdout, fresh = tables("crp", children=np.random.default_rng(0).poisson(1.5, 1200))
    fresh["children"] = fresh["children"].astype(str).mask(fresh.index < 4, "_RARE_")
    result = audit_files(*saved(tmp_path, [train, holdout, fresh]))
    assert any("4 cells of 'children'" in warning for warning in result.warnings)
    assert_harmless(result)


def test_a_decimal_comma_is_not_forced_on_a_release_with_points(tmp_path):
    train, holdout, _ = tables(density=1.001 + np.random.default_rng(0).integers(0, 998, 1200) / 1000)
    real = saved(tmp_path, [train, holdout], sep=";", decimal=",", float_format="%.3f")
    train.to_csv(tmp_path / "release.csv", index=False, float_format="%.3f")
    result = audit_files(*real, tmp_path / "release.csv", decimal=",")
    assert result.verdict == "fail" and result.copies.except_column is None


def test_an_encoding_is_not_forced_on_a_release_in_utf8(tmp_path):
    *real, fresh = tables("crp", town=np.resize(["Münster", "Köln", "Bonn", "Bonn"], 1200))
    fresh.to_csv(tmp_path / "release.csv", index=False)
    assert_harmless(audit_files(*saved(tmp_path, real, encoding="cp1252"), tmp_path / "release.csv", encoding="cp1252"))


def test_a_sheets_name_is_not_forced_on_a_release_with_one_sheet(tmp_path):
    paths = [tmp_path / f"{role}.xlsx" for role in ROLES]
    *real, fresh = tables("crp")
    for path, rows in zip(paths, real, strict=False):
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"variable": rows.columns, "unit": "none"}).to_excel(book, sheet_name="notes", index=False)
            rows.to_excel(book, sheet_name="data", index=False)
    fresh.to_excel(paths[-1], index=False)
    assert_harmless(audit_files(*paths, sheet="data"))


@pytest.mark.parametrize("pattern", ["", "*/*.parquet"])
def test_a_copy_in_partitioned_parquet_fails(tmp_path, pattern):
    train, holdout, _ = tables(clinic=[f"C{number}" for number in np.random.default_rng(0).integers(0, 200, 1200)])
    folders = saved(tmp_path, [train, holdout, train], "parquet", partition_cols=["clinic"], index=False)
    result = audit_files(*(folder / pattern for folder in folders))
    assert result.verdict == "fail" and result.columns["clinic"] == "category"


def test_stata_files_are_audited(tmp_path):
    paths = [tmp_path / f"{role}.dta" for role in ROLES]
    for path, rows in zip(paths, tables("crp"), strict=True):
        rows.to_stata(path, write_index=False)
    assert_harmless(audit_files(*paths))


def test_files_from_rs_write_table_are_audited(tmp_path):
    frames = [rows.set_axis(range(1, 401)) for rows in tables("crp")]
    result = audit_files(*saved(tmp_path, frames, "txt", sep="\t", index=True, index_label=False))
    assert result.columns["crp"] == "number"
    assert_harmless(result)


@pytest.mark.parametrize("seed", range(12))
def test_columns_respelt_at_random_never_pass_a_copy_or_fail_fresh_rows(tmp_path, seed):
    rng = np.random.default_rng(seed)
    names = ["born", *rng.choice(EVERYONE.columns.drop(["born", "died"]), 3, replace=False)]
    changes = {name: rng.choice(SPELLINGS.get(name, []) + FORMS.get(name, [])) for name in ["died", *names]}
    train, holdout, fresh = tables(*names)

    def verdict(rows):
        release = rows.sample(frac=1, random_state=seed, ignore_index=True)
        release = release.assign(**{name: change(release[name]) for name, change in changes.items()})
        return audit_files(*saved(tmp_path, [train, holdout, release])).verdict

    assert verdict(train) == "fail"
    assert verdict(fresh) != "fail"


def test_a_column_that_is_not_understood_stops_a_pass_and_names_the_option():
    train, holdout, _ = tables(born=EVERYONE["born"].dt.strftime("%Y week %W day %w"))
    release = train.assign(born=EVERYONE["born"][:400].dt.strftime("day %j of %Y")).sample(frac=1, random_state=0)
    result = audit_files(train, holdout, release)
    doubt = next(doubt for doubt in result.doubts if doubt.code == "recoded_column")
    assert result.verdict != "pass" and "--date-format 'born=FORMAT'" in doubt.message


@pytest.mark.parametrize("name", ["age", "born", "crp"])
def test_copies_are_found_whichever_one_column_is_changed(name):
    train, holdout, fresh = tables("age", "born", "crp", "zip")
    release = pd.concat([train[:30], fresh[30:]]).assign(**{name: fresh[name]})
    copies = audit_files(train, holdout, release).copies
    assert (copies.excess, copies.train_rows, copies.except_column) == (True, 30, name)


def coarse_diabetes(rows):
    """The rows with wider age bands, diagnoses cut to three characters and pooled, and three columns dropped."""
    decade = rows["age"].str.extract(r"(\d+)")[0].astype(int)
    coarse = rows.assign(age=pd.cut(decade, [-1, 29, 59, 89, 100], labels=["<30", "30-59", "60-89", "90+"]))
    for name in ("diag_1", "diag_2", "diag_3"):
        prefix = rows[name].str.split(".").str[0]
        coarse[name] = prefix.where(prefix.map(prefix.value_counts()) >= 10, "Other")
    return coarse.drop(columns=["weight", "payer_code", "medical_specialty", "encounter_id", "patient_nbr"])


@pytest.mark.parametrize(("source", "status"), [(0, "fail"), (2, "pass")])
def test_coarser_and_narrower_diabetes(data, tmp_path, source, status):
    rows = pd.read_csv(next(data.glob("tables/diabetic*")), dtype=str, keep_default_na=False)
    rows = rows.drop_duplicates("patient_nbr").sample(4000, random_state=0)
    parts = [rows[:1000], rows[1000:3000], rows[3000:]]
    result = audit_files(*saved(tmp_path, [*parts[:2], coarse_diabetes(parts[source])]), preset="diabetes")
    assert result.verdict == status
    assert set(result.forms) == {"age", "diag_1", "diag_2", "diag_3", "weight", "payer_code", "medical_specialty"}
