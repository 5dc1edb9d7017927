"""Time and peak memory of the whole `raytab audit` command, on Berka rows.

python benchmarks/audit_scale.py [ROWS ...]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from timing import data_folder, run_raytab


def stacked(name: str) -> pd.DataFrame:
    return pd.concat(pd.read_csv(path) for path in sorted(data_folder().glob(f"midst/train/*/{name}")))


def main(sizes: list[int]) -> None:
    real = stacked("train_with_id.csv").drop_duplicates("trans_id").sample(frac=1, random_state=0)
    synthetic = stacked("trans_synthetic.csv")
    for rows in sizes:
        tables = {"train": real[:rows], "holdout": real[rows : 2 * rows], "reference": real[2 * rows : 3 * rows]}
        with tempfile.TemporaryDirectory() as folder:
            command = ["audit", "--preset", "berka", "--out", folder]
            for role, table in (tables | {"synthetic": synthetic[:rows]}).items():
                table.to_csv(Path(folder, f"{role}.csv"), index=False)
                command += [f"--{role}", f"{folder}/{role}.csv"]
            took, peak = run_raytab(*command)
            print(f"{rows:,} rows: {took:.0f} s, {peak:.2f} GiB", flush=True)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [20_000, 200_000])
