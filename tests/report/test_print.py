"""The pages, printed by a real browser."""

import shutil
import subprocess

import pytest

from raytab.report import write_report, write_study_report
from raytab.support.folders import Folder
from tests.report.results import crowded, study_with

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not all(map(shutil.which, ["chromium", "pdftotext"])), reason="needs Chromium and Poppler"),
]


def printed_pages(folder):
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    browser = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={folder}/profile", *offline]
    printing = ["--no-pdf-header-footer", f"--print-to-pdf={folder}/report.pdf"]
    subprocess.run([*browser, *printing, (folder / "report.html").as_uri()], check=True)
    assert "(A4)" in subprocess.check_output(["pdfinfo", folder / "report.pdf"], text=True)
    return subprocess.check_output(["pdftotext", folder / "report.pdf", "-"], text=True).split("\f")


@pytest.mark.parametrize("name", ["W" * 200, "length of stay in days " * 9], ids=["wide letters", "words"])
def test_the_officers_page_is_one_sheet_and_the_last_columns_are_printed(tmp_path, name):
    result = crowded(name)
    write_report(result, Folder.at(tmp_path))
    first, second, *rest = printed_pages(tmp_path)
    assert "Signature" in first and result.inputs[0].files[0].sha256 in first
    assert second.startswith("The evidence")
    assert "TPR at 10%" in " ".join(" ".join(rest).split())


def test_a_studys_widest_table_is_whole(tmp_path):
    write_study_report(study_with("W" * 200), Folder.at(tmp_path))
    assert "trends" in " ".join(printed_pages(tmp_path))
