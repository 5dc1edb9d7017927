"""ClavaDDPM on whole databases, built through the store."""

import copy
import json

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from raytab import InputError
from raytab.engine.store import Store, entries
from raytab.generators import load_model, parse_recipe, save_model
from raytab.generators.clavaddpm import LinkedModel
from raytab.generators.specs import ModelSpec, with_inputs
from raytab.tables.linked import NO_ROW
from raytab.workflows.synthesis import plan_linked_synthesis
from tests.databases import CLINIC, clinic, described, read, relationship
from tests.generators.clavaddpm.support import SHOP, plan, shop, synthesize
from tests.generators.support import fit
from tests.samples import patients, table_of

DATABASE = read(train=clinic(120, 0)).databases["train"]
LEARNS = {"steps": 300, "layers": [32, 32], "timesteps": 30, "learning_rate": 0.01, "clusters": 2}
LEARNS["classifier"] = {"steps": 600, "layers": [32], "learning_rate": 0.01}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    return *synthesize(DATABASE, store), store


@pytest.mark.parametrize("people", [1, 120, 400])
def test_three_levels_and_two_parents_give_valid_keys_at_any_size(made, people):
    sample = made[1].sample(people, seed=1)
    assert len(sample) == people and sample.structure == DATABASE.structure
    assert all(sample.tables[name].schema == table.schema for name, table in DATABASE.tables.items())
    assert all((parents != NO_ROW).all() for parents in sample.parents.values())
    if people > 1:
        read(train=sample.to_frames())  # which refuses an orphan or a repeated key
        assert len(sample.tables["visit"]) == pytest.approx(people / 120 * len(DATABASE.tables["visit"]), rel=0.3)


def test_children_follow_their_parents_only_with_guidance(tmp_path):
    database = read(SHOP, "customer", train=shop(200, 0)).databases["train"]
    [link] = database.structure.links
    agreement = {}
    for guidance in (1, 0):
        sample, _ = synthesize(database, tmp_path, guidance=guidance, **LEARNS)
        rich, dear = (sample.tables[name].values[:, 0] > 5 for name in ("customer", "order"))
        agreement[guidance] = (rich[sample.parents[link]] == dear).mean()
        assert (sample.child_counts(link) == np.where(rich, 4, 2)).mean() > 0.85
    assert agreement[1] > 0.85 and agreement[0] < 0.65


def test_a_child_of_two_parents_follows_both(tmp_path):
    frames = shop(200, 0)
    frames["store"] = pd.DataFrame({"store": np.arange(40), "rent": np.arange(40) % 2 * 10 + np.arange(40) / 40})
    dear = frames["order"]["price"] > 5
    frames["order"]["store"] = 2 * np.random.default_rng(0).integers(20, size=len(dear)) + dear
    metadata = copy.deepcopy(SHOP)
    metadata["tables"]["store"] = described("store", store="id")
    metadata["relationships"].append(relationship("store", "order", "store"))
    sample, _ = synthesize(read(metadata, "customer", train=frames).databases["train"], tmp_path, **LEARNS)
    for link, parents in sample.parents.items():
        above, own = sample.tables[link.parent].values[parents, 0], sample.tables["order"].values[:, 0]
        assert ((above > 5) == (own > 5)).mean() > 0.8


def test_key_only_tables_empty_keys_composite_keys_and_empty_tables(tmp_path):
    frames = shop(60, 0)
    frames["order"]["id"] = frames["order"]["id"].astype("Int64").mask(frames["order"].index % 4 == 0)
    frames["club"] = pd.DataFrame({"club": np.arange(3)})
    frames["member"] = pd.DataFrame({"id": np.repeat(np.arange(60), 2), "club": np.arange(120) % 3})
    frames["fine"] = pd.DataFrame({"id": [59], "amount": [2.5]})
    metadata = copy.deepcopy(SHOP)
    metadata["tables"] |= {"club": described("club"), "member": described(["id", "club"]), "fine": described(None)}
    links = [("customer", "member", "id"), ("club", "member", "club"), ("customer", "fine", "id")]
    metadata["relationships"] += [relationship(*link) for link in links]
    database = read(metadata, "customer", train=frames).databases["train"]
    rows = {name: np.arange(0 if name == "fine" else len(table)) for name, table in database.tables.items()}
    made = synthesize(database.with_rows(rows), tmp_path)[0].to_frames()
    assert made["order"]["id"].isna().mean() == pytest.approx(0.25, abs=0.02)
    assert len(made["member"]) > 60 and not made["member"].duplicated().any() and made["fine"].empty


def test_each_network_is_a_model_of_its_own_and_a_changed_setting_reuses_the_others():
    def keys(**settings):
        return {
            spec.name: spec.key for spec in with_inputs([plan(DATABASE, **settings)]) if isinstance(spec, ModelSpec)
        }

    def retrained(**settings):
        return sorted(name.split()[1] for name, key in keys(**settings).items() if key != keys()[name])

    assert len(set(keys().values())) == 7
    assert all(len(spec.inputs) <= 1 for spec in plan(DATABASE).model.networks.values())
    assert retrained(guidance=2) == [] and plan(DATABASE, guidance=2).key != plan(DATABASE).key
    assert retrained(classifier={"steps": 11}) == ["classifier"] * 3
    assert retrained(clusters=5) == ["classifier"] * 3 + ["denoiser"] * 3
    assert len(retrained(seed=1)) == 7 and len(keys(guidance=0)) == 4


def test_the_store_lists_every_entry(made):
    contents = [entry.content for entry in entries(Store.at(made[2]))]
    assert sorted(set(contents)) == [
        "4 tables of 120 people",
        "clavaddpm.classifier",
        "clavaddpm.clustering",
        "tabddpm",
    ]


def test_a_saved_model_gives_the_same_rows_and_holds_no_real_ones(made, tmp_path):
    sample, model, _ = made
    model.save(tmp_path)
    loaded = LinkedModel.load(tmp_path)
    assert loaded.sample(120, plan(DATABASE).seed).digest == sample.digest != loaded.sample(120, 1).digest
    arrays = safetensors.numpy.load_file(tmp_path / "weights.safetensors")
    assert not {len(table) for table in DATABASE.tables.values()} - {9} & {len(array) for array in arrays.values()}
    stored = np.concatenate([array.ravel() for array in arrays.values()])
    costs = DATABASE.tables["visit"].values[:, DATABASE.tables["visit"].schema.names.index("cost")]
    assert np.isin(costs, stored).mean() < 0.05  # only those that are quantiles


def test_a_model_of_the_other_kind_or_a_broken_one_is_refused(made, tmp_path):
    made[1].save(tmp_path / "linked")
    save_model(fit("tabddpm", table_of(patients(20))), tmp_path / "single")
    with pytest.raises(InputError, match="model of linked tables"):
        load_model(tmp_path / "linked")
    with pytest.raises(InputError, match="model of a single table"):
        LinkedModel.load(tmp_path / "single")
    facts = json.loads((tmp_path / "linked/model.json").read_text())
    facts["recipe"]["layers"] = [17]
    (tmp_path / "linked/model.json").write_text(json.dumps(facts))
    with pytest.raises(InputError, match="is not a model saved by"):
        LinkedModel.load(tmp_path / "linked")


def test_other_generators_and_too_few_people_are_refused():
    with pytest.raises(InputError, match="use clavaddpm"):
        plan_linked_synthesis(DATABASE, parse_recipe("tvae"), None, 0)
    with pytest.raises(InputError, match="'patient' has 5 rows"):
        plan(read(CLINIC, train=clinic(30, 0)).databases["train"].take(slice(5)))
