"""Whole commands on small inputs, here and in another checkout, taking turns.

python benchmarks/small_jobs.py CHECKOUT [run] [study] [audit]
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
import yaml
from timing import THIS_CHECKOUT, data_folder, run_checkout

ROWS = 2000
TURNS = {"run": 1, "study": 4, "audit": 4}
JOB = {
    "generator": {"name": "tabddpm", "layers": [32, 32], "steps": 200, "timesteps": 50, "batch_size": 64},
    "targets": {"count": 1, "rows": 100},
    "shadows": 2,
}
SIX_CELLS = {"factors": {"generator.steps": [100, 200, 300]}, "seeds": [0, 1]}


def commands(folder: Path) -> dict[str, list[str]]:
    """Write the inputs, and return each command's arguments. The audit finds no leak, so it also plants some."""
    rows = pd.read_csv(data_folder() / "midst/train/tabddpm_1/train_with_id.csv").sample(frac=1, random_state=0)
    audit = ["audit", "--preset", "berka"]
    for part, role in enumerate(("train", "holdout", "synthetic")):
        rows[part * ROWS : (part + 1) * ROWS].to_csv(folder / f"{role}.csv", index=False)
        audit += [f"--{role}", str(folder / f"{role}.csv")]
    job = JOB | {"data": {"path": str(folder / "train.csv"), "preset": "berka"}}
    (folder / "run.yaml").write_text(yaml.safe_dump(job))
    (folder / "study.yaml").write_text(yaml.safe_dump(job | {"study": SIX_CELLS}))
    return {name: [name, str(folder / f"{name}.yaml")] for name in ("run", "study")} | {"audit": audit}


def main(beside: str, *names: str) -> None:
    checkouts = (THIS_CHECKOUT, Path(beside))
    with tempfile.TemporaryDirectory() as folder:
        known = commands(Path(folder))
        for name in names or known:
            # Single times vary by more than the margins in question, so each side counts its best of several turns.
            turns = [
                [run_checkout(side, *known[name], "--out", tempfile.mkdtemp(dir=folder))[0] for side in checkouts]
                for _ in range(TURNS[name])
            ]
            ours, theirs = map(min, zip(*turns, strict=True))
            print(f"{name}: {ours:.1f} s here, {theirs:.1f} s beside, {ours / theirs:.2f}")
            print("  each turn:", ", ".join(f"{here:.1f} and {there:.1f}" for here, there in turns), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
