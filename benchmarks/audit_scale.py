"""Time and peak memory of the whole `raytab audit` command, on releases that pass, since those take longest.

python benchmarks/audit_scale.py [--beside CHECKOUT] [CASE ...]

A case is ROWS, for Berka rows, or ROWSxCOLUMNS, for random numbers and labels. With --beside, each case is also run
by the code in another checkout.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import THIS_CHECKOUT, data_folder, run_checkout

ROLES = ("train", "holdout", "reference", "synthetic")


def stacked(name: str) -> pd.DataFrame:
    return pd.concat(pd.read_csv(path) for path in sorted(data_folder().glob(f"midst/train/*/{name}")))


def berka(rows: int) -> list[pd.DataFrame]:
    real = stacked("train_with_id.csv").drop_duplicates("trans_id").sample(frac=1, random_state=0)
    return [*(real[part * rows : (part + 1) * rows] for part in range(3)), stacked("trans_synthetic.csv")[:rows]]


def random_tables(rows: int, columns: int) -> list[pd.DataFrame]:
    rng = np.random.default_rng(0)
    numbers = {f"number_{j}": rng.lognormal(size=4 * rows).round(3) for j in range(columns // 2)}
    labels = {f"label_{j}": rng.choice(list("abcde"), 4 * rows) for j in range(columns // 2)}
    return [pd.DataFrame(numbers | labels)[part::4] for part in range(4)]


def main(cases: list[str], beside: str | None) -> None:
    checkouts = {"here": THIS_CHECKOUT} | ({"beside": Path(beside)} if beside else {})
    for case in cases:
        rows, _, columns = case.partition("x")
        tables = random_tables(int(rows), int(columns)) if columns else berka(int(rows))
        with tempfile.TemporaryDirectory() as folder:
            command = ["audit", "--out", folder]
            command += [] if columns else ["--preset", "berka"]
            for role, table in zip(ROLES, tables, strict=True):
                table.to_csv(Path(folder, f"{role}.csv"), index=False)
                command += [f"--{role}", f"{folder}/{role}.csv"]
            for name, checkout in checkouts.items():
                took, peak = run_checkout(checkout, *command)
                print(f"{case}, {name}: {took:.0f} s, {peak:.2f} GiB", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--beside")
    parser.add_argument("cases", nargs="*", default=["20000", "200000", "5000x20", "5000x200"])
    main(**vars(parser.parse_args()))
