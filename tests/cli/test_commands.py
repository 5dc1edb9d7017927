"""The command as users run it, in its own process."""

import contextlib
import functools
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
import yaml

from raytab.cli import main
from tests.heads import free_port
from tests.samples import OVERFITTED, patients

COMMAND = [sys.executable, "-m", "raytab"]


@pytest.fixture
def raytab(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, among some tables, and returns its status and output."""
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(["train", "holdout", "fresh"], start=1):
        patients(300, seed).to_csv(f"{name}.csv", index=False)

    def run(arguments):
        monkeypatch.setattr(sys, "argv", ["raytab", *arguments.split()])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize(
    ("arguments", "status", "says"),
    [
        ("--synthetic fresh.csv", 0, "does not prove"),
        ("--synthetic train.csv --type age=category --ignore dose", 0, "Read as category: age, ward"),
        ("--synthetic fresh.csv --max-auc 0.7", 0, "Pass"),
        ("--synthetic fresh.csv --attack tests.workflows.audit.test_audit:Crashes", 1, "too big"),
        ("--synthetic gone.csv", 2, "gone.csv (synthetic): no such file"),
        ("--synthetic fresh.csv --max-tpr 5", 2, "TPR@FPR"),
        ("--synthetic train.csv --max-tpr 0.3@0.1 --no-remedies", 3, "Fail"),
        ("--synthetic fresh.csv --max-auc 0.51", 4, "Inconclusive"),
    ],
)
def test_audit_exit_statuses(raytab, arguments, status, says):
    code, output = raytab(
        f"audit --train train.csv --holdout holdout.csv --out out --attack dcr --set quality=false {arguments}"
    )
    assert code == status and says in output and "Traceback" not in output
    if status != 2:
        Path("out/report.html").unlink()
        assert raytab("report out")[0] == 0 and Path("out/report.html").exists()


def test_synthesize(raytab):
    Path("recipe.yaml").write_text(yaml.safe_dump(OVERFITTED))
    command = "synthesize train.csv --generator recipe.yaml --set generator.steps=50 --rows 25 --store store --out"
    assert "1 models to train" in raytab(f"{command} s.csv --dry-run")[1] and not Path("s.csv").exists()
    assert raytab(f"{command} s.csv --save-model model")[0] == 0
    assert "0 models to train, 1 already stored" in raytab(f"{command} s.csv --dry-run")[1]
    assert pd.read_csv("s.csv").shape == (25, 6)
    assert json.loads(Path("model/model.json").read_text())["recipe"]["steps"] == 50
    assert raytab(f"{command} train.csv")[0] == raytab(f"{command} s.docx")[0] == 2


def test_help_imports_nothing_heavy():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    assert "audit" in imports.stdout
    assert not {"torch", "ray", "pandas", "numpy"} & {
        line.split("|")[-1].strip() for line in imports.stderr.splitlines()
    }


@pytest.fixture
def job(tmp_path):
    patients(400).to_csv(tmp_path / "patients.csv", index=False)
    content = {
        "data": {"path": str(tmp_path / "patients.csv")},
        "generator": OVERFITTED | {"steps": 1200},
        "targets": {"count": 1, "rows": 40},
        "shadows": 0,
        "attacks": ["dcr"],
        "resources": {"checkpoint_seconds": 0},
        "risks": [],
        "quality": False,
    }
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(content))
    return lambda out: [*COMMAND, "run", str(tmp_path / "job.yaml"), "--out", str(out)]


def interrupt(command, out, how):
    """Signal a run in mid-training. Returns its status, and Ray's folder."""
    # A shell starts background jobs, such as a CI run, with SIGINT ignored.
    hear_ctrl_c = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    driver = psutil.Popen(command, process_group=0, preexec_fn=hear_ctrl_c, stderr=subprocess.PIPE, text=True)
    try:
        while not [path for path in out.glob("store/checkpoints/*") if not path.suffix]:
            assert driver.poll() is None, driver.stderr.read()
            time.sleep(0.02)
        family = driver.children(recursive=True)
        addresses, folders = set(), set()
        for process in (driver, *family):
            with contextlib.suppress(psutil.NoSuchProcess):
                addresses |= {end.ip for link in process.net_connections() for end in (link.laddr, link.raddr) if end}
                folders |= {part.split("=")[1] for part in process.cmdline() if part.startswith("--temp_dir=")}
        [scratch] = {Path(folder).parent for folder in folders}
        assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
        assert scratch.stat().st_mode & 0o077 == 0
        os.killpg(driver.pid, how) if how == signal.SIGINT else driver.send_signal(how)
        assert "Traceback" not in driver.communicate(timeout=120)[1]
    finally:
        if driver.poll() is None:
            driver.kill()
    assert not [process for process in psutil.wait_procs(family, timeout=10)[1] if process.status() != "zombie"]
    return driver.returncode, scratch


@pytest.mark.slow
def test_ctrl_c_leaves_nothing_behind(job, tmp_path):
    status, scratch = interrupt(job(tmp_path / "stopped"), tmp_path / "stopped", signal.SIGINT)
    assert status == 130 and not scratch.exists()


@pytest.mark.slow
def test_a_killed_run_leaves_nothing_behind_and_resumes_to_the_same_scores(job, tmp_path):
    _, scratch = interrupt(job(tmp_path / "killed"), tmp_path / "killed", signal.SIGKILL)
    assert not scratch.exists() and not (tmp_path / "killed/result.json").exists()
    for out in ("killed", "undisturbed"):
        finished = subprocess.run(job(tmp_path / out), capture_output=True, text=True)
        assert finished.returncode == 0, finished.stderr
        assert all(line.endswith("%") for line in finished.stderr.splitlines()), "Ray's logs got through"
    resumed, undisturbed = (pd.read_parquet(tmp_path / out / "scores.parquet") for out in ("killed", "undisturbed"))
    pd.testing.assert_frame_equal(resumed, undisturbed, check_exact=True)


@pytest.mark.slow
def test_an_address_where_nothing_listens_is_reported_at_once(job, tmp_path):
    command = [*job(tmp_path / "out"), "--address", f"127.0.0.1:{free_port()}"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert ended.returncode == 1 and "cannot join the Ray cluster" in ended.stderr
