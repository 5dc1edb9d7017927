"""Every shipped job file passes a dry run, and the small Diabetes model samples soundly."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from raytab import api
from raytab.cli.commands import app
from raytab.support.settings import read_yaml
from raytab.workflows.run import population
from raytab.workflows.study import grid
from tests.samples import patients

JOBS = Path(__file__).parents[1] / "jobs"
MODELS = {
    "berka-linked.yaml": 16,
    "berka.yaml": 74,
    "berka-small.yaml": 21,
    "diabetes.yaml": 27,
    "in-context/ctr23.yaml": 35 * 3 * 3 * 7,
}


def linked_berka(data, folder):
    """Return a folder of the eight tables, with the first of the transactions."""
    for file in (*(data / "linked/berka").iterdir(), data / "tables/trans.asc"):
        (folder / file.name).symlink_to(file)
    return folder


def inputs(name, job, request, folder):
    if name == "berka-linked.yaml":
        return [f"data.path={linked_berka(request.getfixturevalue('data'), folder)}", "targets.rows=100"]
    preset = job.get("data", {}).get("preset")
    if preset:
        path = {"berka": "midst/train/*/train_with_id.csv", "diabetes": "tables/diabetic_data.csv.gz"}[preset]
        return [f"data.path={request.getfixturevalue('data') / path}"]
    if name == "small/ctr23.yaml":
        return [f"study.folder={request.getfixturevalue('data') / 'tables/ctr23'}"]
    for seed, dataset in enumerate(job.get("study", {}).get("datasets", ["rows"])):
        patients(200, seed).to_parquet(folder / f"{dataset}.parquet")
    if not name.startswith("in-context"):
        return [f"data.path={folder}/rows.parquet"]
    if name == "in-context/prompts.yaml":
        return [f"study.folder={folder}", "generator.allow_remote=true"]
    weights = request.getfixturevalue("tabpfn_weights")
    return [
        f"study.folder={folder}",
        *(f"study.variants.{variant}.generator.allow_remote=true" for variant in ("gpt-4o-mini", "llama")),
        *(f"study.variants.tabpfn.generator.{key}={value}" for key, value in weights.items()),
    ]


@pytest.fixture(scope="module", autouse=True)
def read_each_table_once():
    cache, read = {}, population.read_population

    def cached(settings, data=None):
        key = settings.model_dump_json()
        return cache.get(key) or cache.setdefault(key, read(settings, data))

    with pytest.MonkeyPatch.context() as patch:
        for module in (api, population, grid):
            patch.setattr(module, "read_population", cached)
        yield


def job_files():
    """The papers' full studies and those of Berka plan many large cells, which takes up to a minute each."""
    for name in sorted(str(path.relative_to(JOBS)) for path in JOBS.rglob("*.yaml")):
        large = "berka" in name or not name.startswith("small/")
        yield pytest.param(name, marks=[pytest.mark.slow] if large and "study" in read_yaml(JOBS / name) else [])


@pytest.mark.parametrize("name", list(job_files()))
def test_dry_run(name, request, tmp_path, monkeypatch):
    for variable in ("OPENAI_API_KEY", "GROQ_API_KEY"):
        monkeypatch.setenv(variable, "unused")
    job = read_yaml(JOBS / name)
    arguments = ["study" if "study" in job else "run", str(JOBS / name), "--dry-run", "--out", str(tmp_path / "out")]
    for assignment in inputs(name, job, request, tmp_path):
        arguments += ["--set", assignment]
    output = CliRunner().invoke(app, arguments, catch_exceptions=False).output
    assert f"{MODELS.get(name, '')} models to train, 0 already stored. Estimated time" in output
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_the_small_diabetes_model_clips_at_most_one_row_in_a_hundred(data, without_ray):
    changes = {"data.path": str(data / "tables/diabetic_data.csv.gz"), "targets.count": 1, "shadows": 0}
    result = api.run(JOBS / "diabetes-small.yaml", settings=changes | {"attacks": ["dcr"], "risks": []})
    assert not [warning for warning in result.warnings if "clipped" in warning]
    assert result.quality.shape > 0.85
