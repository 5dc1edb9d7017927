"""The docs' examples run, and their tables name what exists."""

import re
import shlex
import sys
from pathlib import Path

import pytest
import typer
import yaml

import raytab
import raytab.generators
from raytab.attacks.registry import BUILT_IN
from raytab.cli import app, main
from raytab.support.settings import merge
from raytab.workflows.settings import read_job
from raytab.workflows.study.design import Study
from tests.risks.cases import FRESH, TRAIN, risks_of
from tests.samples import patients

ROOT = Path(__file__).parents[1]
PAGES = {page.stem: page.read_text(encoding="utf-8") for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def blocks(page, language):
    return re.findall(rf"```(?:{language})\n(.*?)```", PAGES[page], re.DOTALL)


def commands(page):
    """The arguments of each `raytab` command."""
    text = "\n".join(blocks(page, "sh|console")).replace("\\\n", " ")
    return [
        shlex.split(line, comments=True) for line in re.findall(r"^(?:\$ |\w+=\S+ )?raytab (.*)", text, re.MULTILINE)
    ]


def status_of(arguments):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    return stop.value.code


@pytest.fixture
def tables(tmp_path, monkeypatch):
    """In a folder like a clone's. The "synthetic" rows are fresh, so they leak nothing."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    Path("examples").symlink_to(ROOT / "examples")
    frames = {name: patients(800, seed) for seed, name in enumerate(["train", "holdout", "synthetic"])}
    for name, frame in frames.items():
        frame.to_csv(f"{name}.csv", index=False)
    return frames


@pytest.mark.parametrize("arguments", [each for page in PAGES for each in commands(page)], ids=" ".join)
def test_every_command_parses_and_names_a_job_that_exists(arguments):
    command, rest = typer.main.get_command(app), list(arguments)
    while hasattr(command, "commands"):
        command = command.commands[rest.pop(0)]
    given = command.make_context(command.name, rest).params
    assert any(given.values()) or not rest
    assert "job_file" not in given or (ROOT / given["job_file"]).exists()


def test_the_readmes_audit_passes_fresh_rows_as_a_command_and_in_python(tables):
    [audit] = [arguments for arguments in commands("README") if arguments[0] == "audit"]
    assert status_of(audit) == 0
    exec(blocks("README", "python")[0], tables)
    assert tables["result"].worst_case == raytab.Result.load("audit").worst_case


def test_the_generators_commands_write_tables_and_the_store_commands_read_their_store(tables, capsys):
    tables["train"][:100].to_csv("train.csv", index=False)
    Path("program.yaml").write_text(blocks("generators", "yaml")[0])
    program = ["synthesize", "train.csv", "--generator", "program.yaml", "--out", "synthetic.csv"]
    examples = [*(arguments for arguments in commands("generators") if arguments[0] == "synthesize"), program]
    for arguments in examples:
        Path("synthetic.csv").unlink()
        assert status_of([*arguments, "--store", "raytab-out/demo/store"]) == 0
        assert len(Path("synthetic.csv").read_text().splitlines()) == 101
    capsys.readouterr()
    assert [status_of(arguments) for arguments in commands("storage") if arguments[0] == "store"] == [0, 0]
    assert "ctgan" in capsys.readouterr().out


def test_the_example_studies_are_valid(tables):
    Path("my_module.py").write_text(blocks("attacks", "python")[0])
    job = read_job(ROOT / "jobs/berka-small.yaml", {})
    grid, own, search = map(yaml.safe_load, blocks("studies", "yaml"))
    del grid["extends"]
    assert [len(Study.parse(study).cells()) for study in (merge(job, grid), own)] == [12, 2]
    assert Study.parse(merge(job, search)).design.search.trials == 20


def test_the_example_attack_finds_a_copy_and_not_fresh_rows(tables):
    Path("my_module.py").write_text(blocks("attacks", "python")[0])
    train, holdout, fresh = tables.values()
    settings = {"attacks": ["my_module:SharedValues"], "risks": [], "quality": False, "remedies": False}
    verdicts = [raytab.audit(train, holdout, rows, max_auc=0.6, settings=settings).verdict for rows in (train, fresh)]
    assert verdicts == ["fail", "pass"]


def test_the_example_risk_finds_a_copy_and_not_fresh_rows(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_risks.py").write_text(blocks("risks", "python")[0])
    copy, fresh = (risks_of(rows, risks="my_risks:SameValue")["my_risks:SameValue"] for rows in (TRAIN, FRESH))
    assert (copy.risk, copy.columns, fresh.columns) == (1, ("weight",), ())


def test_every_attack_and_public_name_is_documented():
    assert not [name for name in BUILT_IN if f"`{name}`" not in PAGES["attacks"]]
    assert not [name for name in (*raytab.__all__, *raytab.generators.__all__) if f"`{name}`" not in PAGES["reference"]]


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    folder = ROOT if page == "README" else ROOT / "docs"
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", PAGES[page]):
        if target.startswith("https://"):
            continue
        assert (folder / target).exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", PAGES[Path(target).stem or page], re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], anchor
