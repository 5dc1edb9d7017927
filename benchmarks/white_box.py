"""The white-box attacks on `jobs/berka-small.yaml`: what each finds, and the CPU time that it takes given the targets.

python benchmarks/white_box.py [--table berka|adult] [--store DIR] [SEED ...]

It needs no Ray. Run it with OMP_NUM_THREADS=1. A model that `--store` already holds is not timed.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd
from timing import data_folder

from raytab.attacks.suite import plan_attacks, run_attacks
from raytab.engine.lab import LocalLab
from raytab.engine.store import Store
from raytab.generators.specs import with_inputs
from raytab.metrics.leakage.roc import Roc
from raytab.workflows.case import Case
from raytab.workflows.run.population import read_population
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.settings import RunJob, read_job

JOB = Path(__file__).parents[1] / "jobs/berka-small.yaml"
TABLES = {
    "berka": ("midst/train/*/train_with_id.csv", {"preset": "berka"}),
    "adult": ("tables/adult.data", {"header": False}),
}
NEW = "fine_tuned_white_box"
ATTACKS = [NEW, "residuals_white_box", "tf_white_box"]


def prepare(table: str, seed: int, control: bool) -> Case:
    path, options = TABLES[table]
    given = read_job(JOB, {"seed": seed, "attacks": ATTACKS, "targets.control": control})
    job = RunJob.parse(given | {"data": {"path": str(data_folder() / path), **options}})
    return prepare_run(job, read_population(job.data))


def measure(case: Case, name: str, lab: LocalLab, training_seconds: dict[str, float]) -> dict[str, float]:
    """Return one attack's figures. `training_seconds` keeps each model's time, for the attacks that share it."""
    lab.build(target.model for target in case.targets)
    attack = {name: case.selection.planned[name]}
    plan = with_inputs(plan_attacks(attack, case.challenges))
    for spec in lab.missing(plan):
        start = time.process_time()
        lab.build([spec])
        training_seconds[spec.key] = time.process_time() - start
    start = time.process_time()
    scored, failed = run_attacks(attack, case.challenges, lab, lambda done: None)
    assert not failed, failed
    seconds = time.process_time() - start + sum(training_seconds.get(spec.key, 0) for spec in plan)
    roc = Roc.of(scored[name].variants[0], case.candidates.is_member)
    return {"AUC": roc.auc, "TPR at 1%": roc.tpr(0.01), "TPR at 10%": roc.tpr(0.1), "CPU seconds": seconds}


def main(table: str, store: str | None, seeds: list[int]) -> None:
    figures = []
    with tempfile.TemporaryDirectory() as folder:
        lab = LocalLab(Store.at(store or folder))
        for seed in seeds:
            cases = {control: prepare(table, seed, control) for control in (False, True)}
            training_seconds: dict[str, float] = {}
            for name, control in [*((name, False) for name in ATTACKS), (NEW, True)]:
                row = {"attack": "control" if control else name} | measure(cases[control], name, lab, training_seconds)
                print(f"seed {seed}: {row}", flush=True)
                figures.append(row)
    print(pd.DataFrame(figures).groupby("attack", sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--table", choices=TABLES, default="berka")
    parser.add_argument("--store")
    parser.add_argument("seeds", nargs="*", type=int, default=[0, 1, 2])
    main(**vars(parser.parse_args()))
