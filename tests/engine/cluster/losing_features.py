"""A driver whose features are lost while a classifier holds the last GPU. Files say how far it and the test are."""

import sys
from pathlib import Path

from raytab.attacks.diffusion.probes import Losses
from raytab.attacks.lab import fetch_features
from raytab.engine.lab import no_progress
from raytab.engine.opening import open_lab
from raytab.engine.resources import Resources
from raytab.engine.store import Store
from raytab.generators import parse_recipe
from raytab.generators.specs import ModelSpec
from tests.heads import wait_for
from tests.samples import patients, table_of


def main(address, folder):
    table = table_of(patients(600))
    model = ModelSpec("model", parse_recipe({"name": "tabddpm", "layers": [16], "steps": 10}), table, 0)
    with open_lab(Store.at(folder / "store"), Resources(gpus_per_model=1), no_progress, address, trains=True) as lab:
        import ray

        lab.build([model])
        probe = Losses(noises=100, timesteps=None, seed=0)  # enough that no block is small enough to be sent inline
        blocks, copies = lab.probe(probe, [(model, table)] * 2)
        expected = fetch_features(copies)

        # This keeps the first node's GPU, so that the classifier goes to the second.
        occupant = ray.remote(num_gpus=1)(type("Occupant", (), {"ready": lambda self: None})).remote()
        ray.get(occupant.ready.remote())
        (folder / "probed").touch()

        def learn():
            (folder / "learning").touch()
            wait_for((folder / "lost").exists, "the loss of the first node")
            return fetch_features(blocks)

        if (lab.learn(learn, blocks) == expected).all():
            print("the same features")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
