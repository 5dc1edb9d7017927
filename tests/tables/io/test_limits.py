import gzip
import json
import zipfile

import openpyxl
import pandas as pd
import pytest

from raytab import InputError
from raytab.tables import TableOptions
from raytab.tables.io import limits
from raytab.tables.io.files import read_frame
from raytab.tables.io.writing import table_writer


def read(source):
    return read_frame(source, "train", TableOptions())


def refusal(source):
    with pytest.raises(InputError) as raised:
        read(source)
    assert "secret" not in str(raised.value)
    return str(raised.value)


def notes(last):
    return pd.DataFrame({"age": range(300), "note": ["short"] * 299 + [last]})


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".json"])
def test_a_long_cell_is_refused_by_its_row(tmp_path, suffix):
    path = tmp_path / f"t{suffix}"
    table_writer(path)(notes("x" * limits.MAX_CELL_LENGTH))
    assert len(read(path)) == 300
    table_writer(path)(notes("secret" * 200_000))
    assert "column 'note', row 300: the cell is longer than the limit of 1,000,000" in refusal(path)


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_a_long_cell_in_memory(dtype):
    assert "row 300" in refusal(notes("secret" * 200_000).astype({"note": dtype}))


@pytest.mark.parametrize("row", ["1," + "secret" * 2_000_000, '1,"' + ("secret" * 100 + "\n") * 20_000], ids="ab")
def test_a_long_row_is_refused_by_its_line(tmp_path, row):
    (tmp_path / "t.csv").write_text(notes("x").to_csv(index=False) + row)
    assert "line 302: the row is longer than the limit" in refusal(tmp_path / "t.csv")


def test_cells_are_limited_but_blank_rows_are_not_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 600)
    (tmp_path / "t.csv").write_text("a,b\n" + "1,2\n,\n" * 300)
    assert len(read(tmp_path / "t.csv")) == 300
    (tmp_path / "t.csv").write_text("a,b\n" + "1,2\n" * 301)
    assert "more than 300 rows" in refusal(tmp_path / "t.csv")


def test_endless_blank_lines(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"\n" * 2**20) * 100)
    assert "20,000,000 lines" in refusal(tmp_path / "t.csv.gz")


@pytest.mark.parametrize("name", ["t.csv.gz", "t.json.gz", "t.dta.gz", "t.zip", "t.xlsx", "t.parquet", "t.feather"])
def test_a_file_that_unpacks_too_far(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "ANY_RATIO_BYTES", 2**20)
    path = tmp_path / name
    content = b"secret" * 2**19
    frame = pd.DataFrame({"note": [content]})
    if path.suffix == ".gz":
        path.write_bytes(gzip.compress(content))
    elif path.suffix == ".parquet":
        frame.to_parquet(path, compression="zstd")
    elif path.suffix == ".feather":
        frame.to_feather(path, compression="zstd")
    else:
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("member", content)
    assert "unpacks to more than 1 MiB" in refusal(path)


def test_a_stray_cell_far_from_the_table(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["a", "b"], [1, 2]):
        workbook.active.append(row)
    workbook.active["XFD9000"].number_format = "0.0"
    workbook.save(tmp_path / "t.xlsx")
    assert len(read(tmp_path / "t.xlsx")) == 1
    workbook.active["XFD9000"] = "secret"
    workbook.save(tmp_path / "t.xlsx")
    assert "16,384 columns" in refusal(tmp_path / "t.xlsx")


@pytest.mark.parametrize("name", ["t.json", "t.jsonl"])
def test_deep_json(tmp_path, name):
    (tmp_path / name).write_text('{"a":' * 100_000 + "1" + "}" * 100_000)
    assert "deeper than the limit of 100 levels" in refusal(tmp_path / name)


@pytest.mark.parametrize("chunk_length", [1, 7, 2**20])
def test_brackets_in_json_strings_are_not_nesting(tmp_path, monkeypatch, chunk_length):
    monkeypatch.setattr("raytab.tables.io.json_tables._CHUNK_LENGTH", chunk_length)
    monkeypatch.setattr(limits, "MAX_JSON_DEPTH", 2)
    cells = ["\\", '"[[[', '\\"{{{', "[[["]
    (tmp_path / "t.json").write_text(json.dumps([{"a": cell} for cell in cells]))
    assert read(tmp_path / "t.json")["a"].tolist() == cells


def test_json_records_that_each_have_their_own_key(tmp_path):
    (tmp_path / "t.json").write_text(json.dumps([{"a": {f"key{number}": 1}} for number in range(50_000)]))
    assert "50,000 columns" in refusal(tmp_path / "t.json")


@pytest.mark.parametrize("label", ["secret\x0b", "secret\uffff", "secret" * 6000], ids=["control", "no letter", "long"])
def test_a_label_that_a_workbook_cannot_hold(tmp_path, label):
    with pytest.raises(InputError, match="column 'note', row 300") as raised:
        table_writer(tmp_path / "t.xlsx")(notes(label))
    assert "secret" not in str(raised.value)
    assert not (tmp_path / "t.xlsx").exists()


@pytest.mark.parametrize("name", ["t.parquet", "t.feather", "parts/site=a/t.parquet"])
def test_a_long_value_that_a_dictionary_repeats(tmp_path, monkeypatch, name):
    path = tmp_path / name
    path.parent.mkdir(parents=True, exist_ok=True)
    frame = pd.DataFrame({"note": pd.Categorical(["x" * 1000] * 2000), "n": range(2000)})
    frame.to_feather(path) if name.endswith("feather") else frame.astype({"note": "str"}).to_parquet(path)
    source = tmp_path / name.split("/")[0]
    assert len(read_frame(source, "train", TableOptions())) == 2000
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 2**20)
    with pytest.raises(InputError, match="limit of 1 MiB of text"):
        read_frame(source, "train", TableOptions())


def test_lines_within_a_quoted_cell_are_not_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 5)
    path = tmp_path / "t.csv"
    path.write_text('a,b\n1,"' + "line\n" * 1000 + '"\n2,x\n')
    assert len(read_frame(path, "train", TableOptions())) == 2
    path.write_text("a,b\n" + "1,line\n" * 1000)
    with pytest.raises(InputError, match="more than 5 rows"):
        read_frame(path, "train", TableOptions())
