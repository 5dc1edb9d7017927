"""TabSyn's quality beside TabDDPM's, when both train for the same CPU time on 5,000 rows of Adult and of Berka.

python benchmarks/equal_time.py [AUTOENCODER_STEPS STEPS]
"""

import sys
import time

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from timing import data_folder

from raytab.generators import Generator, Training, generator_class, parse_recipe
from raytab.metrics.quality.fidelity import column_distances, pair_trend_similarity
from raytab.tables import Table, TableOptions, read_tables

ROWS, SAMPLED = 5000, 3000
TABLES = {"adult.data": TableOptions(header=False), "trans.asc": TableOptions(preset="berka")}


def train(table: Table, name: str, **settings: int) -> tuple[Generator, float]:
    start = time.process_time()
    model = generator_class(name).fit(parse_recipe({"name": name, **settings}), table, Training(0))
    return model, time.process_time() - start


def detection_auc(real: Table, synthetic: Table) -> float:
    """How well boosted trees tell the synthetic rows from real ones that were not trained on. 0.5 is best."""
    rows = np.vstack([real.values, synthetic.values])
    is_real = np.arange(len(rows)) < len(real)
    trees = HistGradientBoostingClassifier(max_iter=50, random_state=0).fit(rows[::2], is_real[::2])
    return roc_auc_score(is_real[1::2], trees.predict_proba(rows[1::2])[:, 1])


def main() -> None:
    torch.set_num_threads(1)
    settings = dict(zip(("autoencoder_steps", "steps"), map(int, sys.argv[1:]), strict=False))
    print("table       generator  steps  seconds  shape  pairs  detection")
    for file, options in TABLES.items():
        population = read_tables({"train": data_folder() / "tables" / file}, options).tables["train"]
        order = np.random.default_rng(0).permutation(len(population))
        table = population.take(order[:ROWS])
        fresh = population.take(order[ROWS : ROWS + SAMPLED])
        tabsyn = train(table, "tabsyn", **settings)
        seconds_a_step = train(table, "tabddpm", steps=100)[1] / 100
        tabddpm = train(table, "tabddpm", steps=round(tabsyn[1] / seconds_a_step))
        for model, seconds in (tabsyn, tabddpm):
            synthetic = model.sample(SAMPLED, seed=0)
            shape = 1 - column_distances(table, synthetic).mean()
            figures = (
                f"{shape:.3f}  {pair_trend_similarity(table, synthetic):.3f}  {detection_auc(fresh, synthetic):.3f}"
            )
            print(f"{file:<11} {model.recipe.name:<9} {model.recipe.steps:>6}  {seconds:>7.0f}  {figures}", flush=True)


if __name__ == "__main__":
    main()
