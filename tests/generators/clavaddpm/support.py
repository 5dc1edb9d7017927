"""A ClavaDDPM that trains in moments, and a small database whose links matter."""

import numpy as np
import pandas as pd

from raytab.engine.lab import LocalLab
from raytab.engine.store import Store
from raytab.generators import parse_recipe
from raytab.workflows.synthesis import plan_linked_synthesis
from tests.databases import described, relationship

TINY = {
    "name": "clavaddpm",
    "steps": 10,
    "layers": [16],
    "timesteps": 10,
    "batch_size": 32,
    "clusters": 4,
    "classifier": {"steps": 10, "layers": [16]},
}
SHOP = {
    "tables": {"customer": described("id", id="id"), "order": described("order_id", order_id="id", id="id")},
    "relationships": [relationship("customer", "order", "id")],
}


def shop(people, seed):
    """Customers of two kinds. Only the rich have dear orders, and they have more of them."""
    rng = np.random.default_rng(seed)
    rich = rng.random(people) < 0.5
    customer = pd.DataFrame({"id": np.arange(people) + 10_000 * seed, "income": rng.normal(10 * rich)})
    whose = np.repeat(np.arange(people), np.where(rich, 4, 2))
    order = pd.DataFrame({"order_id": np.arange(len(whose)), "id": whose + 10_000 * seed})
    return {"customer": customer, "order": order.assign(price=rng.normal(10 * rich[whose]))}


def plan(database, people=None, seed=0, **settings):
    return plan_linked_synthesis(database, parse_recipe(TINY | settings), people, seed)


def synthesize(database, store, people=None, seed=0, **settings):
    """Return a sample and its model."""
    lab = LocalLab(Store.at(store))
    sample = plan(database, people, seed, **settings)
    lab.build([sample])
    return sample.load(lab.read), sample.model.load(lab.read)
