"""The checks of one machine, apart from its GPU."""

import shutil
import sys

import pytest

from raytab.engine.checks.inputs import check_generator, check_table
from raytab.engine.checks.software import check_imports, check_versions, installed_versions
from raytab.engine.checks.store import StoreMarker, marking_store
from raytab.engine.jobs.visible_paths import digest_of
from raytab.generators import parse_recipe
from raytab.support.folders import Folder


def test_each_version_that_differs_from_the_drivers_is_named():
    assert check_versions(installed_versions()).status == "ok"
    check = check_versions(installed_versions() | {"torch": "1.0", "raytab": "0123abcd"})
    assert check.status == "warning" and "and not 1.0" in check.message and "and not 0123abcd" in check.message


def test_a_package_that_does_not_load_is_a_problem(monkeypatch):
    assert check_imports() == []
    monkeypatch.setitem(sys.modules, "scipy", None)
    assert [check.message.split()[0] for check in check_imports()] == ["scipy"]


def test_a_store_without_the_drivers_marker_is_not_shared(tmp_path):
    with marking_store(Folder.at(tmp_path / "store")) as marker:
        assert marker.check(writing=True).status == "ok"
        assert StoreMarker(Folder.at(tmp_path / "another"), marker.name).check(writing=True).status == "problem"
    assert not list((tmp_path / "store").iterdir())


@pytest.mark.parametrize(("is_driver", "status"), [(True, "problem"), (False, "warning")])
def test_a_table_that_is_missing_or_differs_stops_only_the_driver(tmp_path, is_driver, status):
    path = tmp_path / "rows.csv"
    assert check_table(str(path), None, is_driver).status == status
    assert check_table(path.as_uri(), None, is_driver).status == status
    path.write_text("a\n1\n")
    digest = digest_of(str(path))
    assert check_table(str(path), digest, is_driver).status == "ok"
    path.write_text("a\n2\n")
    check = check_table(str(path), digest, is_driver)
    assert check.status == status and "differs" in check.message


def test_a_generator_needs_its_program_and_the_same_files(tmp_path):
    program = shutil.copy(shutil.which("cp"), tmp_path / "program")
    script = tmp_path / "script"
    script.write_text("first")
    command = [str(program), str(script), "{train}", "{out}"]
    settings = parse_recipe({"name": "command", "command": command}).model_dump(mode="json")
    assert check_generator(settings).status == "ok"
    script.write_text("second")
    assert "differ from yours" in check_generator(settings).message
    program.unlink()
    assert "is not a program" in check_generator(settings).message
    assert check_generator({"name": "no_such_module:Class"}).status == "problem"
