"""One passing audit, made by the example workflow, and all that `verify` and later commands do with it."""

import os
import shlex
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

import raytab
from raytab.cli import main
from raytab.tables import read_tables
from tests.samples import patients

ROOT = Path(__file__).parents[2]
AUDIT = "audit --train train.csv --holdout holdout.csv --synthetic synthetic.csv"
VERDICT_FILES = {"result.json", "report.html", "report.md"}


def status(arguments):
    with pytest.raises(SystemExit) as stop:
        main(shlex.split(arguments))
    return stop.value.code


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The folder in which the workflow's shell steps have run, under a quicker policy."""
    folder = tmp_path_factory.mktemp("workflow")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name, value in {"DATA": ".", "RUNNER_TEMP": ".", "GITHUB_STEP_SUMMARY": "summary.md"}.items():
            patch.setenv(name, value)
        for seed, name in enumerate(["train", "holdout", "synthetic"]):
            patients(120, seed)[["age", "weight", "ward"]].to_csv(f"{name}.csv", index=False)
        quick = {"budget": {"max_auc": 0.8, "max_tpr": "0.6@0.1"}, "attacks": "dcr", "risks": [], "quality": False}
        Path("policy.yaml").write_text(yaml.safe_dump({"extends": str(ROOT / "examples/policy.yaml"), **quick}))
        for step in yaml.safe_load((ROOT / "examples/release.yml").read_text())["jobs"]["release"]["steps"]:
            command = step.get("run", "")
            if command.startswith("raytab "):
                assert status(os.path.expandvars(command.removeprefix("raytab "))) == 0
            else:
                subprocess.run(["bash", "-e", "-c", command], check=True)
    return folder


@pytest.fixture(autouse=True)
def result(released, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(released, tmp_path / "copy"))
    return raytab.Result.load("audit")


def with_releases(result, *sources):
    """The result, as if these had been its synthetic tables."""
    roles = {"synthetic" + f" {index + 1}" * bool(index): source for index, source in enumerate(sources)}
    inputs = read_tables({"train": "train.csv", "holdout": "holdout.csv", **roles}, digests=True).inputs
    job = result.job | {"inputs": result.job["inputs"] | dict.fromkeys(roles, result.job["inputs"]["synthetic"])}
    return result.model_copy(update={"inputs": inputs, "job": job})


def test_the_result_and_its_summary_name_the_files_and_the_date(result):
    sums = subprocess.check_output(["sha256sum", "train.csv", "holdout.csv", "synthetic.csv"], text=True).split()
    assert [table.files[0].sha256 for table in result.inputs] == sums[::2]
    assert timedelta(0) <= datetime.now(UTC) - result.created < timedelta(hours=1)
    for page in ("summary.md", "audit/report.html"):
        text = Path(page).read_text(encoding="utf-8")
        assert all(part in text for part in (*sums, result.date, "policy.yaml", "raytab: Pass"))


def test_any_changed_cell_is_refused():
    original = Path("release.csv").read_bytes()
    assert raytab.verify("audit", "release.csv")
    for position in [index for index, byte in enumerate(original) if byte == ord("7")][::12]:
        Path("release.csv").write_bytes(original[:position] + b"8" + original[position + 1 :])
        assert not raytab.verify("audit", "release.csv")
    assert status("verify audit release.csv") == status("verify audit synthetic.csv release.csv") == 1


@pytest.mark.parametrize(("verdict", "expected"), [("fail", 3), ("inconclusive", 4), (None, 1)])
def test_a_result_that_did_not_pass_is_refused(result, verdict, expected):
    result.model_copy(update={"verdict": verdict}).save("audit")
    assert status("verify audit synthetic.csv") == expected


@pytest.mark.parametrize(
    ("arguments", "expected", "says"),
    [
        ("audit train.csv", 1, "rows are real"),
        (f"{ROOT}/tests/format_1/run {ROOT}/tests/format_1/rows.csv", 1, "a run's result"),
        (f"{ROOT}/tests/format_1/study synthetic.csv", 1, "a study's result"),
        (f"audit synthetic.csv --policy {ROOT}/examples/policy.yaml", 1, "more lenient than the policy"),
        ("audit gone.csv", 2, "no such file"),
        ("gone synthetic.csv", 2, "does not hold a raytab result"),
    ],
)
def test_other_refusals(capsys, arguments, expected, says):
    assert status(f"verify {arguments}") == expected and says in "".join(capsys.readouterr())


def test_a_real_table_is_refused_even_if_it_passed_as_the_release(result):
    assert "rows are real" in raytab.verify(with_releases(result, "holdout.csv"), "holdout.csv").reason
    inputs = result.job["inputs"] | {"synthetic": result.job["inputs"]["holdout"]}  # the same values, saved otherwise
    respelt = result.model_copy(update={"job": result.job | {"inputs": inputs}})
    assert "rows are real" in raytab.verify(respelt, "synthetic.csv").reason


def test_a_result_without_digests_vouches_for_nothing(result):
    assert "kept no digests" in raytab.verify(result.model_copy(update={"inputs": ()}), "synthetic.csv").reason
    assert "in memory" in raytab.verify(with_releases(result, patients(20)), "synthetic.csv").reason
    with pytest.raises(raytab.InputError, match="give the path"):
        raytab.verify(result, patients(20))


def test_each_release_is_verified_whole(result):
    for seed in (1, 2):
        patients(20, seed).to_csv(f"part{seed}.csv", index=False)
    patients(20).to_parquet("folder", partition_cols=["smoker"])
    result = with_releases(result, "synthetic.csv", "part*.csv", "folder")
    for whole in ("synthetic.csv", "part*.csv", ["part2.csv", "part1.csv", "synthetic.csv"], "folder"):
        assert raytab.verify(result, whole)
    assert "only a part" in raytab.verify(result, "part1.csv").reason
    Path("folder/smoker=true").rename("folder/smoker=1")  # which changes a column, and no file
    assert not raytab.verify(result, "folder")


def test_a_workbook_with_other_sheets_is_refused(result):
    *real, release = result.inputs
    files = (release.files[0].model_copy(update={"unread_sheets": ("train",)}),)
    result = result.model_copy(update={"inputs": (*real, release.model_copy(update={"files": files}))})
    assert "sheets that were not audited: 'train'" in raytab.verify(result, "synthetic.csv").reason


def names(folder="audit"):
    return {path.name for path in Path(folder).iterdir()}


BAD = [
    f"{AUDIT} --out audit --train gone.csv",
    f"{AUDIT} --out=audit --max-auc high",
    f"{AUDIT} --max-auc --out audit",
    f"{AUDIT} --no-such-flag --out audit",
    f"{AUDIT} --out audit --policy gone.yaml",
    f"{AUDIT} --out audit --policy policy.yaml --max-auc 0.9",
    "audit --out audit",
    "run gone.yaml --out audit",
    "study gone.yaml --seed -1 --out audit",
    "submit gone.yaml --out audit",
]


@pytest.mark.parametrize("arguments", BAD)
def test_bad_input_leaves_no_verdict_and_deletes_nothing_else_unless_it_is_a_dry_run(arguments):
    Path("audit/notes.md").touch()
    before = names()
    assert status(f"{arguments} --dry-run") == 2 and names() == before >= VERDICT_FILES
    assert status(arguments) == 2 and names() == before - VERDICT_FILES


def test_help_and_a_good_dry_run_delete_nothing():
    assert status(f"{AUDIT} --out audit --help") == status(f"{AUDIT} --out audit --dry-run") == 0
    assert names() >= VERDICT_FILES


def test_bad_input_clears_the_default_folder_too():
    shutil.copytree("audit", "raytab-out/job")
    assert status("run --seed many job.yaml") == 2 and not names("raytab-out/job") & VERDICT_FILES


@pytest.mark.parametrize("job", ["audit", "run", "study", "submit"])
def test_bad_input_in_python_leaves_no_verdict(job):
    arguments = ["gone.yaml"] * (3 if job == "audit" else 1)
    with pytest.raises(raytab.InputError):
        getattr(raytab, job)(*arguments, out="audit", **({"address": ""} if job == "submit" else {}))
    assert not names() & VERDICT_FILES


def test_a_users_own_files_of_those_names_stay():
    for name in VERDICT_FILES:
        Path(name).write_text('{"format": 1, "mine": true}')
    assert status("audit --out .") == 2 and names(".") >= VERDICT_FILES


def test_compare_shares_a_folder_with_an_audit_and_leaves_no_stale_page(capsys):
    before = names()
    assert status(f"compare audit {ROOT}/tests/format_1/run --out audit") == 0
    assert names() - before == {"compare.html", "compare.md", "compare.json"}
    assert "not known to share their real tables" in capsys.readouterr().out
    assert status(f"compare audit {ROOT}/tests/format_1/study --out audit") == 2 and names() == before
    assert status("compare audit") == 2


def test_compare_keeps_a_users_own_markdown_of_that_name():
    Path("audit/compare.md").write_text("My notes")
    assert status("compare audit audit --out audit") == 0
    assert Path("audit/compare.md").read_text() == "My notes" and "compare.html" in names()


@pytest.mark.parametrize("flags", ["--no-such-flag --help", "--help --no-such-flag", "--max-auc --help"])
def test_help_beside_a_bad_flag_deletes_nothing(flags):
    assert status(f"{AUDIT} --out audit {flags}") in (0, 2) and names() >= VERDICT_FILES


@pytest.mark.parametrize("in_python", [False, True])
def test_an_audit_deletes_an_earlier_screening(in_python):
    shutil.copytree("audit", "screened/recipe")
    Path("screened/screening.json").write_text('{"format": 1, "file": {"near_copies": {}}}')
    if in_python:
        with pytest.raises(raytab.InputError):
            raytab.audit("gone.csv", "gone.csv", "gone.csv", out="screened")
    else:
        assert status("audit --out screened") == 2
    assert names("screened") == {"recipe"} and not names("screened/recipe") & VERDICT_FILES
