"""The tutorial's own commands, on fewer stays and with the example synthesiser in place of py-synthpop."""

import gzip
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import raytab
from tests.test_docs import ROOT, blocks, commands, status_of

QUICK = {"attacks": ["subsets", "linkage"], "risks": [], "quality": False}


@pytest.mark.parametrize(
    ("stays", "settings"),
    [(1400, QUICK | {"budget": {"max_auc": 0.65}}), pytest.param(8000, {}, marks=pytest.mark.slow)],
)
def test_the_tutorial_leads_from_the_raw_file_to_a_verified_one(data, tmp_path, monkeypatch, capsys, stays, settings):
    monkeypatch.chdir(tmp_path)
    with gzip.open(data / "tables/diabetic_data.csv.gz") as raw, Path("diabetic_data.csv").open("wb") as unpacked:
        shutil.copyfileobj(raw, unpacked)
    subprocess.run(blocks("tutorial", "sh")[0].replace("8001", str(stays + 1)), shell=True, check=True)
    policy, recipe = map(yaml.safe_load, blocks("tutorial", "yaml"))
    assert (ROOT / recipe["command"][1]).exists()
    recipe["command"][:2] = [sys.executable, str(ROOT / "examples/trees.py")]
    Path("policy.yaml").write_text(yaml.safe_dump(policy | settings))
    Path("trees.yaml").write_text(yaml.safe_dump(recipe))
    split, synthesize, audit, amend, audit_again, verify, compare = commands("tutorial")

    assert [status_of(arguments) for arguments in (split, synthesize, audit)] == [0, 0, 3]
    shown = capsys.readouterr().out
    assert "This one is large enough" in shown and "of accusations are right" in shown
    before = raytab.Result.load("before")
    assert before.unit == "person" and "diag_1" in before.leaking_columns
    assert before.advice.remedies[0].verdict == "pass"

    printed = shlex.split(re.search(r"raytab (amend .*)", shown)[1])
    advised = [{"FILE": amend[1], "NEW_FILE": amend[-1]}.get(argument, argument) for argument in printed]
    assert [status_of(arguments) for arguments in (advised, audit_again, verify, compare)] == [0, 0, 0, 0]
    assert [status_of(["verify", folder, "synthetic.csv"]) for folder in ("before", "after")] == [3, 1]
