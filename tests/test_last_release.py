"""Programs written against release 0412354 still run. `test_formats.py` opens what it stored.

`release_0412354/` has its public surface, the commands in its docs, and those of its job files that have since changed.
"""

import shlex
from pathlib import Path

import numpy as np
import pytest
import typer

import raytab
from raytab.cli import app
from raytab.cli.options import overrides
from raytab.support.settings import merge
from raytab.workflows.settings import AuditJob, RunJob, SynthesisJob, read_job
from raytab.workflows.study.design import Design
from raytab.workflows.submit.job_paths import job_inputs
from tests.samples import patients
from tests.surface import surface

ROOT = Path(__file__).parents[1]
RELEASE = ROOT / "tests/release_0412354"


def test_every_flag_name_parameter_setting_and_field_is_still_there():
    released = set((RELEASE / "surface.txt").read_text().splitlines())
    now = surface([AuditJob, RunJob, Design])
    assert len(released) > 600 and not released - now
    # A new flag or parameter of something that was released must be optional.
    added = [line for line in now - released if "required)" in line]
    assert not [line for line in added if line.partition(":")[0] in released]


@pytest.mark.parametrize("line", (RELEASE / "commands.txt").read_text().splitlines())
def test_each_command_in_its_docs_gives_a_valid_job(line, monkeypatch):
    monkeypatch.chdir(ROOT)
    command, rest = typer.main.get_command(app), shlex.split(line)
    while hasattr(command, "commands"):
        command = command.commands[rest.pop(0)]
    given = command.make_context(command.name, rest).params
    if "job_file" in given:
        assert job_inputs(read_job(given["job_file"], overrides(given)))[1]
    elif command.name in ("audit", "synthesize"):
        assert {"audit": AuditJob, "synthesize": SynthesisJob}[command.name].parse(merge({}, overrides(given)))
    else:
        assert any(given.values())


@pytest.mark.parametrize(
    ("name", "generators"),
    [("berka.yaml", {"tabddpm"}), ("in-context/prompts.yaml", {"llm"}), ("in-context/ctr23.yaml", {"llm", "smote"})],
)
def test_its_job_files_are_valid(name, generators):
    settings = {"data.path": "rows.csv"} if name == "berka.yaml" else {"study.folder": "tables"}
    if name == "in-context/ctr23.yaml":
        settings["study.seeds"] = [0]
    assert generators <= {recipe.name for recipe in job_inputs(read_job(RELEASE / "jobs" / name, settings))[1]}


class SharedValues(raytab.Attack):
    """The plug-in of its docs."""

    needs = ("synthetic",)

    def score(self, evidence):
        pairs = zip(evidence.candidates.values.T, evidence.synthetic.values.T, strict=True)
        return sum(np.isin(own, released) for own, released in pairs)


def test_its_python_examples_run_with_its_plug_in(tmp_path):
    attacks = {"attacks": ["dcr", "tests.test_last_release:SharedValues"], "quality": False}
    train, holdout = (patients(120, seed).assign(patient=np.arange(120) // 2 + 100 * seed) for seed in range(2))
    settings = attacks | {"data.group": "patient", "remedies": False}
    result = raytab.audit(train, holdout, train.drop(columns="patient"), max_auc=0.6, settings=settings)
    assert result.verdict == "fail" and result.reasons and result.worst_case.auc_ci[0] > 0.6
    assert len(result.scores.query("member").nlargest(10, "risk")) == 10

    smaller = {"data.preset": None, "generator": "copy", "targets": {"count": 1, "rows": 40, "challenge": 80}}
    settings = attacks | smaller | {"shadows.count": 6}
    run = raytab.run(ROOT / "jobs/berka-small.yaml", data=patients(400), settings=settings, store=tmp_path)
    assert run.attacks["tests.test_last_release:SharedValues"].auc > 0.99
