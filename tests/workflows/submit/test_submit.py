"""Jobs sent to a real head on this machine."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import psutil
import pytest
import yaml

import raytab
from raytab.cli import main
from raytab.engine.jobs import staging
from tests.heads import cluster, free_port, wait_for
from tests.samples import patients

PACKAGE = Path(raytab.__file__).parent
TINY = {
    "data": {"path": "rows.parquet"},
    "generator": "independent",
    "targets": {"count": 1, "rows": 100},
    "shadows": 0,
    "attacks": ["dcr"],
    "risks": [],
    "quality": False,
}
RESULT_FILES = {"result.json", "report.html", "report.md", "scores.parquet", "job.json"}
# The same path is another folder to each process, as a laptop's home is to a cluster.
ONLY_HERE = "/proc/self/cwd"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


@pytest.fixture(scope="module")
def running_head():
    inactive = {"PATH": os.defpath}  # as after `.venv/bin/ray start`
    with cluster(cpus=2, dashboard=True, environment=inactive) as started:
        yield started


@pytest.fixture
def head(running_head, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", running_head.token)
    monkeypatch.setenv("RAY_ADDRESS", f"http://127.0.0.1:{free_port()}")  # which must not override the address given
    return running_head


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patients(400).to_parquet("rows.parquet")
    Path(".env").write_text("KEY=secret")
    Path("base.yaml").write_text(yaml.safe_dump(TINY))
    Path("tiny.yaml").write_text("extends: base.yaml")


@pytest.fixture
def command(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main(list(arguments))
        return end.value.code, *capsys.readouterr()

    return run


def files_in(folder):
    return {str(p.relative_to(folder)) for p in Path(folder).rglob("*") if p.is_file() and p.suffix != ".pyc"}


def jobs_on(head):
    from raytab.engine.jobs.client import jobs_client

    with jobs_client(head.url) as client:
        return client.list_jobs()


@pytest.mark.slow
def test_statuses_and_results_come_back_each_from_its_own_job(head, command):
    out = "it's $(touch injected) ${HOME}; `x`"
    at = ["--address", head.url]
    code, line, log = command(
        "submit", "tiny.yaml", *at, "--wait", "--out", out, "--max-auc=0.6", "--set=generator=copy"
    )
    leaky = json.loads(line)
    assert (code, leaky["exit_status"], leaky["state"], leaky["out"]) == (3, 3, "ended", str(Path(out).absolute())), log
    assert log.count("Report:") == 1
    assert raytab.Result.load(out).verdict == "fail"

    # What reached the head, though the job came from a folder with data and secrets in it.
    (arrived,) = head.scratch.glob("ray/session_latest/runtime_resources/working_dir_files/*/submission.json")
    beside = {"job.yaml", "submission.json", f"raytab-{version('raytab')}.dist-info/METADATA"}
    assert files_in(arrived.parent) == {f"raytab/{name}" for name in files_in(PACKAGE)} | beside
    assert head.token not in repr(jobs_on(head))

    safe = raytab.submit("tiny.yaml", address=head.url, settings={"budget.max_auc": 0.9}, out=out)
    assert safe.status().exit_status is None
    with pytest.raises(raytab.RunError, match="no result"):
        safe.fetch("early")
    assert safe.wait() == 0, safe.logs()
    assert raytab.Result.load(out).verdict == raytab.Result.load(safe.fetch("safe")).verdict == "pass"

    # Only the rows can show that this column is missing, so it is the cluster that refuses the job.
    code, line, log = command("submit", "tiny.yaml", *at, "--wait", "--out", out, "--set", "data.group=nobody")
    assert (code, json.loads(line)["exit_status"]) == (2, 2), log
    assert "nobody" in log
    assert not Path(out, "result.json").exists()
    assert command("job", "fetch", json.loads(line)["id"], *at, "--out", "refused")[0] == 1

    assert command("job", "fetch", leaky["id"], *at, "--out", "leaky")[0] == 0
    assert files_in("leaky") == RESULT_FILES
    assert raytab.Result.load("leaky").verdict == "fail"
    assert command("job", "status", leaky["id"], *at, "--wait")[0] == 3
    assert "Report:" in command("job", "logs", leaky["id"], *at)[1]


@linux_only
def test_data_that_the_cluster_cannot_see_is_refused_before_submission(head):
    before = len(jobs_on(head))
    with pytest.raises(raytab.InputError, match=r"cluster cannot read .*rows\.parquet.*s3://"):
        raytab.submit(TINY, address=head.url, settings={"data.path": f"{ONLY_HERE}/rows.parquet"})
    assert len(jobs_on(head)) == before


def test_token_address_and_id_mistakes_are_named(head, command, monkeypatch, tmp_path):
    def error_of(*arguments, address=head.url):
        code, line, error = command(*arguments, "--address", address)
        assert not line
        return f"{code} {error}"

    assert error_of("job", "status", "raytab-0").startswith("1 Error: the cluster has no job raytab-0")
    assert error_of("submit", "tiny.yaml", address=f"http://127.0.0.1:{free_port()}").startswith(
        "1 Error: cannot reach"
    )
    assert error_of("submit", "tiny.yaml", address=head.address).startswith("2 Error: the address must be the URL")
    monkeypatch.setenv("RAY_AUTH_TOKEN", "wrong")
    assert error_of("submit", "tiny.yaml").startswith(f"2 Error: the cluster at {head.url} refused the token")
    monkeypatch.delenv("RAY_AUTH_TOKEN")
    monkeypatch.setenv("HOME", str(tmp_path))
    assert error_of("submit", "tiny.yaml").startswith(f"2 Error: the cluster at {head.url} needs a token")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"targets.rowz": 1}, "Did you mean 'rows'"),
        ({"attacks": ["dcrr"]}, "unknown attack"),
        ({"data.path": None}, "data.path is not set"),
        ({"data.path": "s3://key:secret@bucket/rows.csv"}, "credentials"),
        ({"study.factors": {"targets.rows": [100, 1]}}, "greater than or equal to 8"),
        ({"study.variants.other.data.path": "other.csv"}, "other.csv is not sent"),
        (
            {"generator": {"name": "command", "command": ["sh", "base.yaml", "{train}", "{out}"]}},
            "base.yaml is not sent",
        ),
    ],
)
def test_a_bad_job_is_refused_without_asking_the_cluster(settings, message):
    with pytest.raises(raytab.InputError, match=message):
        raytab.submit(TINY, address=f"http://127.0.0.1:{free_port()}", settings=settings)


def test_strays_inside_the_package_are_not_staged(monkeypatch):
    copy = Path(shutil.copytree(PACKAGE, "raytab"))
    for stray in (".env", "rows.csv", "cli/secrets.yaml", ".scratch.py"):
        (copy / stray).write_text("secret")
    monkeypatch.setattr(staging, "_PACKAGE", copy.absolute())
    with staging.staged({}) as folder:
        assert files_in(folder / "raytab") == files_in(PACKAGE)


@pytest.mark.slow
@linux_only
def test_another_file_at_the_same_path_and_an_unshared_folder_are_refused(head):
    shutil.copy("rows.parquet", "job.yaml")  # the head has a file of this name in its own working directory
    with pytest.raises(raytab.InputError, match="not the same here and on the cluster"):
        raytab.submit(TINY, address=head.url, settings={"data.path": f"{ONLY_HERE}/job.yaml"})
    Path("mine").symlink_to(f"{ONLY_HERE}/.")
    with pytest.raises(raytab.InputError, match=r"does not share .* Give --out"):
        raytab.submit(TINY, address=head.url, out="mine/results")


@pytest.mark.slow
def test_a_stopped_or_killed_job_is_never_a_success(head, command):
    def driver():
        for process in head.started[0].children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if process.cmdline()[1:] == ["-m", "raytab.cli.driver"]:
                    return process
        return None

    endless = {"generator": {"name": "tabddpm", "steps": 10**7}}
    stopped = raytab.submit(TINY, address=head.url, settings=endless)
    with pytest.raises(TimeoutError):
        stopped.wait(timeout=1)
    assert json.loads(command("job", "stop", stopped.id, "--address", head.url)[1])["state"] == "stopped"
    killed = raytab.submit(TINY, address=head.url, settings=endless)
    wait_for(driver, "the driver").kill()
    assert (stopped.wait(), killed.wait(), killed.status().state) == (1, 1, "lost")
    with pytest.raises(raytab.RunError, match="no result"):
        killed.fetch("killed")


@pytest.mark.slow
def test_a_job_waits_for_a_node_and_resumes_on_two_after_a_stop(monkeypatch):
    settings = {"generator": {"name": "tabddpm", "steps": 1000, "layers": [64, 64]}}
    settings["targets"] = {"count": 2, "rows": 50}
    with cluster(cpus=0, dashboard=True) as nodes:
        monkeypatch.setenv("RAY_AUTH_TOKEN", nodes.token)
        first = raytab.submit(TINY, address=nodes.url, settings=settings, out="out")
        wait_for(lambda: "Waiting up to" in first.logs(), "the job to ask for a node")
        nodes.add_node()
        (model,) = wait_for(lambda: list(Path("out/store/models").glob("[0-9a-f]" * 32)), "a model")
        written = model.stat().st_mtime_ns
        first.stop()
        nodes.add_node()
        second = raytab.submit(TINY, address=nodes.url, settings=settings, out="out")
        assert second.wait() == 0, second.logs()
    assert model.stat().st_mtime_ns == written and len(list(model.parent.iterdir())) == 2


@pytest.mark.slow
def test_a_study_runs_the_submitted_code_under_its_own_version(head):
    shutil.copytree(PACKAGE, "raytab")
    Path("raytab-9.9.dist-info").mkdir()
    Path("raytab-9.9.dist-info/METADATA").write_text("Name: raytab\nVersion: 9.9\n")
    Path("tables").mkdir()
    shutil.move("rows.parquet", "tables")
    study = ["--set=study.folder=tables", "--set=study.factors.generator=[independent, copy]", "--seed=5"]
    submitted = subprocess.run(
        [sys.executable, "-m", "raytab", "submit", "tiny.yaml", "--address", head.url, "--wait", *study],
        capture_output=True,
        text=True,
    )
    assert submitted.returncode == 0, submitted.stderr
    result = raytab.StudyResult.load(raytab.Submission(head.url, json.loads(submitted.stdout)["id"]).fetch("study"))
    assert (result.version, result.factors) == ("9.9", {"generator": ("independent", "copy")})
    assert set(result.table["seed"]) == {5}


@pytest.mark.slow
@linux_only
def test_the_doctor_reaches_a_cluster_through_its_dashboard(head, command):
    before = len(jobs_on(head))
    inputs = ["--input", f"{ONLY_HERE}/rows.parquet"]
    code, output, _ = command("doctor", "tiny.yaml", "--address", head.url, "--store", "store", *inputs)
    assert code == 1 and "Problems: 1. Warnings: 0." in output and f"{ONLY_HERE}/rows.parquet cannot be read" in output
    assert len(jobs_on(head)) == before
