"""Small seeded tables for tests."""

import numpy as np
import pandas as pd

from raytab.tables import read_tables

# On 40 rows this learns them by heart, in a few seconds.
OVERFITTED = {
    "name": "tabddpm",
    "layers": [128, 128, 128],
    "timesteps": 50,
    "steps": 1200,
    "batch_size": 128,
    "learning_rate": 5e-3,
}


def patients(rows, seed=0):
    """Independent draws from one distribution, with a column of every kind."""
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 90, rows)
    return pd.DataFrame(
        {
            "age": age,
            "weight": (50 + 0.4 * age + rng.normal(0, 9, rows)).round(2),
            "dose": np.where(rng.random(rows) < 0.2, np.nan, rng.lognormal(2, 1, rows).round(3)),
            "ward": rng.choice(["None", "north", "south", "NA"], rows, p=[0.4, 0.3, 0.26, 0.04]),
            "admitted": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1500, rows), unit="D"),
            "smoker": rng.random(rows) < age / 120,
        }
    )


def table_of(frame):
    return read_tables({"train": frame}).tables["train"]
