"""A stand-in for a model that trains on a GPU. It only waits, and logs when and where it did."""

import json
import os
import time
from pathlib import Path
from typing import Self

import ray

from raytab.generators import Recipe, Training
from raytab.generators.controls import Independent
from raytab.tables import Table


class WaitingRecipe(Recipe):
    seconds: float
    log: str


class Waiting(Independent):
    recipe_class = WaitingRecipe
    gpu_use = "unknown"
    trains = True

    @classmethod
    def fit(cls, recipe: WaitingRecipe, table: Table, training: Training) -> Self:
        gpu = f"{ray.get_runtime_context().get_node_id()} {os.environ['CUDA_VISIBLE_DEVICES']}"
        start = time.time()
        time.sleep(recipe.seconds)
        with Path(recipe.log).open("a") as log:
            print(json.dumps({"gpu": gpu, "start": start, "end": time.time()}), file=log)
        return super().fit(recipe, table, training)
