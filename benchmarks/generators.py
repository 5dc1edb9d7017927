"""Quality and CPU time of the generators on 5,000 Adult rows, beside the `ctgan` package.

    python benchmarks/generators.py tabdiff tabddpm independent
    python benchmarks/generators.py ctgan package:ctgan tvae package:tvae --epochs 300 --seeds 3

RAYTAB_DATA names the data folder. SDMetrics gives the scores, so that raytab does not judge itself. It and the
`ctgan` package are not requirements; docs/measurements.md says how to put them on PYTHONPATH.
"""

import argparse
import os
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from sdmetrics.reports.single_table import QualityReport

from raytab.generators import Training, generator_class, parse_recipe
from raytab.tables import Table, TableOptions, read_tables

ROWS = 5000


def adult() -> Table:
    path = Path(os.environ["RAYTAB_DATA"], "tables", "adult.data")
    table = read_tables({"train": path}, TableOptions(header=False)).tables["train"]
    return table.take(np.random.default_rng(0).permutation(len(table))[:ROWS])


def ours(name: str, table: Table, epochs: int | None, seed: int) -> pd.DataFrame:
    recipe = parse_recipe({"name": name, **({"epochs": epochs} if epochs else {})})
    return generator_class(name).fit(recipe, table, Training(seed)).sample(ROWS, seed).to_frame()


def theirs(name: str, table: Table, epochs: int | None, seed: int) -> pd.DataFrame:
    """The package's defaults are raytab's, except for the pac size."""
    import ctgan

    settings = {"epochs": epochs or 300, "enable_gpu": False}
    model = ctgan.CTGAN(pac=parse_recipe("ctgan").pac, **settings) if name == "ctgan" else ctgan.TVAE(**settings)
    model.set_random_state(seed)
    labelled = [column.name for column in table.schema.features if column.categorical]
    model.fit(table.to_frame().astype(dict.fromkeys(labelled, object)), labelled)
    numbers = table.to_frame().drop(columns=labelled)
    # As raytab does, and as SDV does around the package: keep numbers within the training range.
    rows = model.sample(ROWS)
    return rows.assign(**{name: rows[name].clip(real.min(), real.max()) for name, real in numbers.items()})


def shape_and_pair_trend(table: Table, synthetic: pd.DataFrame) -> list[float]:
    kinds = {c.name: {"sdtype": "categorical" if c.categorical else "numerical"} for c in table.schema.features}
    labelled = {column.name: object for column in table.schema.features if column.categorical}
    report = QualityReport()
    report.generate(table.to_frame().astype(labelled), synthetic.astype(labelled), {"columns": kinds}, False)
    return report.get_properties()["Score"].tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("generators", nargs="+")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    table = adult()
    print(f"{'generator':<14} seed  shape  pairs  CPU seconds")
    for label in arguments.generators:
        source, _, name = label.rpartition(":")
        for seed in range(arguments.seeds):
            start = time.process_time()
            synthetic = (theirs if source == "package" else ours)(name, table, arguments.epochs, seed)
            seconds = time.process_time() - start
            shape, pairs = shape_and_pair_trend(table, synthetic)
            print(f"{label:<14} {seed:>4}  {shape:.3f}  {pairs:.3f}  {seconds:>11.1f}", flush=True)


if __name__ == "__main__":
    main()
