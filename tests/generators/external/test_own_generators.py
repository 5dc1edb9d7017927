"""A user's class or program, and what a saved model is allowed to set off."""

import json
import sys
import traceback
from pathlib import Path

import psutil
import pytest

from raytab.generators import load_model, parse_recipe, save_model
from raytab.support.errors import InputError, RunError
from tests.generators.support import Notebook, fit
from tests.samples import patients, table_of

TABLE = table_of(patients(32))
EXAMPLE = str(Path(__file__).parents[3] / "examples" / "jitter.py")
CLASS = """
class Mine:
    def fit(self, frame, seed):
        self.frame = frame

    def sample(self, rows, seed):
        return {result}
"""


@pytest.fixture
def own_class(tmp_path, monkeypatch):
    """Writes the package `own`, whose class returns the given expression."""
    (tmp_path / "own").mkdir()
    (tmp_path / "own" / "helper.py").write_text("")
    monkeypatch.syspath_prepend(tmp_path)

    def write(result="self.frame.head(rows)"):
        (tmp_path / "own" / "__init__.py").write_text(CLASS.format(result=result))
        return "own:Mine"

    yield write
    sys.modules.pop("own", None)


def program(code, **settings):
    return fit("command", TABLE, command=[sys.executable, "-c", code, "{train}", "{out}"], **settings)


def test_settings_reach_the_class():
    assert set(fit("examples.jitter:Jitter", TABLE, settings={"noise": 0}).sample(9, 0).row_keys) <= set(TABLE.row_keys)
    with pytest.raises(InputError, match="unexpected keyword argument 'nose'"):
        fit("examples.jitter:Jitter", TABLE, settings={"nose": 0})


def test_a_class_by_entry_point(own_class, tmp_path):
    (tmp_path / "own-1.dist-info").mkdir()
    (tmp_path / "own-1.dist-info" / "METADATA").write_text("Name: own\nVersion: 1\n")
    (tmp_path / "own-1.dist-info" / "entry_points.txt").write_text(f"[raytab.generators]\nmine = {own_class()}\n")
    assert len(fit("mine", TABLE).sample(7, seed=0)) == 7


def test_a_class_without_the_methods_is_refused():
    with pytest.raises(InputError, match=r"fit\(frame, seed\)"):
        parse_recipe("pathlib:Path")


def test_changed_code_makes_another_recipe(own_class, tmp_path):
    model = fit(own_class(), TABLE)
    save_model(model, tmp_path / "model")
    assert parse_recipe(model.recipe.model_dump()) == model.recipe
    (tmp_path / "own" / "helper.py").write_text("NOISE = 2")
    assert parse_recipe(model.recipe.model_dump()) != model.recipe
    with pytest.raises(InputError, match="other code or files"):
        load_model(tmp_path / "model", trusted="own:Mine")


def test_a_changed_script_makes_another_recipe(tmp_path):
    script = tmp_path / "make.py"
    given = {"name": "command", "command": ["python", str(script), "{train}", "{out}", 3]}
    script.write_text("a = 1")
    before = parse_recipe(given)
    script.write_text("a = 2")
    assert parse_recipe(given) != before


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ("self.frame.to_numpy()", "must return a DataFrame"),
        ("self.frame.head(0)", "has no rows"),
        ("self.frame.drop(columns='age')", "no column 'age'"),
        ("self.frame.assign(ward='pri' + 'vate')", "column 'ward', row 1 and 31 more"),
        ("self.frame.assign(age=None)", "column 'age', row 1: a missing value"),
        ("int('pri' + 'vate')", r"raised ValueError at .*__init__.py, line 7"),
    ],
)
def test_a_faulty_class_is_named_without_its_cells(own_class, result, message):
    with pytest.raises(RunError, match=message) as caught:
        fit(own_class(result), TABLE).sample(32, seed=0)
    assert "private" not in "".join(traceback.format_exception_only(caught.value))


@pytest.mark.parametrize(("asked", "given"), [(10, 10), (50, 32)])
def test_another_number_of_rows_is_reported(own_class, asked, given):
    journal = Notebook()
    assert len(fit(own_class("self.frame"), TABLE).sample(asked, 0, journal)) == given
    assert f"made 32 rows when asked for {asked}" in journal.warnings[0]


def test_the_example_runs_as_a_program():
    model = fit("command", TABLE, command=[sys.executable, EXAMPLE, "{train}", "{out}", "{rows}", "{seed}"])
    made = model.sample(50, seed=0).to_frame()
    assert len(made) == 50 and set(made["admitted"]) <= set(patients(32)["admitted"])


@pytest.mark.parametrize("file_format", ["csv", "parquet"])
def test_rows_pass_through_a_program_unchanged(file_format):
    model = fit("command", TABLE, command=["cp", "{train}", "{out}"], format=file_format)
    assert model.sample(32, seed=0).digest == TABLE.digest


def test_no_shell_and_a_private_folder_that_is_removed(tmp_path):
    code = (
        "import json, os, shutil, sys; _, train, out, note, odd = sys.argv; shutil.copy(train, out); "
        "folder = os.path.dirname(train); json.dump([folder, os.stat(folder).st_mode & 0o777, odd], open(note, 'w'))"
    )
    odd = "$HOME; * {other}"
    command = [sys.executable, "-c", code, "{train}", "{out}", str(tmp_path / "note"), odd]
    fit("command", TABLE, command=command).sample(32, seed=0)
    folder, mode, received = json.loads((tmp_path / "note").read_text())
    assert (Path(folder).exists(), mode, received) == (False, 0o700, odd)


@pytest.mark.parametrize("shown", [False, True])
def test_a_failing_program_is_quiet_unless_asked(capfd, shown):
    with pytest.raises(RunError, match="status 1"):
        program("import sys; sys.exit(open(sys.argv[1]).read())", show_output=shown).sample(5, seed=0)
    assert ("north" in capfd.readouterr().err) == shown


def test_a_program_that_writes_nothing_or_never_ends():
    with pytest.raises(RunError, match="wrote nothing"):
        program("pass").sample(5, seed=0)
    before = psutil.Process().children()
    with pytest.raises(RunError, match="timeout"):
        program("import time; time.sleep(600)", timeout=0.05).sample(5, seed=0)
    assert psutil.Process().children() == before


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("cp {train} {out}", "tuple"),
        (["cp", "{train}"], "{out}"),
        (["no-such-program", "{train}", "{out}"], "not a program"),
    ],
)
def test_an_unusable_command_is_refused_before_training(command, message):
    with pytest.raises(InputError, match=message):
        fit("command", TABLE, command=command)


@pytest.mark.parametrize("name", ["command", "llm", "tabpfn", "own:Mine", "raytab.generators.external.command:Command"])
def test_loading_sets_nothing_off(name, own_class, tmp_path):
    own_class()
    save_model(fit("copy", TABLE), tmp_path)
    assert len(load_model(tmp_path).sample(3, seed=0)) == 3
    facts = json.loads((tmp_path / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(facts | {"recipe": {"name": name}}))
    for trusted in (None, "copy"):
        with pytest.raises(InputError, match="If you trust"):
            load_model(tmp_path, trusted)
    assert "own" not in sys.modules


def test_trusting_one_command_is_not_trusting_another(tmp_path):
    save_model(program("pass"), tmp_path)
    with pytest.raises(InputError, match=r"other settings \(command\)"):
        load_model(tmp_path, trusted=program("print()").recipe)
