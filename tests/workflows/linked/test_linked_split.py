"""Splitting linked tables by person."""

import copy
import json

import numpy as np
import pandas as pd
import pytest

import raytab
from raytab.cli import main
from raytab.tables.linked import database_writer
from tests.databases import CLINIC, clinic, described, read, relationship
from tests.workflows.linked.audits import prepared

ROLES = ("train", "holdout", "reference")


def test_each_row_goes_with_its_person_unchanged_and_an_earlier_split_is_kept(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frames = clinic(100, 0)
    database_writer(tmp_path / "real", list(frames))(frames)
    (tmp_path / "metadata.json").write_text(json.dumps(CLINIC))
    for seed, status in ((0, 0), (0, 0), (1, 2)):
        with pytest.raises(SystemExit) as stop:
            main(["split", "real", "--metadata=metadata.json", "--root=patient", "--out=parts", f"--seed={seed}"])
        assert stop.value.code == status
    assert "parts/train: 50 people" in capsys.readouterr().out

    def lines(folder, table):
        return (tmp_path / folder / f"{table}.csv").read_text().splitlines()[1:]

    for table in ("patient", "visit", "drug"):
        assert sorted(line for role in ROLES for line in lines(f"parts/{role}", table)) == sorted(lines("real", table))
    assert lines("parts/holdout", "ward") == lines("real", "ward")
    read(**{role: f"parts/{role}" for role in ROLES})  # which refuses an orphan


def test_a_personal_parent_table_is_split_too_and_an_audit_refuses_it_whole():
    metadata = copy.deepcopy(CLINIC)
    metadata["tables"]["home"] = described("home_id")
    metadata["relationships"].append(relationship("home", "patient", "home_id"))
    frames = clinic(200, 0)
    frames["patient"]["home_id"] = np.arange(200)
    frames["home"] = pd.DataFrame({"home_id": np.arange(203), "rent": np.random.default_rng(0).random(203)})

    parts = raytab.split(frames, metadata=metadata, root="patient", max_auc=0.6)
    assert parts.train["home"]["home_id"].tolist() == parts.train["patient"]["home_id"].tolist()
    assert parts.warnings == ("3 rows of 'home' belong to no person, and are in no part.",)
    assert not parts.holdout_size.enough
    with pytest.raises(raytab.InputError, match="share rows of 'home'"):
        prepared(parts.train, parts.train | {"home": frames["home"]}, parts.holdout, parts.reference, metadata)


def test_a_key_to_a_person_of_another_part_is_emptied_with_a_warning():
    metadata = copy.deepcopy(CLINIC)
    metadata["relationships"].append(relationship("patient", "visit", "patient_id", "donor"))
    frames = clinic(60, 0)
    frames["visit"]["donor"] = np.random.default_rng(0).integers(1, 61, len(frames["visit"]))
    parts = raytab.split(frames, metadata=metadata, root="patient")
    donors = parts.train["visit"]["donor"]
    assert donors.isna().any()
    assert donors.dropna().isin(parts.train["patient"]["patient_id"]).all()
    assert "visit.donor → patient named a person of another part" in parts.warnings[0]
