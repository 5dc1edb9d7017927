import csv
import io
import os
import random
import threading

import pytest

from raytab import InputError
from raytab.tables import TableOptions
from raytab.tables.io import delimited
from raytab.tables.io.files import read_frame

# Enough rows that what follows them is past the head, and so is offered to pyarrow.
START = "name,ward,age\n" + "ann,north,61\n" * 300


@pytest.fixture
def read(tmp_path):
    def frame_of(text, encoded="utf-8", **options):
        (tmp_path / "t.csv").write_bytes(text.encode(encoded))
        return read_frame(tmp_path / "t.csv", "train", TableOptions(**options))

    return frame_of


@pytest.mark.parametrize("separator", ",;\t| ")
@pytest.mark.parametrize("block_length", [40, 300, 2**21])
def test_pyarrow_reads_what_the_csv_module_does(read, monkeypatch, separator, block_length):
    monkeypatch.setattr(delimited, "_BLOCK_LENGTH", block_length)
    rng = random.Random(block_length)
    cells = ["a", "é", "NA", "007", "5'11\"", '"x""y"', f'"p{separator}q"', '"two\nlines"', ' "b"', "  c", '""']
    for _ in range(20):
        some = rng.sample(cells, 3)
        end = rng.choice(["\n", "\r\n", "\r"])
        lines = [separator.join("xyz")] * 210 + [separator.join(rng.choices(some, k=3)) for _ in range(40)]
        for blank in rng.sample(["", " ", separator * 2, separator * 5], rng.randrange(3)):
            lines.insert(rng.randrange(210, 250), blank)
        text = end.join(lines) + rng.choice(["", end])
        rows = delimited._split(io.StringIO(text, newline=""), separator, strict=True)
        expected = [row for row in rows if "".join(row).strip()]
        assert read(text).to_numpy().tolist() == expected[1:]


@pytest.mark.parametrize("line", ["bo,south,7\n", '"bo","a,\nb",7\r\n', "bo, south, 7\n", "bo,south,7,\n"])
def test_ordinary_files_are_not_read_row_by_row(read, monkeypatch, line):
    monkeypatch.setattr(delimited, "_BLOCK_LENGTH", 1000)
    fitted = []
    fit = delimited._Reader._fit
    monkeypatch.setattr(delimited._Reader, "_fit", lambda self, rows: fitted.append(rows) or fit(self, rows))
    assert len(read("name,ward,age\n" + line * 2000)) == 2000
    assert len(fitted) == 1  # the head


def test_all_bad_lines_are_named_at_once(read, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_LENGTH", 100)
    good = '"bo\nb",south,7\n\n' * 20
    with pytest.raises(InputError, match=r"line 362: 2 cells .* has 3; line 423: 4 cells\. ") as refusal:
        read(START + good + "secret,1\n" + good + "secret,1,2,3\n")
    assert "secret" not in str(refusal.value)
    with pytest.raises(InputError, match="line 306: 1 cells; 12 such lines in all"):
        read(START + "secret\n" * 12)
    with pytest.raises(InputError, match="over 1,000 such lines"):
        read(START + "secret\n" * 5000)


@pytest.mark.parametrize("line", ['bo,south,"secret\n', 'bo,"secret"s,7\n', 'bo,"secret,7\ncy,"east,8\n'])
def test_a_broken_quote_swallows_no_row(read, line):
    with pytest.raises(InputError, match="line 302: a quote") as refusal:
        read(START + line + "di,west,9\n")
    assert "secret" not in str(refusal.value)


ROWS = [[str(number), "north east", number % 7] for number in range(1, 301)]


@pytest.mark.parametrize(("separator", "header"), [(",", ["", "ward", "age"]), *((s, ["ward", "age"]) for s in ",\t ")])
def test_row_names_as_r_writes_them(read, separator, header):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC).writerows([header, *ROWS])
    frame = read(text.getvalue())
    assert frame.attrs == {"row_names": "column_1"}
    assert frame.iloc[-1].to_dict() == {"column_1": "300", "ward": "north east", "age": "6"}


def test_what_only_resembles_row_names(read):
    assert read("ward,age\nnorth,1,\nsouth,2,\n").to_dict("list") == {"ward": ["north", "south"], "age": ["1", "2"]}
    assert not read("1,north\n2,south\n", header=False).attrs
    assert not read(",ward,age\n,north,1\n,south,2\n").attrs
    with pytest.raises(InputError, match="not row names"):
        read("ward,weight\nnorth,70,5\nnorth,81,2\n")


@pytest.mark.parametrize(
    ("encoded", "named"),
    [("cp1252", "cp1252"), ("utf-8", "cp1252"), ("utf-8-sig", "utf-16"), ("utf-16", "utf-16"), ("utf-8-sig", "utf-8")],
)
def test_an_encoding_does_not_spoil_utf8(read, encoded, named):
    assert read("town,n\nKöln,1\n", encoded, encoding=named)["town"].tolist() == ["Köln"]


@pytest.mark.parametrize(("town", "encoding"), [("Bonn", "utf-16-le"), ("東京", "iso2022_jp")])
def test_an_encoding_that_could_pass_for_utf8_is_kept(read, town, encoding):
    assert read(f"town,n\n{town},1\n", encoding, encoding=encoding)["town"].tolist() == [town]


def test_a_pipe_is_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_text, args=[START], daemon=True).start()
    assert len(read_frame(tmp_path / "pipe", "train", TableOptions())) == 300
