"""`jobs/berka-small.yaml` from an empty store: against eager float32, on one core, without Ray, and over seeds."""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from timing import data_folder, run_command

from raytab import Result
from raytab.engine.cluster.runtime import WORKER_ENVIRONMENT
from raytab.engine.lab import LocalLab
from raytab.engine.store import Store
from raytab.report import write_report
from raytab.support.devices import best_device, has_bfloat16
from raytab.support.folders import Folder
from raytab.workflows.assess import assess
from raytab.workflows.run.population import read_population
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.settings import RunJob, read_job

HERE = Path(__file__).resolve().parent
WAYS = {
    "raytab": {},
    "eager": {"name": "eager:EagerTabDDPM", "precision": "float32"},
    "rounded": {"name": "rounded:RoundedTabDDPM", "precision": "bfloat16"},
}
FLOAT32_CLASSIFIERS = {
    f"attack_settings.tf_{access}_box.classifier.precision": "float32" for access in ("white", "black")
}
COMPARED = ["tf_white_box", "residuals_white_box", "neighbors", "dcr_diff"]  # these need no proxies


def run(
    changes: dict[str, Any], way: str = "raytab", core: int | None = None, ray: bool = True
) -> tuple[float, Result]:
    files = str(data_folder() / "midst/train/*/train_with_id.csv")
    changes = {"data.path": files, **(FLOAT32_CLASSIFIERS if way == "eager" else {}), **changes}
    job = read_job(HERE.parent / "jobs/berka-small.yaml", changes)
    job["generator"] |= WAYS[way]
    with tempfile.TemporaryDirectory() as out:
        (job_file := Path(out, "job.yaml")).write_text(yaml.safe_dump(job))
        pinned = [] if core is None else ["taskset", "--cpu-list", str(core)]
        program = ["-m", "raytab", "run", str(job_file), "--out", out] if ray else [__file__, str(job_file), out]
        paths = [str(HERE), str(HERE.parent), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
        environment |= {} if ray else WORKER_ENVIRONMENT | {"OMP_NUM_THREADS": "1"}
        return run_command([*pinned, sys.executable, *program], environment)[0], Result.load(out)


def run_without_ray(job_file: str, out: str) -> None:
    job = RunJob.parse(read_job(job_file, {}))
    result = assess(prepare_run(job, read_population(job.data)), LocalLab(Store.at(Path(out, "store"))))
    result.save(out)
    write_report(result, Folder.at(out))


def figures(result: Result) -> dict[str, float]:
    aucs = {f"{name} AUC": result.attacks[name].auc for name in COMPARED}
    tprs = {f"{name} TPR at 10%": result.attacks[name].tpr_at_fpr["0.1"] for name in COMPARED}
    return aucs | tprs | {"column shapes": result.quality.shape, "pair trends": result.quality.pair_trends}


def show_figures(results: dict[tuple[int, str], Result]) -> None:
    print(pd.DataFrame({key: figures(result) for key, result in results.items()}).round(4).to_string(), flush=True)


def time_whole_run() -> None:
    fast, ours = run({})
    print(f"\nwhole run: raytab {fast:.0f} s", flush=True)
    slow, eager = run({}, "eager")
    print(f"whole run: eager {slow:.0f} s, {slow / fast:.2f}× as long")
    show_figures({(0, "raytab"): ours, (0, "eager"): eager})


def time_one_core() -> None:
    """Side by side on two cores, so that a slow spell of the machine falls on both."""
    with ThreadPoolExecutor() as threads:
        cores = zip(sorted(os.sched_getaffinity(0)), (True, False), strict=False)
        (with_ray, result), (without, _) = threads.map(lambda place: run({}, "raytab", *place), cores)
    print(f"\none core: {with_ray:.0f} s, and {without:.0f} s without Ray, which takes {1 - without / with_ray:.1%}")
    print(result.tables()["attacks"].round(3).to_string(), result.worst_case, sep="\n", flush=True)


def compare_seeds() -> None:
    ways = ("raytab" if has_bfloat16(best_device()) else "rounded", "eager")
    smaller = {"targets.count": 1, "shadows.count": 1, "generator.steps": 4000, "attacks": COMPARED}
    for seed in range(3):
        show_figures({(seed, way): run(smaller | {"seed": seed}, way)[1] for way in ways})


if __name__ == "__main__":
    run_without_ray(*sys.argv[1:])
