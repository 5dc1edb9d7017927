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


def nested_aliases(template):
    levels = (f"k{n}: &k{n} " + template.format(", ".join([f"*k{n - 1}"] * 9)) for n in range(1, 12))
    return "k0: &k0 {a: 1}\n" + "\n".join(levels)


PAST_A_LIMIT = {
    "aliases": (nested_aliases("[{}]"), "aliases stand for more"),
    "merged aliases": (nested_aliases("{{<<: [{}]}}"), "aliases stand for more"),
    "cycle": ("a: &a [*a]", "contains it"),
    "lists": ("a: " + "[" * 5000 + "]" * 5000, "limit of 50 levels"),
    "chained aliases": ("k0: &k0 1\n" + "".join(f"k{n + 1}: &k{n + 1} [*k{n}]\n" for n in range(99)), "50 levels"),
    "dotted key": ("a." * 400 + "a: 1", "50 levels"),
    "size": ("a: " + "x" * 2**20, "1 MiB"),
}


@pytest.mark.parametrize("case", PAST_A_LIMIT)
def test_settings_past_a_limit_are_refused(tmp_path, case):
    text, message = PAST_A_LIMIT[case]
    (tmp_path / "job.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_yaml(tmp_path / "job.yaml")


def test_assignments_and_bases_have_limits_too(tmp_path):
    with pytest.raises(InputError, match="50 levels"):
        parse_assignments(["a=" + "[" * 5000])
    for number in range(30):
        (tmp_path / f"{number}.yaml").write_text(f"extends: [{number + 1}.yaml, {number + 1}.yaml]")
    (tmp_path / "30.yaml").write_text("a: 1")
    with pytest.raises(InputError, match="100 files"):
        read_yaml(tmp_path / "0.yaml")


def test_ordinary_aliases_are_read(tmp_path):
    (tmp_path / "job.yaml").write_text("a: &shared {x: 1, y: [2]}\nb: {<<: *shared, x: 3}")
    assert read_yaml(tmp_path / "job.yaml")["b"] == {"x": 3, "y": [2]}
