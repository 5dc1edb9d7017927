import gzip
import os
import subprocess
import threading
from pathlib import Path

import pandas as pd
import pytest

from raytab import InputError
from raytab.tables import TableOptions, read_tables
from raytab.tables.io import digests, files
from tests.samples import patients

ROWS = patients(20)
CSV = ROWS.to_csv(index=False).encode()


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_bytes(CSV)


def recorded(source, **options):
    [table] = read_tables({"train": source}, TableOptions(**options), digests=True).inputs
    return table


def sha256sum(path):
    return subprocess.check_output(["sha256sum", path]).split()[0].decode().lstrip("\\")


@pytest.mark.parametrize(("source", "count"), [("t.csv", 1), ("t.csv.gz", 1), ("t.csv*", 2), ("parts", 2), ("uri", 1)])
def test_each_digest_is_what_sha256sum_gives(source, count):
    Path("t.csv.gz").write_bytes(gzip.compress(CSV))
    ROWS.to_parquet("parts", partition_cols=["smoker"])
    table = recorded(Path("t.csv").absolute().as_uri() if source == "uri" else source)
    assert len(table.files) == count
    assert all(file.sha256 == sha256sum(file.path) for file in table.files)
    assert {file.partition for file in table.files} == ({"smoker=false", "smoker=true"} if source == "parts" else {""})


def test_a_pipe_is_read_once_and_a_frame_has_no_digest():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[CSV], daemon=True).start()
    piped = recorded("pipe")
    assert (piped.rows, piped.files[0].sha256) == (20, sha256sum("t.csv"))
    assert (recorded(ROWS).name, recorded(ROWS).files) == (None, ())


def test_a_name_that_is_not_utf8_can_be_stored():
    name = os.fsdecode(b"caf\xe9.csv")
    Path(name).write_bytes(CSV)
    assert "caf\\\\xe9.csv" in recorded(name).model_dump_json()


def test_a_workbooks_other_sheets_are_recorded_unless_they_are_empty():
    with pd.ExcelWriter("book.xlsx") as book:
        for name, frame in {"rows": ROWS, "blank": pd.DataFrame(), "notes": ROWS[["age"]]}.items():
            frame.to_excel(book, sheet_name=name, index=False)
    assert recorded("book.xlsx").files[0].unread_sheets == ("notes",)
    assert recorded("book.xlsx", sheet="rows").files[0].unread_sheets == ("blank", "notes")


@pytest.mark.parametrize("how", ["put back", "on a disk with a coarse clock"])
def test_a_file_that_changes_while_it_is_read_is_refused(monkeypatch, how):
    read_file = files.read_file

    def read_other_rows(file, options):
        Path("t.csv").rename("original.csv")
        patients(20, seed=1).to_csv("t.csv", index=False)
        frame = read_file(file, options)
        if how == "put back":
            before = Path("original.csv").stat().st_ctime_ns
            Path("original.csv").rename("t.csv")
            while Path("t.csv").stat().st_ctime_ns == before:  # all this may fit in one tick of the disk's clock
                Path("t.csv").touch()
        return frame

    monkeypatch.setattr(files, "read_file", read_other_rows)
    if how != "put back":
        monkeypatch.setattr(digests, "_stamp", lambda file: None)
    with pytest.raises(InputError, match="changed while it was being read"):
        recorded("t.csv")
