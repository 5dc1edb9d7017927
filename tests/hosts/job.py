"""The job that every test runs, and the scores that it must give."""

import pandas as pd

from tests.samples import OVERFITTED, patients

TEAM = "s3://lab/team"
JOB = {
    "data": {"path": f"{TEAM}/rows.csv"},
    "generator": OVERFITTED | {"name": "tests.hosts.pausing:Pausing", "steps": 400},
    "targets": {"count": 1, "rows": 300},
    "shadows": 2,
    "attacks": ["dcr", "tf_white_box"],
    "attack_settings": {"tf_white_box": {"noises": 10, "classifier": {"steps": 20}}},
    "resources": {"checkpoint_seconds": 0},
    "quality": False,
}


def undisturbed_scores(laptop):
    """From the same job on one machine, with a store on its disk. It is run once."""
    scores = laptop.disk / "calm/scores.parquet"
    if not scores.exists():
        patients(1500).to_csv(laptop.disk / "rows.csv", index=False)
        laptop.run("python", "-m", "raytab", "run", "job.yaml", "--set=data.path=rows.csv", "--out=calm")
    return pd.read_parquet(scores)
