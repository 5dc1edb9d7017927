"""Runs py-synthpop's sequential trees for raytab's `command` generator: synthpop_trees.py TRAIN OUT ROWS SEED

py-synthpop needs pandas 1, so it runs from an environment of its own. docs/tutorial.md sets one up.
"""

import sys

import numpy as np
import pandas as pd
from synthpop import Synthpop

train, out, rows, seed = sys.argv[1:]
frame = pd.read_csv(train, keep_default_na=False, na_values=[""], low_memory=False)
dtypes = {name: {"i": "int", "f": "float"}.get(column.dtype.kind, "category") for name, column in frame.items()}

np.random.seed(int(seed) % 2**32)  # noqa: NPY002 (py-synthpop draws from NumPy's global generator)
model = Synthpop(seed=int(seed) % 2**32)
model.fit(frame.astype(dtypes), dtypes)
model.generate(int(rows)).to_csv(out, index=False)
