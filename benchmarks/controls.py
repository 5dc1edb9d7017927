"""Positive and negative controls on real tables, too slow for the tests.

python benchmarks/controls.py tables            every table: a copy, and fresh real rows
python benchmarks/controls.py leaks             each kind of leak in leak_kinds.py, on two tables
python benchmarks/controls.py false-alarms N    200 no-leak audits of N members
python benchmarks/controls.py grouped           100 no-leak audits of people with 1 to 30 rows
"""

import sys
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd
from leak_kinds import KINDS, leaky_tables
from scipy.stats import binom
from timing import data_folder

import raytab
from raytab.tables import TableOptions
from raytab.tables.io.files import read_frame

HEADERLESS = ("adult.data", "abalone.csv", "cal_housing.data", "naval_propulsion.txt")
AUDITS = 200

NO_REMEDIES = {"remedies": False}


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
            result = raytab.audit(train, holdout, synthetic, reference=reference, max_auc=0.6, settings=NO_REMEDIES)
            print(
                f"   {name}: {result.verdict:<12} AUC {result.worst_case.auc:.3f}, {len(result.failed)} failed", end=""
            )
        print("", *result.warnings, flush=True)


def leaks() -> None:
    frames = {"housing": read("cal_housing.data").astype(float), "Berka": transactions().drop(columns="account_id")}
    for kind in KINDS:
        print(f"{kind.__name__:<26}", end="")
        for name, frame in frames.items():
            result = raytab.audit(
                *leaky_tables(kind, frame, 2000), max_auc=0.6, settings=NO_REMEDIES | {"quality": False}
            )
            worst, doubts = result.worst_case, ", ".join(dict.fromkeys(doubt.code for doubt in result.doubts))
            print(f"  {name}: {result.verdict} {worst.auc:.3f} {worst.attack} ({doubts})", end="", flush=True)
        print()


def transactions() -> pd.DataFrame:
    """Return Berka's transactions, with its coded columns as labels."""
    frame = pd.concat(map(pd.read_csv, sorted(data_folder().glob("midst/train/*/train_with_id.csv"))[:12]))
    frame = frame.drop_duplicates("trans_id").drop(columns="trans_id")
    return frame.assign(**"code " + frame[["trans_type", "operation", "k_symbol", "bank"]].astype(str))


def false_alarms(members: int) -> None:
    frames = [read(name) for name in ("adult.data", "abalone.csv", "winequality-white.csv", "birdstrikes.csv")]
    draws = (quarters(frames[seed % len(frames)], members, seed) for seed in range(AUDITS))
    count_alarms(f"{members} members", draws, {})


def grouped_false_alarms() -> None:
    """Each audit has 60 Berka accounts a table, with 1 to 30 rows each. `max_rows` leaves about half of them out."""
    frame = transactions()
    sizes = frame["account_id"].value_counts()
    accounts = sizes.index[sizes >= 30]

    def draw(seed: int) -> list[pd.DataFrame]:
        rng = np.random.default_rng(seed)
        row_counts = pd.Series(rng.integers(1, 31, 240), rng.choice(accounts, 240, replace=False))
        rows = frame[frame["account_id"].isin(row_counts.index)].sample(frac=1, random_state=seed)
        rows = rows[rows.groupby("account_id").cumcount().to_numpy() < rows["account_id"].map(row_counts).to_numpy()]
        *real, fresh = (rows[rows["account_id"].isin(row_counts.index[start::4])] for start in range(4))
        return [*real, fresh.drop(columns="account_id")]

    count_alarms("Grouped", map(draw, range(AUDITS // 2)), {"data.group": "account_id", "max_rows": 500})


def count_alarms(title: str, draws: Iterable[list[pd.DataFrame]], settings: dict[str, object]) -> None:
    results = []
    for seed, (train, holdout, reference, fresh) in enumerate(draws):
        result = raytab.audit(
            train, holdout, fresh, reference=reference, seed=seed, settings={"quality": False} | settings
        )
        if result.failed:
            sys.exit(f"seed {seed}: {result.failed}")
        results.append(result)
    worst, audits = [result.worst_case for result in results], len(results)
    doubts = Counter(doubt.code for result in results for doubt in result.doubts)
    print(
        f"{title}, {len(result.attacks)} attacks: p < 0.05 in {sum(w.p_value < 0.05 for w in worst)} of {audits} "
        f"audits (chance allows {binom.isf(0.025, audits, 0.05):.0f}), exposure in {doubts['exposure']} (chance allows "
        f"{binom.isf(0.025, audits, 0.01):.0f}), and the lower bound is over 0.5 in "
        f"{sum(w.auc_ci[0] > 0.5 for w in worst)}. Mean worst-case AUC {np.mean([w.auc for w in worst]):.3f}, "
        f"mean chance level {np.mean([w.chance_auc for w in worst]):.3f}. Doubts: {dict(doubts)}."
    )


if __name__ == "__main__":
    commands = {"tables": tables, "leaks": leaks, "grouped": grouped_false_alarms}
    if len(sys.argv) == 2 and sys.argv[1] in commands:
        commands[sys.argv[1]]()
    elif len(sys.argv) == 3 and sys.argv[1] == "false-alarms":
        false_alarms(int(sys.argv[2]))
    else:
        sys.exit(__doc__)
