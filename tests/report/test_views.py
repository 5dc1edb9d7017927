import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import raytab
from raytab.cli.commands import app
from raytab.report.views import export
from tests.report.results import HOSTILE, LABEL, crowded, failed, study_with
from tests.samples import patients


def test_a_result_is_one_line_of_text_and_a_short_view_that_keeps_users_text_as_text():
    assert repr(failed()) == str(failed()) and repr(failed()).startswith("<raytab.Result: Fail: ")
    for result in (failed(), crowded(HOSTILE), study_with(HOSTILE)):
        view = result._repr_html_()
        assert len(repr(result)) < 300 and "\n" not in repr(result)
        assert "&lt;img" in view and "<img" not in view and LABEL not in view


def test_the_tables_agree_with_the_result_and_the_curves_with_the_aucs():
    result = failed()
    tables = result.tables()
    for row in tables["attacks"].itertuples():
        attack = result.attacks[row.attack]
        points = tables["roc"][tables["roc"]["attack"] == row.attack]
        assert (row.auc, row.auc_low, row.auc_high) == (attack.auc, *attack.auc_ci)
        assert np.trapezoid(points["tpr"], points["fpr"]) == pytest.approx(attack.auc)
        assert points.set_index("fpr")["tpr"][0.1] == attack.tpr_at_fpr["0.1"]
    assert tables["risks"].values.tolist()[0][:2] == ["singling_out", result.risks["singling_out"].risk]


def test_levels_are_numbers_where_they_all_are_and_the_base_level_has_its_value():
    factors = {"targets.synthetic_ratio": [0.5, 10], "generator": ["copy", "independent"]}
    job = {"generator": "copy", "targets": {"count": 1, "rows": 60}, "shadows": 0, "quality": False}
    job["study"] = {"design": "one_at_a_time", "factors": factors, "seeds": [0, 1]}
    tables = raytab.study(job, patients(300), attacks=["dcr"], risks=[]).tables()
    by_ratio = tables["by_targets.synthetic_ratio"].query("attack == 'dcr'")
    cells = tables["cells"].query("attack == 'dcr' and generator == 'copy'")
    assert by_ratio["targets.synthetic_ratio"].tolist() == [1, 0.5, 10] and set(by_ratio["cells"]) == {2}
    means = cells.groupby("targets.synthetic_ratio")["auc"].mean()
    assert by_ratio["auc"].tolist() == pytest.approx(means[[1, 0.5, 10]].tolist()) and means[0.5] < means[1]
    assert set(tables["by_generator"]["generator"]) == {"copy", "independent"}


@pytest.mark.parametrize(("kind", "suffix", "start"), [("run", "pdf", b"%PDF"), ("study", "svg", b"<?xml")])
def test_the_command_exports_a_result_of_the_last_release(tmp_path, kind, suffix, start):
    shutil.copytree(Path(__file__).parents[1] / "format_1" / kind, tmp_path / "out")
    arguments = ["report", str(tmp_path / "out"), "--export", str(tmp_path / "paper"), "--format", suffix]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    images = list(tmp_path.glob(f"paper/*.{suffix}"))
    assert images and all(image.read_bytes().startswith(start) for image in images)
    table = pd.read_csv(tmp_path / "paper" / {"run": "attacks.csv", "study": "cells.csv"}[kind])
    assert table["auc"].between(0, 1).all()


def test_a_factors_name_stays_in_the_folder_and_is_no_formula(tmp_path):
    paths = export(study_with("=1/../../$x_$"), tmp_path / "paper", "svg")
    assert {path.parent for path in paths} == {tmp_path / "paper"} and len(paths) == len(list(tmp_path.glob("*/*")))
    [by_level] = tmp_path.glob("paper/by_*.csv")
    assert [line[:2] for line in by_level.read_text().splitlines()[:2]] == ["'=", "'="]
