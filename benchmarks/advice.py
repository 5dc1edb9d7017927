"""Whether raytab's advice holds when it is followed.

python benchmarks/advice.py holdout [TRIALS]    harmless releases, at the budget that `split` says its sizes allow
python benchmarks/advice.py remedies DIR...     each DIR has train.csv, holdout.csv and synthetic.csv
"""

import sys
import time
from collections import Counter
from pathlib import Path

import pandas as pd
from timing import data_folder

import raytab

ADULT = "age work fnlwgt school years married job family race sex gain loss hours country income".split()  # noqa: SIM905
PEOPLE = 1400


def holdout(trials: int) -> None:
    """Split some of Adult, and audit as many other real rows as were set aside for training."""
    adult = pd.read_csv(data_folder() / "tables/adult.data", names=ADULT, skipinitialspace=True).drop_duplicates()
    counts: Counter[str] = Counter()
    for seed in range(trials):
        rows = adult.sample(frac=1, random_state=seed)
        parts = raytab.split(rows[:PEOPLE], max_auc=0.5, max_tpr=(0.01, 0.01), max_risk=0.01, seed=seed)
        budget = parts.holdout_size.reachable
        fresh = rows[PEOPLE : PEOPLE + len(parts.train)]
        settings = {"budget": budget.model_dump(), "quality": False, "remedies": False, "seed": seed}
        result = raytab.audit(parts.train, parts.holdout, fresh, reference=parts.reference, settings=settings)
        highest = {name: max(f.high for f in result.findings if f.measure == name) for name in budget.limits}
        counts.update([result.verdict, *(name for name, limit in budget.limits.items() if highest[name] <= limit)])
        print(seed, result.verdict, {name: round(high, 3) for name, high in highest.items()}, flush=True)
    print(f"Budget {budget.limits}. Of {trials} releases: {dict(counts)}")


def remedies(folder: Path) -> None:
    """Audit a release, make the first change that is advised, and audit the result with another seed."""
    real = folder / "train.csv", folder / "holdout.csv"
    settings = {"budget.max_auc": 0.6, "risks": [], "quality": False}
    start = time.process_time()
    first = raytab.audit(*real, folder / "synthetic.csv", settings=settings)
    print(f"{folder.name}: {first.verdict}, AUC {first.worst_case.auc:.3f}, {time.process_time() - start:.0f} CPU s")
    if not first.advice:
        return
    for remedy in first.advice.remedies:
        print(f"  {' '.join(remedy.arguments)}: {remedy.verdict}. {' '.join(remedy.reasons)}")
    if not first.advice.remedies:
        print(f"  {first.advice.obstacle}")
        return
    start = time.process_time()
    changed = raytab.amend(folder / "synthetic.csv", first.advice.remedies[0]).table
    again = raytab.audit(*real, changed, seed=1, settings=settings | {"remedies": False})
    print(f"  afresh: {again.verdict}, AUC {again.worst_case.auc:.3f}, {time.process_time() - start:.0f} CPU s")


if __name__ == "__main__":
    if sys.argv[1] == "holdout":
        holdout(int(sys.argv[2]) if sys.argv[2:] else 20)
    else:
        for name in sys.argv[2:]:
            remedies(Path(name))
