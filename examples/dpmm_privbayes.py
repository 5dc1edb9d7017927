"""Runs dpmm's PrivBayes for raytab's `command` generator: dpmm_privbayes.py TRAIN OUT ROWS SEED EPSILON DOMAIN

DOMAIN is a JSON file of public ranges and labels, or `data` to read them from the training rows, which breaks the
guarantee. dpmm needs pandas 2.1, so it runs from an environment of its own. docs/canaries.md sets one up.
"""

import json
import sys
from pathlib import Path

import pandas as pd
from dpmm.pipelines import PrivBayesPipeline

train, out, rows, seed, epsilon, domain_source = sys.argv[1:]
frame = pd.read_csv(train, keep_default_na=False)

if domain_source == "data":
    domain = {
        name: {"categories": list(values.unique())}
        if values.dtype == object
        else {"lower": values.min(), "upper": values.max()}
        for name, values in frame.items()
    }
else:
    domain = json.loads(Path(domain_source).read_text())
    # Each row is clipped or dropped by its own values alone, which costs no privacy.
    for name, allowed in domain.items():
        if "categories" in allowed:
            frame = frame[frame[name].isin(allowed["categories"])]
        else:
            frame[name] = frame[name].clip(allowed["lower"], allowed["upper"])

# Fixed bins of equal width take none of the budget, where dpmm's default bins would add 0.1 to ε.
bins = {"binner_type": "uniform", "n_bins": 20, "proc_epsilon": None}
# The 100 iterations, in place of 5000, only fit a model to counts that are already noisy, so they leave ε alone.
model = PrivBayesPipeline(epsilon=float(epsilon), delta=1e-6, n_jobs=1, gen_kwargs={"n_iters": 100}, **bins)
model.fit(frame.reset_index(drop=True), domain, random_state=int(seed))
model.generate(int(rows), random_state=int(seed) + 1).to_csv(out, index=False)
