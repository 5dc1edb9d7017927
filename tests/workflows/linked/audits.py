"""Small databases, and a quick audit of them."""

import numpy as np

import raytab
from raytab.workflows.linked.audit import prepare_linked_audit
from raytab.workflows.settings import AuditJob
from tests.databases import CLINIC, clinic

PEOPLE = 100
TRAIN, HOLDOUT, REFERENCE, FRESH = (clinic(PEOPLE, seed) for seed in range(4))
QUICK = {"attacks": ["linked_distance"], "risks": [], "quality": False}


def audit(synthetic, settings=(), train=TRAIN, holdout=HOLDOUT, **options):
    options = {"reference": REFERENCE, "max_auc": 0.75, "metadata": CLINIC, "root": "patient"} | options
    return raytab.audit(train, holdout, synthetic, settings=QUICK | dict(settings), **options)


def prepared(synthetic=FRESH, train=TRAIN, holdout=HOLDOUT, reference=REFERENCE, metadata=CLINIC, **settings):
    job = AuditJob.parse({"data": {"metadata": metadata, "root": "patient"}} | settings)
    return prepare_linked_audit(
        job, {"train": train, "holdout": holdout, "synthetic": synthetic, "reference": reference}
    )


def codes(found):
    return {doubt.code for doubt in found.doubts}


def shuffled(frame):
    return frame.sample(frac=1, random_state=0).reset_index(drop=True)


def with_drugs(drugs):
    """Return fresh people, to whose visits these rows are given at random."""
    visits = np.random.default_rng(0).choice(FRESH["visit"]["visit_id"], len(drugs))
    return FRESH | {"drug": shuffled(drugs).assign(visit_id=visits)}


def with_visits(visits):
    """Return fresh people, to whom these rows are given at random under fresh keys."""
    rng = np.random.default_rng(0)
    visits = shuffled(visits).assign(
        visit_id=np.arange(len(visits)) + 1, patient_id=rng.integers(1, PEOPLE + 1, len(visits))
    )
    return FRESH | {
        "visit": visits,
        "drug": FRESH["drug"].assign(visit_id=rng.choice(visits["visit_id"], len(FRESH["drug"]))),
    }


def near(visits):
    """The rows with a little noise, in two columns so that the copy check finds none."""
    return visits.assign(cost=visits["cost"] + 0.013, day=visits["day"] + np.timedelta64(1, "D"))
