"""Boosted trees that correct an unlearned score, which is the last column of their features."""

from dataclasses import dataclass

import numpy as np
import torch
import xgboost
from sklearn.linear_model import LogisticRegression


@dataclass(frozen=True)
class Trees:
    """Starting from the unlearned score, they do no worse than it when there are few rows to learn from."""

    booster: xgboost.Booster
    slope: float
    intercept: float

    @classmethod
    def fit(cls, features: np.ndarray, is_member: np.ndarray, seed: int) -> "Trees":
        unlearned = np.nan_to_num(features[:, -1:]).astype(float)
        line = LogisticRegression().fit(unlearned, is_member)
        settings = {
            "objective": "binary:logistic",
            "eta": 0.04,
            "max_depth": 4,
            "lambda": min(30, len(features) / 50),
            "min_child_weight": 2,
            "subsample": 0.7,
            "colsample_bytree": float(np.clip(100 / features.shape[1], 0.1, 0.4)),
            "max_bin": 64,
            "seed": seed,
            "nthread": torch.get_num_threads(),
        }
        data = xgboost.QuantileDMatrix(features, is_member, base_margin=line.decision_function(unlearned), max_bin=64)
        # Many features hold more to learn, and take more rounds.
        rounds = int(np.clip(np.sqrt(features.size / 40), 20, 150 if features.shape[1] < 100 else 400))
        return cls(xgboost.train(settings, data, rounds), line.coef_.item(), line.intercept_.item())

    def score(self, features: np.ndarray) -> np.ndarray:
        margin = self.slope * np.nan_to_num(features[:, -1]) + self.intercept
        return self.booster.inplace_predict(features, base_margin=margin, predict_type="margin")
