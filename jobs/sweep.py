"""Submit one job for each generator, and compare their leakage.

    python jobs/sweep.py http://127.0.0.1:8265 /shared/patients.csv /shared/sweep smote ctgan tvae

The jobs run side by side and share a store, so a second sweep trains only what is new.
"""

import argparse
import sys
from pathlib import Path

import raytab

parser = argparse.ArgumentParser(description="Compare generators' leakage on a Ray cluster.")
parser.add_argument("address", help="the cluster's dashboard")
parser.add_argument("data", help="a table that the cluster can read")
parser.add_argument("shared", help="a folder or bucket that both the cluster and this machine can reach")
parser.add_argument("generators", nargs="+")
arguments = parser.parse_args()

submissions = {
    generator: raytab.submit(
        Path(__file__).with_name("low-data.yaml"),
        address=arguments.address,
        settings={"data.path": arguments.data, "generator": generator},
        out=f"{arguments.shared}/{generator}",
        store=f"{arguments.shared}/store",
    )
    for generator in arguments.generators
}

failed = False
for generator, submission in submissions.items():
    if status := submission.wait():
        print(f"{generator:<12} exit status {status}: raytab job logs {submission.id} --address {arguments.address}")
        failed = True
        continue
    worst = raytab.Result.load(submission.fetch(Path("raytab-out", "sweep", generator))).worst_case
    print(f"{generator:<12} worst-case AUC {worst.auc:.3f} ({worst.attack}); by chance {worst.chance_auc:.3f}")
sys.exit(failed)
