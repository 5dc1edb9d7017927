"""A generator of one's own: training rows with noise on their numbers. It leaks, as an audit will show.

As a class, it is `examples.jitter:Jitter`. As a program: python examples/jitter.py TRAIN OUT ROWS SEED
"""

import sys

import numpy as np
import pandas as pd


class Jitter:
    def __init__(self, noise: float = 0.1) -> None:
        self.noise = noise

    def fit(self, frame: pd.DataFrame, seed: int) -> None:
        self.frame = frame

    def sample(self, rows: int, seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        new = self.frame.sample(rows, replace=True, random_state=rng)
        for name, column in self.frame.select_dtypes("float").items():
            new[name] += rng.normal(0, self.noise * column.std(), rows)
        return new


if __name__ == "__main__":
    train, out, rows, seed = sys.argv[1:]
    model = Jitter()
    # Only an empty cell is missing: `None` and `NA` may be labels.
    model.fit(pd.read_csv(train, keep_default_na=False, na_values=[""]), int(seed))
    model.sample(int(rows), int(seed)).to_csv(out, index=False)
