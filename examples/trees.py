"""A sequential tree synthesiser on scikit-learn alone, for the `command` generator: trees.py TRAIN OUT ROWS SEED

Each column is drawn from the training rows in the leaf that the earlier columns lead to, as in the synthpop packages.
"""

import sys

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

train, out, rows, seed = sys.argv[1:]
rng = np.random.default_rng(int(seed))
frame = pd.read_csv(train, keep_default_na=False, low_memory=False)
codes = frame.rank(method="dense").to_numpy(int)

donors = [rng.integers(len(frame), size=int(rows))]  # for each column, the training row behind each new row
for j in range(1, codes.shape[1]):
    tree = DecisionTreeClassifier(min_samples_leaf=5, random_state=0).fit(codes[:, :j], codes[:, j])
    in_leaf = frame.groupby(tree.apply(codes[:, :j])).indices
    made = np.column_stack([codes[donor, i] for i, donor in enumerate(donors)])
    donors.append(np.array([rng.choice(in_leaf[leaf]) for leaf in tree.apply(made)]))
columns = {name: frame[name].to_numpy()[donor] for name, donor in zip(frame, donors, strict=True)}
pd.DataFrame(columns).to_csv(out, index=False)
