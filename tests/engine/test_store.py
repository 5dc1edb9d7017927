import numpy as np
import pytest

from raytab import InputError
from raytab.engine import store as store_module
from raytab.engine.local import LocalLab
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


def test_a_newer_format_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(store_module, "FORMAT", 2)
        Store.at(tmp_path).put("models", "key", State({"a": np.zeros(1)}))
    with pytest.raises(InputError, match="Upgrade raytab"):
        Store.at(tmp_path).get("models", "key")
