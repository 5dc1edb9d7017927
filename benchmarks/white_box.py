"""The white-box attacks on `jobs/berka-small.yaml`: what each finds, and how long it takes once the targets exist.

python benchmarks/white_box.py [--table berka|adult|housing] [--store DIR] [--beside CHECKOUT] [SEED ...]

Without --beside it scores the attacks, and needs no Ray. With it, it times the fine-tuned copy against that checkout's
calibrated residuals, and against midst-toolkit if that can be imported. Run it with OMP_NUM_THREADS=1.
"""

import argparse
import importlib.util
import json
import os
import shutil
import tempfile
from pathlib import Path

import pandas as pd
import yaml
from timing import THIS_CHECKOUT, data_folder, run_checkout, seconds

from raytab.attacks.diffusion.probes import Losses
from raytab.attacks.suite import plan_attacks, run_attacks
from raytab.engine.building import entry_kind
from raytab.engine.lab import LocalLab, load_denoiser
from raytab.engine.store import Store
from raytab.generators.specs import with_inputs
from raytab.metrics.leakage.roc import Roc
from raytab.workflows.case import Case
from raytab.workflows.run.population import read_population
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.settings import RunJob, read_job

TABLES = {
    "berka": ("midst/train/*/train_with_id.csv", {"preset": "berka"}),
    "adult": ("tables/adult.data", {"header": False}),
    "housing": ("tables/ctr23/cal_housing.data", {"header": False}),
}
NEW, RESIDUALS, TARTAN_FEDERER = "fine_tuned_white_box", "residuals_white_box", "tf_white_box"


def job_content(table: str, seed: int, attack: str, control: bool = False) -> dict:
    path, options = TABLES[table]
    changes = {"seed": seed, "attacks": [attack], "targets.control": control, "quality": False}
    return read_job(THIS_CHECKOUT / "jobs/berka-small.yaml", changes) | {
        "data": {"path": str(data_folder() / path), **options}
    }


def prepare(content: dict) -> Case:
    job = RunJob.parse(content)
    return prepare_run(job, read_population(job.data))


def score(case: Case, lab: LocalLab) -> dict[str, float]:
    lab.build(plan_attacks(case.selection.planned, case.challenges))
    scored, failed = run_attacks(case.selection.planned, case.challenges, lab, lambda done: None)
    assert not failed, failed
    [scores] = scored.values()
    roc = Roc.of(scores.variants[0], case.candidates.is_member)
    return {"AUC": roc.auc, "TPR at 1%": roc.tpr(0.01), "TPR at 10%": roc.tpr(0.1)}


def compare_scores(table: str, store: Path, seeds: list[int]) -> None:
    lab = LocalLab(Store.at(store))
    figures = []
    for seed in seeds:
        for attack, control in ((NEW, False), (RESIDUALS, False), (TARTAN_FEDERER, False), (NEW, True)):
            case = prepare(job_content(table, seed, attack, control))
            figures.append({"attack": "control" if control else attack} | score(case, lab))
            print(f"seed {seed}: {figures[-1]}", flush=True)
    print(pd.DataFrame(figures).groupby("attack", sort=False).mean().round(3).to_string())


def time_command(checkout: Path, content: dict, store: Path, case: Case) -> float:
    """Time `raytab run` on a store that holds only the targets and their samples."""
    with tempfile.TemporaryDirectory() as out:
        for spec in with_inputs(target.synthetic for target in case.targets):
            (folder := Path(out, "store", entry_kind(spec))).mkdir(parents=True, exist_ok=True)
            shutil.copy(store / entry_kind(spec) / spec.key, folder)
        Path(out, "job.yaml").write_text(yaml.safe_dump(content))
        took, _ = run_checkout(checkout, "run", f"{out}/job.yaml", "--out", out)
        assert json.loads(Path(out, "result.json").read_text())["models_reused"] == len(case.targets)
    return took


def time_toolkit(case: Case, store: Path) -> float:
    """Time one shadow's training and 120 rows' features, and scale them to the job. Its classifier is left out."""
    from toolkit import same_work

    shadow = case.shadows[0]
    model = load_denoiser(Store.at(store), case.targets[0].model.key)
    work = same_work(model, shadow.training, Losses(300, None, seed=0), model.recipe.steps)
    rows = len(case.candidates) + len(case.shadows) * len(shadow.candidates)
    features = sum(seconds(work["features"]) for _ in range(10))
    return len(case.shadows) * seconds(work["training"]) + features * rows / 120


def compare_times(table: str, store: Path, seed: int, beside: Path) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    content = job_content(table, seed, RESIDUALS)
    case = prepare(content)
    LocalLab(Store.at(store)).build(target.synthetic for target in case.targets)
    ours = time_command(THIS_CHECKOUT, job_content(table, seed, NEW), store, case)
    print(f"{NEW}: {ours:.0f} s on one core", flush=True)
    theirs = time_command(beside, content, store, case)
    print(f"{RESIDUALS} beside: {theirs:.0f} s, of which that is {ours / theirs:.2f}", flush=True)
    if importlib.util.find_spec("midst_toolkit"):
        theirs = time_toolkit(case, store)
        print(f"midst-toolkit: at least {theirs:.0f} s, of which that is {ours / theirs:.2f}")


def main(table: str, store: Path | None, beside: Path | None, seeds: list[int]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if beside:
            compare_times(table, store or Path(folder), seeds[0], beside)
        else:
            compare_scores(table, store or Path(folder), seeds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--table", choices=TABLES, default="berka")
    parser.add_argument("--store", type=Path)
    parser.add_argument("--beside", type=Path)
    parser.add_argument("seeds", nargs="*", type=int, default=[0, 1, 2])
    main(**vars(parser.parse_args()))
