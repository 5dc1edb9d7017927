"""MAMA-MIA beside the other attacks from files, on dpmm's PrivBayes and three targets of 1,000 Adult rows.

python benchmarks/marginals.py DPMM_PYTHON STORE [EPSILON...]
"""

import sys
from pathlib import Path

from timing import data_folder

from raytab.engine.lab import LocalLab
from raytab.engine.store import Store
from raytab.workflows.assess import assess
from raytab.workflows.run.population import read_population
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.settings import RunJob

PROGRAM = Path(__file__).parents[1] / "examples/dpmm_privbayes.py"
JOB = {
    "targets": {"count": 3, "rows": 1000},
    "shadows": 0,
    "attacks": ["mama_mia", "subsets", "subsets_known_members", "linkage", "dcr_diff", "domias", "classifier"],
    "risks": [],
    "quality": False,
}


def main(python: str, store: str, *epsilons: str) -> None:
    for epsilon in epsilons or ("10", "1000"):
        command = [python, str(PROGRAM), "{train}", "{out}", "{rows}", "{seed}", epsilon, "data"]
        data = {"path": str(data_folder() / "tables/adult.data"), "header": False}
        job = RunJob.parse(JOB | {"data": data, "generator": {"name": "command", "command": command}})
        result = assess(prepare_run(job, read_population(job.data)), LocalLab(Store.at(store)))
        print(f"ε = {epsilon}: the best AUC by chance is {result.worst_case.chance_auc:.3f}")
        for name, attack in result.attacks.items():
            print(f"  {name:<22} AUC {attack.auc:.3f}  TPR at 10% {attack.tpr_at_fpr['0.1']:.3f}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
