"""What format 1 stored must open whole in every later release. Never write `format_1/` again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from typer.testing import CliRunner

import raytab
from raytab.cli.commands import app
from raytab.engine.store import Store, entries
from raytab.generators import load_model
from raytab.generators.saving import pack

FORMAT_1 = Path(__file__).with_name("format_1")


@pytest.fixture(autouse=True)
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "copy"))


def command(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).output


def holds(whole, part):
    """A later release may add keys."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    return whole == part


@pytest.mark.parametrize("name", ["tabddpm", "tabdiff", "ctgan", "tvae", "smote"])
def test_a_model_keeps_its_weights_and_samples(name):
    model = load_model(f"models/{name}")
    np.testing.assert_equal(pack(model).arrays, safetensors.numpy.load_file(f"models/{name}/weights.safetensors"))
    assert len(model.sample(5, seed=0)) == 5


def test_a_job_finds_its_model_in_the_store():
    assert "0 models to train, 1 already stored" in command("run", "job.yaml", "--store", "store", "--dry-run")
    readable = [entry.shelf for entry in entries(Store.at("store")) if entry.content is not None]
    assert readable == ["models", "samples", "samples", "cells", "cells"]


@pytest.mark.parametrize(("folder", "kind"), [("run", raytab.Result), ("study", raytab.StudyResult)])
def test_a_result_opens_and_is_reported(folder, kind):
    stored = json.loads(Path(folder, "result.json").read_bytes())
    assert holds(kind.load(folder).model_dump(mode="json"), stored)
    command("report", folder)
    assert "AUC" in Path(folder, "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("file", "load"),
    [
        ("run/result.json", raytab.Result.load),
        ("study/result.json", raytab.StudyResult.load),
        ("models/tvae/model.json", load_model),
    ],
)
def test_a_newer_format_is_refused(file, load):
    Path(file).write_text(json.dumps(json.loads(Path(file).read_bytes()) | {"format": 1000}))
    with pytest.raises(raytab.InputError, match="Upgrade raytab"):
        load(Path(file).parent)
