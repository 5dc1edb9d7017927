"""White-box attacks on one TabDDPM of the paper's size, with two shadows, on one GPU and without Ray.

python benchmarks/full_size.py TRANSACTIONS [KEY=VALUE ...]

TRANSACTIONS is Berka's table, or a glob of its parts. The other arguments change `jobs/berka.yaml`.
"""

import sys
import tempfile
import time
from pathlib import Path

from raytab.engine.lab import LocalLab
from raytab.engine.store import Store
from raytab.generators.specs import ModelSpec
from raytab.support.settings import parse_assignments
from raytab.workflows.assess import assess
from raytab.workflows.run.population import read_population
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.settings import RunJob, read_job

JOB = Path(__file__).parents[1] / "jobs/berka.yaml"
# With so few models, every training row is scored and learnt from.
CHANGES = {
    "targets.count": 1,
    "targets.challenge": 40_000,
    "shadows.count": 2,
    "shadows.challenge": 40_000,
    "attacks": ["tf_white_box", "residuals_white_box"],
    "quality": False,
}


def main(path: str, assignments: list[str]) -> None:
    job = RunJob.parse(read_job(JOB, CHANGES | {"data.path": path} | parse_assignments(assignments)))
    case = prepare_run(job, read_population(job.data))
    with tempfile.TemporaryDirectory() as folder:
        lab = LocalLab(Store.at(folder))
        for spec in case.plan:
            start = time.perf_counter()
            lab.build([spec])
            lab.require([spec])
            steps = f" for {spec.recipe.steps:,} steps" if isinstance(spec, ModelSpec) else ""
            print(f"{spec.name}: {time.perf_counter() - start:.1f} s{steps}", flush=True)
        start = time.perf_counter()
        result = assess(case, lab)
    print(f"Attacks and statistics: {time.perf_counter() - start:.0f} s. Devices: {set(result.devices.values())}")
    for name, attack in result.attacks.items():
        rates = "  ".join(f"TPR at {fpr}: {attack.tpr_at_fpr[fpr]:.3f}" for fpr in ("0.1", "0.01"))
        print(f"{name:<22} AUC {attack.auc:.3f}  {rates}")
    print(*result.failed.items(), *result.warnings, sep="\n")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2:])
