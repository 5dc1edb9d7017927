"""Positive and negative controls on real tables, too slow for the tests.

python benchmarks/controls.py tables            every table: a copy, and fresh real rows
python benchmarks/controls.py false-alarms N    200 no-leak audits of N members
"""

import sys

import numpy as np
import pandas as pd
from scipy.stats import binom
from timing import data_folder

import raytab
from raytab.tables import TableOptions
from raytab.tables.io.files import read_frame

HEADERLESS = ("adult.data", "abalone.csv", "cal_housing.data", "naval_propulsion.txt")
AUDITS = 200


def read(name: str) -> pd.DataFrame:
    [path] = (data_folder() / "tables").rglob(name)
    return read_frame(path, name, TableOptions(header=name not in HEADERLESS))


def quarters(frame: pd.DataFrame, rows: int, seed: int) -> list[pd.DataFrame]:
    drawn = frame.sample(4 * min(rows, len(frame) // 4), random_state=seed)
    return [drawn[start::4] for start in range(4)]


def tables() -> None:
    for path in sorted(path for path in (data_folder() / "tables").rglob("*") if path.is_file()):
        train, holdout, reference, fresh = quarters(read(path.name), 1000, seed=0)
        print(f"{path.name:<24} {len(train):>5} rows", end="")
        for name, synthetic in (("copy", train), ("fresh", fresh)):
            result = raytab.audit(train, holdout, synthetic, reference=reference, max_auc=0.6)
            print(
                f"   {name}: {result.verdict:<12} AUC {result.worst_case.auc:.3f}, {len(result.failed)} failed", end=""
            )
        print("", *result.warnings, flush=True)


def false_alarms(members: int) -> None:
    frames = [read(name) for name in ("adult.data", "abalone.csv", "winequality-white.csv", "birdstrikes.csv")]
    worst = []
    for seed in range(AUDITS):
        train, holdout, reference, fresh = quarters(frames[seed % len(frames)], members, seed)
        result = raytab.audit(train, holdout, fresh, reference=reference, seed=seed, settings={"quality": False})
        if result.failed:
            sys.exit(f"seed {seed}: {result.failed}")
        worst.append(result.worst_case)
    print(
        f"{members} members, {len(result.attacks)} attacks: p < 0.05 in "
        f"{sum(w.p_value < 0.05 for w in worst)} of {AUDITS} "
        f"audits (chance allows {binom.isf(0.025, AUDITS, 0.05):.0f}), and the lower bound is over 0.5 in "
        f"{sum(w.auc_ci[0] > 0.5 for w in worst)}. Mean worst-case AUC {np.mean([w.auc for w in worst]):.3f}, "
        f"mean chance level {np.mean([w.chance_auc for w in worst]):.3f}."
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["tables"]:
        tables()
    elif len(sys.argv) == 3 and sys.argv[1] == "false-alarms":
        false_alarms(int(sys.argv[2]))
    else:
        sys.exit(__doc__)
