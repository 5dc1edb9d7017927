"""The demo: the main job, at a size that ends in a minute or two, on rows that scikit-learn ships."""

from typing import Any

import pandas as pd
from sklearn.datasets import load_diabetes

DEMO_JOB: dict[str, Any] = {
    "generator": {
        "name": "tabddpm",
        "layers": [192, 192, 192],
        "steps": 1500,
        "batch_size": 128,
        "learning_rate": 4e-3,
    },
    "targets": {"count": 2, "rows": 64, "synthetic_ratio": 4},
    "shadows": {"count": 3},
    "attack_settings": {
        name: {"classifier": {"steps": 300, "batch_size": 250}} for name in ("tf_white_box", "tf_black_box")
    },
}


def demo_patients() -> pd.DataFrame:
    """442 diabetes patients (Efron, Hastie, Johnstone and Tibshirani, 2004)."""
    return load_diabetes(as_frame=True, scaled=False).frame
