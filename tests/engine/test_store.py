import os
import resource
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from typer.testing import CliRunner

from raytab import InputError, RunError
from raytab.cli.commands import app
from raytab.engine import store as store_module
from raytab.engine.lab import LocalLab
from raytab.engine.resources import Resources
from raytab.engine.store import Store
from raytab.generators import State, parse_recipe
from raytab.generators.specs import ModelSpec, SampleSpec
from tests.samples import patients, table_of

TABLE = table_of(patients(40))
RECIPE = parse_recipe({"name": "tabddpm", "layers": [16], "steps": 5, "timesteps": 10, "batch_size": 16})


def test_a_key_follows_everything_that_shapes_a_model(monkeypatch):
    base = ModelSpec("a", RECIPE, TABLE, 0)
    assert ModelSpec("another name", RECIPE, table_of(patients(40)), 0).key == base.key
    others = [
        ModelSpec("a", RECIPE.model_copy(update={"steps": 6}), TABLE, 0),
        ModelSpec("a", RECIPE, TABLE.take(slice(39)), 0),
        ModelSpec("a", RECIPE, TABLE, 1),
        ModelSpec("a", RECIPE, TABLE, 0, parent=base),
        ModelSpec("a", RECIPE, SampleSpec(base, 40, 0), 0),
    ]
    keys = {base.key, *(spec.key for spec in others)}
    monkeypatch.setattr("raytab.generators.tabddpm.TabDDPM.numerics", 99)
    assert len({*keys, ModelSpec("a", RECIPE, TABLE, 0).key}) == 7


def test_how_hard_a_server_is_pressed_is_not_part_of_the_key():
    keys = [
        ModelSpec("a", parse_recipe({"name": "llm", **s}), TABLE, 0).key
        for s in ({}, {"concurrency": 1}, {"model": "x"})
    ]
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b"", lambda b: b[:-1] + bytes([b[-1] ^ 1])])
def test_a_damaged_entry_is_noticed_and_rebuilt(tmp_path, damage):
    lab, sample = LocalLab(Store.at(tmp_path / "store")), SampleSpec(ModelSpec("a", RECIPE, TABLE, 0), 9, 0)
    assert len(lab.build([sample])) == 2 and not lab.build([sample])
    path = tmp_path / "store/models" / sample.model.key
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert lab.build([sample]) == [sample.model]
    assert path.read_bytes() == whole
    assert not any(entry.stat().st_mode & 0o077 for entry in tmp_path.rglob("*"))


def test_a_lab_learns_what_it_has_without_reading_it_and_damage_that_hides_is_mended_on_the_next_run(
    tmp_path, monkeypatch
):
    lab, sample = LocalLab(Store.at(tmp_path)), SampleSpec(ModelSpec("a", RECIPE, TABLE, 0), 9, 0)
    lab.build([sample])
    with monkeypatch.context() as patch:
        patch.delattr(Store, "get")
        assert not lab.missing([sample]) and set(lab.devices([sample])) == {"a", "sample of a"}
        assert "kept diverging" in lab.warnings([sample])[0]

    path = tmp_path / "samples" / sample.key
    written = path.stat().st_mtime_ns
    path.write_bytes(bytes(path.stat().st_size))
    os.utime(path, ns=(written, written))
    with pytest.raises(RunError, match="is damaged"):
        lab.rows(sample)
    assert lab.build([sample]) == [sample] and len(lab.rows(sample)) == 9


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(store_module, "FORMAT", 2)
        Store.at(tmp_path).put("models", "key", State({"a": np.zeros(1)}))
    with pytest.raises(InputError, match="Upgrade raytab"):
        Store.at(tmp_path).get("models", "key")


def test_a_write_that_runs_out_of_room_leaves_the_store_sound(tmp_path):
    old, new = (ModelSpec(name, RECIPE, TABLE, seed) for seed, name in enumerate(["old", "new"]))
    lab, limits = LocalLab(Store.at(tmp_path)), resource.getrlimit(resource.RLIMIT_FSIZE)
    lab.build([old])
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        lab.build([new])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    with pytest.raises(RunError, match="new failed: OSError"):
        lab.require([new])
    assert [path.name for path in (tmp_path / "models").iterdir()] == [old.key]
    assert LocalLab(lab.store).build([old, new]) == [new]


def test_a_checkpoint_that_the_disk_refuses_is_only_a_warning(tmp_path, caplog):
    (tmp_path / "checkpoints").touch()
    assert not Store.at(tmp_path).try_put("checkpoints", "key", State())
    assert "Going on without checkpoints/key" in caplog.text
    assert Store.at(tmp_path / "other").try_put("checkpoints", "key", State())


def test_two_drivers_at_once_get_what_one_alone_would(tmp_path):
    recipe = RECIPE.model_copy(update={"steps": 300})
    samples = [SampleSpec(ModelSpec("a", recipe, TABLE, seed), 9, 0) for seed in range(2)]

    def drive(store):
        lab = LocalLab(Store.at(tmp_path / store), Resources(checkpoint_seconds=0))
        lab.build(samples)
        return [lab.rows(sample).digest for sample in samples]

    with ThreadPoolExecutor() as drivers:
        assert list(drivers.map(drive, ["shared", "shared"])) == [drive("alone")] * 2


def test_pruning_removes_the_damaged_then_the_old_and_never_a_users_file(tmp_path):
    samples = [SampleSpec(ModelSpec("a", RECIPE, TABLE, seed), 9, 0) for seed in range(2)]
    LocalLab(Store.at(tmp_path)).build(samples)
    (tmp_path / "samples" / samples[0].key).write_bytes(b"cut short")
    for name in ("notes.txt", "tmpabandons.partial", "tmpunderway.partial"):
        (tmp_path / "models" / name).touch()
    for name in ("notes.txt", "tmpabandons.partial", samples[0].model.key):
        os.utime(tmp_path / "models" / name, (0, 0))

    def store(command, *flags):
        return CliRunner().invoke(app, ["store", command, str(tmp_path), *flags], catch_exceptions=False).output

    assert all(text in store("list") for text in ("tabddpm", "9 rows", "damaged", "6 entries stored"))
    assert "6 entries to remove" in store("prune", "--older-than", "0", "--dry-run")
    assert "2 entries removed" in store("prune")
    assert "1 entries removed" in store("prune", "--older-than", "30")
    assert "3 entries removed" in store("prune", "--older-than", "0")
    assert [path.name for path in tmp_path.glob("*/*")] == ["notes.txt"]
