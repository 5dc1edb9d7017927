"""How much more a GPU trains when several processes share it, as a cluster's trainers do. It needs no Ray and no data.

python benchmarks/gpu_sharing.py
"""

import multiprocessing
import time
from multiprocessing.pool import Pool
from multiprocessing.synchronize import Barrier

import numpy as np
import pandas as pd
import torch
from parts import PAPER

from raytab.generators import Training, generator_class, parse_recipe
from raytab.support.devices import GpuMemoryMeter
from raytab.tables import read_tables

MOST_TRAINERS = 8
RECIPES = {
    "tabddpm, the paper's size": {"name": "tabddpm", **PAPER, "steps": 500},
    "tabddpm, the default size": {"name": "tabddpm", "steps": 2000},
    "tabdiff": {"name": "tabdiff", "epochs": 25},
    "tvae": {"name": "tvae", "epochs": 80, "max_modes": 1},
}
barrier: Barrier


def start_worker(shared: Barrier) -> None:
    global barrier
    barrier = shared
    torch.set_num_threads(1)


def train(settings: dict[str, object] | None) -> tuple[float, float]:
    """Train once all the workers are ready, unless `settings` is None. Return the seconds and the share of memory."""
    table = read_tables({"train": pd.DataFrame(np.random.default_rng(0).normal(size=(1000, 8)))}).tables["train"]
    meter = GpuMemoryMeter()
    barrier.wait()
    start = time.perf_counter()
    if settings:
        recipe = parse_recipe(settings)
        generator_class(recipe.name).fit(recipe, table, Training(0))
        torch.cuda.synchronize()
    return time.perf_counter() - start, meter.share() or 0


def train_together(pool: Pool, settings: dict[str, object], trainers: int) -> np.ndarray:
    """Return the longest time and the largest share of memory among `trainers` that train at once."""
    work = [settings] * trainers + [None] * (MOST_TRAINERS - trainers)
    return np.max(pool.map(train, work, chunksize=1), axis=0)


def main() -> None:
    context = multiprocessing.get_context("spawn")
    print(f"Models a second on the {torch.cuda.get_device_name()}, relative to one trainer")
    with context.Pool(MOST_TRAINERS, start_worker, [context.Barrier(MOST_TRAINERS)]) as pool:
        for name, settings in RECIPES.items():
            train_together(pool, settings, MOST_TRAINERS)  # warms up every worker
            alone, memory = train_together(pool, settings, 1)
            gains = [f"{n}: {n * alone / train_together(pool, settings, n)[0]:.2f}×" for n in (2, 4, MOST_TRAINERS)]
            print(f"{name:<27} alone {alone:.2f} s and {memory:.1%} of its memory   " + "  ".join(gains), flush=True)


if __name__ == "__main__":
    main()
