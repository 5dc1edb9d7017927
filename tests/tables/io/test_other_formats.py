import datetime
import gzip
from decimal import Decimal

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.fs
import pyreadstat
import pytest

from raytab import InputError
from raytab.support.storage.arrow import ArrowClient
from raytab.tables import TableOptions
from raytab.tables.io.files import read_frame
from tests.samples import table_of

FRAME = pd.DataFrame(
    {
        "weight": [70.3, 0.0, np.nan, 81.5] * 3,
        "born": pd.to_datetime(["1961-03-05", "1950-12-31", "2001-01-20"] * 4),
        "town": ["Köln", "Bonn"] * 6,
        "clinic": ["A/1"] * 4 + ["B 2"] * 8,
    }
)


def read(source, **options):
    return read_frame(source, "train", TableOptions(**options))


def write_stream(path):
    table = pa.table(FRAME)
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=5)


WRITERS = {
    "t.feather": FRAME.to_feather,
    "t.arrow": write_stream,
    "t.dta": lambda path: FRAME.astype({"weight": "float32"}).to_stata(path, write_index=False, version=118),
    "t.dta.gz": lambda path: FRAME.to_stata(path, write_index=False),
    "t.SAV": lambda path: pyreadstat.write_sav(FRAME, path),
    "t.zsav": lambda path: pyreadstat.write_sav(FRAME, path, compress=True),
    "t.xpt": lambda path: pyreadstat.write_xport(FRAME, path),
    "t.sav.csv": lambda path: FRAME.to_csv(path, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_table_and_obeys_the_limit(tmp_path, monkeypatch, name):
    WRITERS[name](tmp_path / name)
    assert table_of(tmp_path / name).digest == table_of(FRAME).digest
    monkeypatch.setattr("raytab.tables.io.limits.MAX_ROWS", 11)
    with pytest.raises(InputError, match="more than 11 rows"):
        read(tmp_path / name)


@pytest.mark.parametrize("suffix", [".feather", ".dta", ".sav", ".sas7bdat", ".xpt", ".xls", ".rds"])
def test_a_damaged_file_is_bad_input(tmp_path, suffix):
    (tmp_path / f"t{suffix}").write_text("secret " * 200)
    with pytest.raises(InputError, match=suffix) as refusal:
        read(tmp_path / f"t{suffix}")
    assert "secret" not in str(refusal.value)
    assert "encoding" not in str(refusal.value)


@pytest.mark.parametrize(("name", "write"), [("t.sav", pyreadstat.write_sav), ("t.dta", pyreadstat.write_dta)])
def test_value_labels_apply_where_every_value_has_one(tmp_path, name, write):
    frame = pd.DataFrame({"sex": [1, 2, np.nan], "pain": [1, 3, 5]})
    write(frame, tmp_path / name, variable_value_labels={"sex": {1: "F", 2: "M"}, "pain": {1: "none", 5: "worst"}})
    assert read(tmp_path / name).fillna("").to_dict("list") == {"sex": ["F", "M", ""], "pain": [1, 3, 5]}


@pytest.mark.parametrize("pattern", ["", "/", "/*", "/*/*.parquet", "/**", "/**/*.parquet", "/clinic=*/*"])
@pytest.mark.parametrize("uri", [False, True])
def test_partition_keys_are_columns(tmp_path, monkeypatch, pattern, uri):
    folder = tmp_path / "run=1" / "parts"
    FRAME.to_parquet(folder, partition_cols=["clinic"], index=False)
    if pattern in ("", "/"):
        (folder / "_SUCCESS").touch()
    remote = pyarrow.fs.SubTreeFileSystem(str(tmp_path), pyarrow.fs.LocalFileSystem())
    monkeypatch.setattr(
        "raytab.tables.io.finding.client_for", lambda uri: (ArrowClient(remote), uri.removeprefix("far://"))
    )
    frame = read(f"far://run=1/parts{pattern}" if uri else f"{folder}{pattern}")
    pd.testing.assert_frame_equal(frame, FRAME)


def test_partitions_with_a_missing_key_or_a_later_column(tmp_path):
    parts = {"year=2020": {"a": [None]}, "year=__HIVE_DEFAULT_PARTITION__": {"a": ["x"], "b": [1.5]}}
    for key, columns in parts.items():
        (tmp_path / key).mkdir()
        pd.DataFrame(columns).to_parquet(tmp_path / key / "0.parquet")
    assert read(tmp_path).astype(object).fillna("").to_dict("list") == {
        "a": ["", "x"],
        "b": ["", 1.5],
        "year": [2020, ""],
    }
    assert list(read(tmp_path / "year=2020/*.parquet")) == ["a"]


def test_a_folder_of_other_files_is_refused(tmp_path):
    with pytest.raises(InputError, match="no files"):
        read(tmp_path)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"a,b\n1,2\n"))
    with pytest.raises(InputError, match="with a glob"):
        read(tmp_path)


def test_tables_in_memory():
    for table in (pa.table(FRAME), polars.from_pandas(FRAME)):
        pd.testing.assert_frame_equal(read(table), FRAME)
    for other in (FRAME.to_numpy(), FRAME.to_dict(), FRAME["town"], None, b"t.csv", polars.from_pandas(FRAME).lazy()):
        with pytest.raises(InputError, match=f"of the type {type(other).__name__}"):
            read(other)


def test_native_values_stay_as_they_are(tmp_path):
    frame = pd.DataFrame(
        {
            "stay": pd.to_timedelta([1, 2], "h"),
            "seen": pd.to_datetime(["2020-01-01", "2020-07-01"]).tz_localize("America/Chicago"),
            "at": [datetime.time(9, 30), datetime.time(14)],
            "died": [True, False],
            "cost": [Decimal("1.10"), Decimal("2.25")],
        }
    )
    frame.to_parquet(tmp_path / "t.parquet")
    assert read(tmp_path / "t.parquet").to_dict() == frame.to_dict()


@pytest.mark.parametrize("dtype", [object, "category", pd.ArrowDtype(pa.binary())])
def test_bytes_are_text_where_they_can_be(dtype):
    cells = pd.Series([b"S-1  ", "Köln\0\0".encode(), b"\xff\x10", b"\x01", b"\0"], dtype=dtype)
    assert read(pd.DataFrame({"code": cells}))["code"].tolist() == ["S-1", "Köln", "ff10", "01", "00"]


def test_a_sheet_name_does_not_spoil_a_workbook_with_one_table(tmp_path):
    FRAME.to_excel(tmp_path / "one.xlsx")
    with pd.ExcelWriter(tmp_path / "two.xlsx") as writer:
        FRAME[:3].to_excel(writer, sheet_name="codebook", index=False)
        FRAME.to_excel(writer, sheet_name="data", index=False)
    assert len(read(tmp_path / "one.xlsx", sheet="data")) == len(read(tmp_path / "two.xlsx", sheet="data")) == 12
    assert read(tmp_path / "one.xlsx").attrs == {"row_names": "column_1"}
    with pytest.raises(InputError, match=r"\(codebook, data\), and none is named 'rows'"):
        read(tmp_path / "two.xlsx", sheet="rows")
