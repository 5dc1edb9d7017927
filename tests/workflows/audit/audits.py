"""Small tables, and a quick audit of them."""

import numpy as np

import raytab
from tests.samples import patients

TRAIN, HOLDOUT, REFERENCE, FRESH = (patients(400, seed) for seed in range(4))
QUICK = {"attacks": ["dcr", "dcr_diff", "domias"], "risks": [], "quality": False, "remedies": False}


def audit(train=TRAIN, holdout=HOLDOUT, synthetic=FRESH, settings=(), **options):
    options = {"reference": REFERENCE, "max_auc": 0.6} | options
    return raytab.audit(train, holdout, synthetic, settings=QUICK | dict(settings), **options)


def near(rows, seed=0):
    """The rows with a little noise, in two columns so that the copy check finds none."""
    noise = np.random.default_rng(seed).normal(0, 0.02, len(rows))
    return rows.assign(weight=rows["weight"] + noise, admitted=rows["admitted"] + np.timedelta64(1, "D"))
