import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest

from raytab import InputError
from raytab.tables import TableOptions, read_tables
from raytab.tables.io.writing import table_writer
from tests.samples import patients, table_of

FRAME = patients(80).assign(cost=lambda frame: (frame["weight"] * 91.7).round(2))
CSV = FRAME.to_csv(index=False)


def read(path, **options):
    return read_tables({"train": path}, TableOptions(**options)).tables["train"]


def with_costs(spelling, **options):
    return FRAME.assign(cost=FRAME["cost"].map(spelling)).to_csv(index=False, **options)


TEXTS = {
    "clean": CSV,
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "tabs": FRAME.to_csv(index=False, sep="\t"),
    "pipes": FRAME.to_csv(index=False, sep="|"),
    "aligned": FRAME.to_string(index=False),
    "space after comma": CSV.replace(",", ", "),
    "decimal comma": FRAME.to_csv(index=False, sep=";", decimal=","),
    "thousands": with_costs("{:,.2f}".format),
    "exponents": with_costs("{:.6e}".format),
    "title": "Patients, 2024\n\n" + CSV,
    "padded title": "Patients,,,,,,\nExported,today,,,,,\n" + CSV,
    "empty rows": CSV.replace("\n", "\n\n", 5) + ",,,,,,\n",
    "trailing separator": CSV.replace("\n", ",\n"),
    "day first": FRAME.to_csv(index=False, date_format="%d/%m/%Y"),
    "month first": FRAME.to_csv(index=False, date_format="%m/%d/%Y"),
    "month name": FRAME.to_csv(index=False, date_format="%d %b %Y"),
    "upper booleans": CSV.replace("True", "TRUE").replace("False", "FALSE"),
    "one label in capitals": CSV.replace("north", "NORTH", 1),
    "n/a": FRAME.to_csv(index=False, na_rep="n/a"),
}


@pytest.mark.parametrize("form", TEXTS)
def test_text_as_people_save_it(tmp_path, form):
    (tmp_path / "t.CSV").write_bytes(TEXTS[form].encode())
    assert read(tmp_path / "t.CSV").digest == table_of(FRAME).digest


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".json", ".xlsx"])
def test_what_is_written_reads_back_and_is_private(tmp_path, suffix):
    frame = FRAME.assign(ward=FRAME["ward"].replace({"north": "=1+1"})).rename(columns={"age": "@age"})
    path = tmp_path / f"t{suffix}"
    table_writer(path)(frame)
    assert read(path).schema == table_of(frame).schema
    np.testing.assert_allclose(read(path).values, table_of(frame).values, rtol=1e-14)
    assert path.stat().st_mode & 0o077 == 0


def test_formulas_are_written_as_text(tmp_path):
    import openpyxl

    frame = pd.DataFrame({"=name": ["=1+1", "-5", "@x"]})
    for name in ("t.csv", "t.xlsx"):
        table_writer(tmp_path / name)(frame)
    assert (tmp_path / "t.csv").read_text().split() == ["'=name", "'=1+1", "-5", "'@x"]
    assert {cell.data_type for (cell,) in openpyxl.load_workbook(tmp_path / "t.xlsx").active} == {"s"}


def test_compressed_lines_of_json_and_globs(tmp_path):
    (tmp_path / "t.csv.GZ").write_bytes(gzip.compress(CSV.encode()))
    (tmp_path / "t.csv.xz").write_bytes(lzma.compress(CSV.encode()))
    FRAME.to_json(tmp_path / "t.jsonl", orient="records", lines=True, date_format="iso")
    FRAME[:30].to_csv(tmp_path / "part1.csv", index=False)
    FRAME[30:].iloc[:, ::-1].rename(columns=str.upper).to_csv(tmp_path / "part2.csv", index=False)
    for name in ("t.csv.GZ", "t.csv.xz", "t.jsonl", "part*.csv"):
        assert read(tmp_path / name).digest == table_of(FRAME).digest, name


REFUSED = {
    "is empty": "",
    "has no rows": CSV.splitlines()[0],
    "looks like data": CSV.split("\n", 1)[1],
    "line 81": CSV[:-20],
    "more than one column named 'age'": CSV.replace("weight", "AGE"),
    "last row is a total": CSV + "Total,1,1,,,,1\n",
    "'cost', row 1 and 79 more: text or a unit": with_costs("{} kg".format),
    "'weight', row 1: text or a unit": CSV.replace(str(FRAME["weight"][0]), "about 70", 1),
    "not a finite number": CSV.replace(str(FRAME["weight"][0]), "inf", 1),
    "--day-first": "when,x\n01/02/2024,a\n03/04/2024,b\n",
    "--decimal": "cost;x\n1,234;a\n2,500;b\n",
    "the limit is 1,000": ",".join(f"c{i}" for i in range(1001)) + "\n" + "1," * 1000 + "1",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_unclear_files_are_refused_with_the_cause(tmp_path, cause):
    (tmp_path / "t.csv").write_text(REFUSED[cause])
    with pytest.raises(InputError, match=r"t\.csv") as refusal:
        read(tmp_path / "t.csv")
    assert cause in str(refusal.value)


def test_options_settle_what_is_unclear(tmp_path):
    (tmp_path / "t.csv").write_bytes("1,234;01/02/1970;é\n2,500;03/01/1970;b\n".encode("cp1252"))
    with pytest.raises(InputError, match="--encoding"):
        read(tmp_path / "t.csv")
    common = {"encoding": "cp1252", "header": False}
    assert read(tmp_path / "t.csv", decimal=",", day_first=True, **common).values[0, :2].tolist() == [1.234, 31]
    assert read(tmp_path / "t.csv", decimal=".", day_first=False, **common).values[0, :2].tolist() == [1234, 1]


def test_a_workbook_with_notes_or_an_error_cell(tmp_path):
    import openpyxl

    with pd.ExcelWriter(tmp_path / "t.xlsx") as writer:
        pd.DataFrame({"Read me": ["Exported today"]}).to_excel(writer, sheet_name="Notes", index=False)
        FRAME.to_excel(writer, sheet_name="Rows", index=False)
    assert read(tmp_path / "t.xlsx").digest == table_of(FRAME).digest
    workbook = openpyxl.load_workbook(tmp_path / "t.xlsx")
    workbook["Rows"]["B3"] = "#DIV/0!"
    workbook.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="'weight', row 2"):
        read(tmp_path / "t.xlsx")


def test_no_row_is_dropped_unseen(tmp_path):
    (tmp_path / "t.csv").write_text("5,,,,\n" + "1,2,3,4,5\n" * 10)
    assert len(read(tmp_path / "t.csv", header=False)) == 11
    for name in ("a.csv", "b.csv"):
        with zipfile.ZipFile(tmp_path / "t.zip", "a") as archive:
            archive.writestr(name, CSV)
        if name == "a.csv":
            assert len(read(tmp_path / "t.zip")) == 80
    with pytest.raises(InputError, match="holds 2 files"):
        read(tmp_path / "t.zip")


@pytest.mark.parametrize("name", ["t.pkl", "t.xlsx", "t.parquet", "t.json", "t.csv.gz"])
def test_unreadable_files_are_bad_input(tmp_path, name):
    (tmp_path / name).write_text("not what the name says")
    with pytest.raises(InputError, match=name):
        read(tmp_path / name)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.json"])
def test_a_table_past_a_limit_is_refused(tmp_path, monkeypatch, name):
    table_writer(tmp_path / name)(FRAME)
    monkeypatch.setattr("raytab.tables.io.limits.MAX_ROWS", 80)
    assert len(table_of(tmp_path / name)) == 80
    for limit, message in (("MAX_LABELS", "'ward' has 4 labels"), ("MAX_ROWS", "more than 3 rows")):
        monkeypatch.setattr(f"raytab.tables.io.limits.{limit}", 3)
        with pytest.raises(InputError, match=message):
            table_of(tmp_path / name)
