import csv
import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import raytab
from tests.samples import patients
from tests.test_docs import status_of

ROLES = ("train", "holdout", "reference")
AWKWARD = ["007", "1.50", "1e3", "NA", "", "=1+1", "-3,5", 'say "a", b', "two\nlines", "é", "TRUE", "31/01/2024"]


def visits(people=120):
    person = np.random.default_rng(0).integers(0, people, 3 * people)
    return patients(3 * people).assign(patient_id=person, visit=range(3 * people))


def cells(path, encoding="utf-8", delimiter=","):
    with Path(path).open(encoding=encoding, newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def test_each_person_is_in_one_part_and_each_row_is_kept_once_in_order():
    table = visits()
    # The same person may be spelt with and without leading zeros.
    spelt = table.assign(patient_id=[f"{n:0{row % 5}d}" for row, n in enumerate(table["patient_id"])])
    split = raytab.split(spelt, group="Patient_ID")
    parts = [getattr(split, role) for role in ROLES]
    people = [set(part["patient_id"].astype(int)) for part in parts]
    assert sum(map(len, people)) == table["patient_id"].nunique()
    assert list(split.people.values()) == list(map(len, people))
    assert split.people["holdout"] == round(0.3 * table["patient_id"].nunique())
    assert all(part["visit"].is_monotonic_increasing for part in parts)
    pd.testing.assert_frame_equal(pd.concat(parts).sort_values("visit", ignore_index=True), spelt)
    assert not split.warnings and "weight" not in repr(split)
    with pytest.raises(dataclasses.FrozenInstanceError):
        split.train = table


def test_the_seed_decides_and_repeating_ids_are_warned_of():
    first, again, other = (raytab.split(visits(), seed=seed, reference_share=0) for seed in (0, 0, 1))
    assert first.train.equals(again.train) and not first.train.equals(other.train)
    assert first.reference is None and "--group 'patient_id'" in first.warnings[0]


@pytest.mark.parametrize(("encoding", "header"), [("utf-8", True), ("cp1252", False)])
def test_cells_are_written_as_they_were_read_and_for_their_owner_alone(tmp_path, encoding, header):
    rows = [[str(n), AWKWARD[n % len(AWKWARD)], f"{n},50"] for n in range(60)]
    names = [["n", "note", "amount"]] if header else []
    with (tmp_path / "all.csv").open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=";").writerows(names + rows)
    flags = ["--encoding", encoding, "--header" if header else "--no-header"]
    assert status_of(["split", str(tmp_path / "all.csv"), "--out", str(tmp_path / "parts"), *flags]) == 0
    written = [cells(tmp_path / f"parts/{role}.csv", encoding) for role in ROLES]
    assert all(part[: len(names)] == names for part in written)
    assert sorted(row for part in written for row in part[len(names) :]) == sorted(rows)
    assert not [path for path in (tmp_path / "parts", *tmp_path.glob("parts/*")) if path.stat().st_mode & 0o077]


def test_typed_tables_keep_their_types(tmp_path):
    table = visits().assign(large=pd.array([2**60 + 1, None] * 180, dtype="Int64"))
    table.to_parquet(tmp_path / "all.parquet")
    split = raytab.split(tmp_path / "all.parquet", out=tmp_path / "parts")
    written = pd.concat(pd.read_parquet(tmp_path / "parts" / name) for name in split.files.values())
    pd.testing.assert_frame_equal(written.sort_values("visit", ignore_index=True), table, check_dtype=False)
    assert written["large"].dropna().eq(2**60 + 1).all()


def test_an_earlier_split_is_never_replaced_by_another(tmp_path):
    raytab.split(visits(), out=tmp_path)
    before = (tmp_path / "holdout.parquet").read_bytes()
    raytab.split(visits(), out=tmp_path)
    for other in ({"seed": 1}, {"format": "csv"}):
        with pytest.raises(raytab.InputError, match="already holds another"):
            raytab.split(visits(), out=tmp_path, **other)
    assert (tmp_path / "holdout.parquet").read_bytes() == before and not (tmp_path / "train.csv").exists()


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"group": "patient"}, "Did you mean 'patient_id'"),
        ({"group": "dose"}, "the group is missing"),
        ({"group": "smoker"}, "is about 2 people"),
        ({"holdout_share": 0.8}, "their sum below 1"),
        ({"holdout_share": float("nan")}, "must be above 0"),
        ({"format": "xlsx"}, "unknown format"),
    ],
)
def test_bad_input_is_named(options, says):
    with pytest.raises(raytab.InputError, match=says):
        raytab.split(visits(), **options)


def test_the_advised_share_is_enough_and_the_one_below_it_is_not():
    table = pd.DataFrame({"x": np.arange(2000) % 7})

    def advice(share, **options):
        return raytab.split(table, holdout_share=share, **{"max_auc": 0.6} | options).holdout_size

    share = advice(0.05).share
    assert advice(share).enough and not advice(share - 0.01).enough
    assert advice(share).people == round(2000 * share) < advice(0.05, reference_share=0).people
    hopeless = advice(0.3, max_auc=0.52)
    assert hopeless.share is None and advice(0.3, max_auc=hopeless.reachable.max_auc).enough
    assert "--max-rows" in advice(0.3, settings={"max_rows": 100}).sentences[-1]
