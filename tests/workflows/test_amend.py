import numpy as np
import pandas as pd
import pytest

import raytab
from raytab.tables import read_tables
from raytab.workflows.remedies.coarsenings import coarsenings
from tests.samples import patients, table_of
from tests.test_docs import status_of

TEXT = """id;dose;seen;code;note
007;1,25;31/01/2024;250.83;'=1+1
008;-0,04;01/12/2023;250.01;1.50
009;NA;;V45;
010;12,34;15/02/2024;?;NA
011;3;29/02/2024;250.83;é
"""


@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("dose=round:0.1", ["1,3", "0,0", "NA", "12,3", "3,0"]),
        ("dose=round:5", ["0", "0", "NA", "10", "5"]),
        ("seen=month", ["2024-01-01", "2023-12-01", "", "2024-02-01", "2024-02-01"]),
        ("seen=year", ["2024-01-01", "2023-01-01", "", "2024-01-01", "2024-01-01"]),
        ("code=prefix:2", ["25", "25", "V4", "?", "25"]),
        ("code=pool:2", ["250.83", "Other", "Other", "?", "250.83"]),
    ],
)
def test_one_column_is_coarsened_and_every_other_cell_stays(tmp_path, how, expected):
    old, new = tmp_path / "old.csv", tmp_path / "new.csv"
    old.write_text(TEXT, encoding="utf-8")
    assert status_of(["amend", str(old), "--coarsen", how, "--drop", "ID", "--decimal", ",", "--out", str(new)]) == 0
    before, after = (pd.read_csv(path, sep=sep, dtype=str, na_filter=False) for path, sep in ((old, ";"), (new, ",")))
    pd.testing.assert_frame_equal(after, before.drop(columns="id").assign(**{how.split("=")[0]: expected}))
    assert not new.stat().st_mode & 0o077


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        ({}, "name a change"),
        ({"drop": "wieght"}, "Did you mean 'weight'"),
        ({"drop": list(patients(1))}, "every column"),
        ({"drop": "age", "coarsen": {"Age": "round:5"}}, "changed twice"),
        ({"coarsen": {"ward": "round:5"}}, "column 'ward', row .*only numbers"),
        ({"coarsen": {"weight": "month"}}, "only dates"),
        *(({"coarsen": {"age": how}}, "HOW is") for how in ("round", "round:0", "round:inf", "pool:-1", "drop")),
        ({"drop": "age", "out": "new.docx"}, "must be a local file"),
    ],
)
def test_bad_changes_are_named(changes, says):
    with pytest.raises(raytab.InputError, match=says):
        raytab.amend(patients(20), **changes)


def test_the_release_is_not_overwritten(tmp_path):
    (tmp_path / "old.csv").write_text(TEXT, encoding="utf-8")
    with pytest.raises(raytab.InputError, match="would overwrite"):
        raytab.amend(tmp_path / "old.csv", drop="id", out=tmp_path / "old.csv")


@pytest.mark.parametrize(
    "column", ["weight", *(pytest.param(name, marks=pytest.mark.slow) for name in ("admitted", "code"))]
)
def test_an_audit_compares_real_rows_in_each_form_that_is_advised(column):
    """Otherwise a coarsened copy would match no real row, and look safe."""
    real = patients(400).assign(code=[f"{'AB'[n % 2]}{n}" for n in np.random.default_rng(0).geometric(0.04, 400)])
    ways = coarsenings(table_of(real), column)
    assert len(ways) >= 2
    for way in ways:
        amended = raytab.amend(real, coarsen={column: way.how}).table
        tables = read_tables({"train": real, "synthetic": amended}).tables
        assert amended[column].nunique() < real[column].nunique()
        assert np.array_equal(tables["train"].row_keys, tables["synthetic"].row_keys), way


@pytest.mark.parametrize("source", ["parts", "parts/*.parquet"])
def test_no_file_of_a_glob_or_a_folder_is_overwritten(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "parts").mkdir()
    for name in ("parts/a", "parts/b", "other"):
        patients(5).to_parquet(f"{name}.parquet")
    with pytest.raises(raytab.InputError, match="would overwrite"):
        raytab.amend(source, drop="age", out=tmp_path / "parts/b.parquet")
    raytab.amend(source, drop="age", out="other.parquet")
    assert pd.read_parquet("parts/b.parquet").shape == (5, 6) and pd.read_parquet("other.parquet").shape == (10, 5)
