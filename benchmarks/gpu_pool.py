"""How busy a job keeps eight declared GPUs on two nodes, and how the driver's memory grows with the shadows.

python benchmarks/gpu_pool.py [SHADOWS ...]

The nodes are real, and all on this machine. The models only wait, so this measures raytab's scheduling and no GPU.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))
from tests.heads import cluster  # noqa: E402

NODES = 2
GPUS_PER_NODE = 4
MODELS_PER_GPU = 2  # as for any generator whose memory cannot be measured
MODEL_SECONDS = 30


def run_job(folder: Path, shadows: int) -> tuple[pd.DataFrame, float]:
    """Return when and where each model trained, and the driver's peak memory in GiB."""
    pd.DataFrame(np.random.default_rng(0).normal(size=(5000, 8))).rename(columns=str).to_parquet(
        folder / "rows.parquet"
    )
    job = {
        "data": {"path": "rows.parquet"},
        "generator": {"name": "benchmarks.waiting:Waiting", "seconds": MODEL_SECONDS, "log": str(folder / "log")},
        "targets": {"count": 1, "rows": 100},
        "shadows": shadows,
        "attacks": ["neighbors"],
        "quality": False,
    }
    (folder / "job.yaml").write_text(yaml.safe_dump(job))
    with cluster(cpus=0) as nodes:
        for _ in range(NODES):
            nodes.add_node(cpus=GPUS_PER_NODE * MODELS_PER_GPU, gpus=GPUS_PER_NODE)
        command = [sys.executable, "-m", "raytab", "run", "job.yaml", "--address", nodes.address]
        driver = subprocess.Popen(command, cwd=folder, env=nodes.environment, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(driver.pid, 0)
    if status:
        sys.exit("The job failed.")
    return pd.DataFrame(map(json.loads, (folder / "log").read_text().splitlines())), usage.ru_maxrss / 2**20


def busy_share(models: pd.DataFrame) -> tuple[float, float]:
    """Return the share of GPU time with a model on the GPU, and the share of the models' places that were filled.

    Both run from the start of the first model to the end of the last.
    """
    gpu_seconds = NODES * GPUS_PER_NODE * (models["end"].max() - models["start"].min())
    occupied = 0.0
    for _, on_gpu in models.sort_values("start").groupby("gpu"):
        earlier_end = on_gpu["end"].cummax().shift(fill_value=0)
        occupied += (on_gpu["end"] - np.maximum(on_gpu["start"], earlier_end)).clip(lower=0).sum()
    return occupied / gpu_seconds, (models["end"] - models["start"]).sum() / (MODELS_PER_GPU * gpu_seconds)


if __name__ == "__main__":
    for count in [int(argument) for argument in sys.argv[1:]] or [20, 200]:
        with tempfile.TemporaryDirectory() as scratch:
            trained, peak = run_job(Path(scratch), count)
        busy, filled = busy_share(trained)
        print(
            f"{count} shadows on {trained['gpu'].nunique()} GPUs: busy {busy:.1%}, places filled {filled:.1%}, "
            f"driver {peak:.2f} GiB",
            flush=True,
        )
