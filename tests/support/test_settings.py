import pytest

from raytab import InputError
from raytab.support.settings import merge, parse_assignments, read_yaml


@pytest.mark.parametrize(
    ("base", "assignment", "expected"),
    [
        ({"a": {"b": 1, "c": 2}}, "a.b=[3, 4]", {"a": {"b": [3, 4], "c": 2}}),
        ({}, "data.path=*/t.csv", {"data": {"path": "*/t.csv"}}),
        ({"shadows": 20}, "shadows.rows=300", {"shadows": {"count": 20, "rows": 300}}),
        ({"generator": "tvae"}, "generator.epochs=3", {"generator": {"name": "tvae", "epochs": 3}}),
        ({"generator": {"name": "tvae", "epochs": 3}}, "generator.name=smote", {"generator": {"name": "smote"}}),
        ({"types": {"age": "number"}}, "types.name=id", {"types": {"age": "number", "name": "id"}}),
    ],
)
def test_an_assignment_changes_only_what_it_names(base, assignment, expected):
    assert merge(base, parse_assignments([assignment])) == expected


def test_later_bases_win_and_cycles_are_refused(tmp_path):
    files = {"a": "x: {p: 1, q: 1, r: 1}", "b": "x: {q: 2, r: 2}", "c": "extends: [a, b]\nx: {r: 3}", "d": "extends: d"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    assert read_yaml(tmp_path / "c") == {"x": {"p": 1, "q": 2, "r": 3}}
    with pytest.raises(InputError, match="extends itself"):
        read_yaml(tmp_path / "d")
