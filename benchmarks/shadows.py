"""What each shadow costs beyond its own training: time, and the driver's memory.

python benchmarks/shadows.py [COUNT ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from timing import run_raytab

JOB = {
    "generator": {"name": "tabddpm", "layers": [16], "steps": 10, "timesteps": 10, "batch_size": 32},
    "targets": {"count": 1, "rows": 100},
    "attacks": ["tf_white_box"],
    "attack_settings": {"tf_white_box": {"classifier": {"steps": 10}}},
    "quality": False,
    "resources": {"cpus_per_model": 1},  # with a setting, even a small job runs on Ray
}


def main(counts: list[int]) -> None:
    times = []
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            rows, job = Path(folder, "rows.parquet"), Path(folder, "job.yaml")
            pd.DataFrame(np.random.default_rng(0).normal(size=(5000, 8))).rename(columns=str).to_parquet(rows)
            job.write_text(yaml.safe_dump(JOB | {"data": {"path": str(rows)}, "shadows": count}))
            took, peak = run_raytab("run", str(job), "--out", folder)
        times.append(took)
        print(f"{count} shadows: {took:.0f} s, largest process {peak:.2f} GiB", flush=True)
    if len(counts) > 1:
        print(f"Each further shadow, with its features: {(times[-1] - times[0]) / (counts[-1] - counts[0]):.2f} s")


if __name__ == "__main__":
    main([int(count) for count in sys.argv[1:]] or [20, 200])
