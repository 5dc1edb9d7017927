"""Reading linked tables: what is accepted, what is refused, and that people keep their rows."""

import copy
import json

import numpy as np
import pandas as pd
import pytest

from raytab import InputError
from raytab.tables import TableOptions, read_tables
from raytab.tables.linked import NO_ROW, LinkedTables, database_writer, read_linked, read_metadata
from tests.databases import CLINIC, clinic, described, read, relationship


def rows_by_patient(frames):
    """The naive oracle: join everything with pandas, and drop the keys."""
    joined = frames["patient"].merge(frames["visit"], how="left").merge(frames["ward"], how="left")
    joined = joined.merge(frames["drug"], how="left", on="visit_id").drop(columns=["patient_id", "visit_id", "ward_id"])
    return sorted(
        joined.astype({"day": "datetime64[s]", "income": float, "beds": float, "stay": float})
        .to_csv(index=False)
        .split("\n")
    )


@pytest.mark.parametrize("seed", range(3))
def test_people_keep_their_rows_when_taken_and_joined(seed):
    frames = clinic(40, seed)
    whole = read(train=frames).databases["train"]
    people = np.random.default_rng(seed).permutation(40)
    parts = whole.take(people[:3]), whole.take(people[3:])

    chosen = frames | {"patient": frames["patient"].iloc[people[:3]]}
    assert rows_by_patient(parts[0].to_frames()) == rows_by_patient(chosen)
    assert parts[0].to_frames()["patient"]["income"].tolist() == chosen["patient"]["income"].tolist()
    assert set(parts[0].parents[whole.structure.links[1]]) == set(range(len(parts[0].tables["ward"])))
    assert rows_by_patient(LinkedTables.concat(parts).to_frames()) == rows_by_patient(frames)


def test_a_written_folder_reads_as_the_same_database_however_it_is_spelt(tmp_path):
    database = read(train=clinic(30, 0)).databases["train"]
    frames = database.to_frames()
    database_writer(tmp_path / "db", database.structure.tables)(frames)
    (tmp_path / "metadata.json").write_text(json.dumps(CLINIC), encoding="utf-8-sig")
    (tmp_path / "db/drug.csv").unlink()
    respelt = frames["drug"].assign(visit_id=frames["drug"]["visit_id"].map("{:05d}".format))
    respelt.to_csv(tmp_path / "db/DRUG.csv.gz", sep=";", decimal=",", index=False)
    (tmp_path / "db/notes.txt").write_text("x")

    options = TableOptions(metadata=str(tmp_path / "metadata.json"), root="Patient")
    again = read_linked({"train": tmp_path / "db"}, options, digests=True)
    assert again.databases["train"].digest == database.digest
    assert again.unread["train"] == ["notes.txt"]
    assert len(again.inputs[0].files) == 4
    kinds = [column.kind for column in database.tables["visit"].schema.columns]
    assert kinds == ["id", "id", "id", "date", "number", "integer"]


def test_the_digest_covers_the_links():
    frames = clinic(30, 0)
    moved = frames | {"visit": frames["visit"].assign(patient_id=frames["visit"]["patient_id"].to_numpy()[::-1])}
    assert read(train=frames).databases["train"].digest != read(train=moved).databases["train"].digest


def spoilt(table, column, value):
    frames = clinic(30, 0)
    frames[table].loc[4, column] = value
    return frames


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (spoilt("visit", "patient_id", 777), "'visit', column 'patient_id', row 5: an orphan key.* of 'patient'"),
        (spoilt("patient", "patient_id", 1), "column 'patient_id', row 5: the primary key of 'patient' repeats"),
        ({name: rows for name, rows in clinic(30, 0).items() if name != "drug"}, "lacks the table 'drug'"),
        (clinic(30, 0) | {"drug": clinic(30, 0)["drug"].drop(columns="visit_id")}, "lacks a key.*'visit_id'"),
        (clinic(30, 0)["patient"], "give a folder, or a dict"),
    ],
)
def test_a_fault_in_a_real_database_is_named(frames, message):
    with pytest.raises(InputError, match=message) as raised:
        read(train=frames)
    assert "777" not in str(raised.value)


def test_an_orphan_in_a_release_is_a_warning_and_an_empty_key_is_no_fault():
    tables = read(train=spoilt("visit", "ward_id", np.nan), synthetic=spoilt("visit", "patient_id", 777))
    assert not tables.keys["train"].warnings
    assert "orphan key" in tables.keys["synthetic"].warnings[0]
    assert tables.databases["synthetic"].person["visit"][4] == NO_ROW
    assert tables.databases["train"].to_frames()["visit"]["ward_id"].isna().tolist().index(True) == 4


def test_an_empty_table_is_read_unless_it_is_the_first_database_s(tmp_path):
    frames = clinic(30, 0)
    frames["drug"][:0].to_csv(tmp_path / "drug.csv", index=False)
    empty = frames | {"drug": tmp_path / "drug.csv"}
    assert len(read(train=frames, synthetic=empty).databases["synthetic"].tables["drug"]) == 0
    with pytest.raises(InputError, match="has no rows"):
        read(train=empty)


@pytest.mark.parametrize(
    ("added", "root", "message"),
    [
        (relationship("visit", "patient", "visit_id"), "patient", "cycle of foreign keys: .*'visit'"),
        (relationship("patient", "patient", "patient_id", "mother"), "patient", "cycle.*'patient' → 'patient'"),
        (relationship("visits", "drug", "visit_id"), "patient", "unknown table 'visits'. Did you mean 'visit'"),
        (relationship("ward", "drug", "ward_id", ["a", "b"]), "patient", "has 2 columns"),
        ({"parent_table_name": "ward"}, "patient", "relationships.3.child_table_name"),
        (CLINIC["relationships"][0], None, "several tables have no parent: 'patient', 'ward'"),
        (CLINIC["relationships"][0], "person", "root: unknown table 'person'"),
    ],
)
def test_a_fault_in_the_metadata_is_named(added, root, message):
    metadata = copy.deepcopy(CLINIC)
    metadata["relationships"].append(added)
    with pytest.raises(InputError, match=message):
        read_metadata(metadata, root)


@pytest.mark.parametrize("listed", [{"year": "numerical"}, {}])
def test_composite_keys_link_rows_and_their_data_stays_a_feature(listed):
    metadata = {
        "tables": {
            "patient": described("id"),
            "stay": described(["patient", "year"], patient="id", **listed),
            "test": described(None),
        },
        "relationships": [
            relationship("patient", "stay", "id", "patient"),
            relationship("stay", "test", ["patient", "year"]),
        ],
    }
    frames = {
        "patient": pd.DataFrame({"id": ["x", "y"]}),
        "stay": pd.DataFrame({"patient": ["y", "X", "y"], "year": [2001, 2001, 2002]}),
        "test": pd.DataFrame({"patient": ["y", "x"], "year": [2002, 2001], "value": [0.5, 1.5]}),
    }
    database = read(metadata, None, train=frames).databases["train"]
    assert [table.schema.names for table in database.tables.values()] == [[], ["year"], ["value"]]
    assert database.person["test"].tolist() == [1, 0]
    assert database.to_frames()["test"].to_dict("list") == {
        "patient": [2, 1],
        "year": [2002, 2001],
        "value": [0.5, 1.5],
    }


def test_options_name_columns_with_or_without_their_table():
    options = {"ignore": ["visit.stay"], "types": {"beds": "category"}}
    tables = read(options=options, train=clinic(30, 0)).databases["train"].tables
    assert tables["visit"].schema.names == ["day", "cost"]
    assert tables["ward"].schema.categorical.all()
    with pytest.raises(InputError, match=r"Did you mean 'visit\.stay'"):
        read(options={"ignore": ["visit.stey"]}, train=clinic(30, 0))
    with pytest.raises(InputError, match="--group is for a single table"):
        read(options={"group": "sex"}, train=clinic(30, 0))
    with pytest.raises(InputError, match="works on a single table"):
        read_tables({"train": clinic(30, 0)["patient"]}, TableOptions(metadata=CLINIC))
