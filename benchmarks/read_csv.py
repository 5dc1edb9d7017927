"""Time and peak memory of `read_tables` on a CSV file of made-up patients.

python benchmarks/read_csv.py [--beside CHECKOUT] [--rows ROWS] [STYLE ...]

A style is `plain`, or `quoted` for text in quotes as R writes it. With --beside, each file is also read by the code in
another checkout. Every figure is the best of three fresh processes.
"""

import argparse
import csv
import json
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

QUOTING = {"plain": csv.QUOTE_MINIMAL, "quoted": csv.QUOTE_NONNUMERIC}


def write_patients(path: Path, rows: int, style: str) -> None:
    rng = np.random.default_rng(0)
    columns = {
        "patient_id": rng.permutation(rows),
        "admitted": np.datetime64("2015-01-01") + rng.integers(0, 3000, rows),
        "age": rng.integers(18, 95, rows),
        "visits": rng.poisson(2, rows),
        "weight": np.where(rng.random(rows) < 0.05, np.nan, rng.gamma(9, 8, rows).round(1)),
        "cost": rng.lognormal(7, 1, rows).round(2),
        "sex": rng.choice(["F", "M"], rows),
        "ward": rng.choice(["medical", "surgical", "stroke", "intensive care"], rows),
        "diagnosis": rng.choice([f"E{code}" for code in range(100, 900)], rows),
        "smoker": rng.random(rows) < 0.2,
    }
    pd.DataFrame(columns).to_csv(path, index=False, quoting=QUOTING[style])


def measure(path: str) -> None:
    """Read the file once, and print the seconds, the peak GiB and the table's digest."""
    from raytab.tables import read_tables

    start = time.perf_counter()
    table = read_tables({"train": path}).tables["train"]
    took = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(json.dumps([took, peak, table.digest]))


def measured_in(checkout: Path, path: Path) -> list:
    command = [sys.executable, __file__, "--measure", str(path)]
    return json.loads(subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(checkout.resolve())}))


def main(styles: list[str], rows: int, beside: str | None) -> None:
    checkouts = {"here": Path(__file__).parents[1]} | ({"beside": Path(beside)} if beside else {})
    for style in styles:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "patients.csv")
            # A child starts with its parent's peak memory, so this process must stay small.
            writer = multiprocessing.Process(target=write_patients, args=(path, rows, style))
            writer.start()
            writer.join()
            rounds = [[measured_in(checkout, path) for checkout in checkouts.values()] for _ in range(3)]
        for name, runs in zip(checkouts, zip(*rounds, strict=True), strict=True):
            took, peak, digest = min(runs)
            print(f"{style}, {name}: {took:.2f} s, {peak:.2f} GiB, digest {digest[:8]}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--beside")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--measure", help=argparse.SUPPRESS)
    parser.add_argument("styles", nargs="*", default=list(QUOTING))
    arguments = parser.parse_args()
    if arguments.measure:
        measure(arguments.measure)
    else:
        main(arguments.styles, arguments.rows, arguments.beside)
