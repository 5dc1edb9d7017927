"""Small made-up databases with their SDV metadata: wards are shared, and patients have visits, which have drugs."""

import numpy as np
import pandas as pd

from raytab.tables import TableOptions
from raytab.tables.linked import read_linked


def relationship(parent, child, key, foreign_key=None):
    return {
        "parent_table_name": parent,
        "child_table_name": child,
        "parent_primary_key": key,
        "child_foreign_key": foreign_key or key,
    }


def described(primary_key, **sdtypes):
    return {"primary_key": primary_key, "columns": {name: {"sdtype": sdtype} for name, sdtype in sdtypes.items()}}


CLINIC = {
    "METADATA_SPEC_VERSION": "V1",
    "tables": {
        "patient": described("patient_id", patient_id="id", age="numerical", sex="categorical", income="numerical"),
        "visit": described("visit_id", visit_id="id", patient_id="id", ward_id="id", day="datetime", cost="numerical"),
        "drug": described(None, visit_id="id", name="categorical", dose="numerical"),
        "ward": described("ward_id", ward_id="id", beds="numerical"),
    },
    "relationships": [
        relationship("patient", "visit", "patient_id"),
        relationship("ward", "visit", "ward_id"),
        relationship("visit", "drug", "visit_id"),
    ],
}


def clinic(people, seed):
    """Return a database in which people have very unequal numbers of rows, and a person's rows are alike."""
    rng = np.random.default_rng(seed)
    age = rng.integers(18, 90, people)
    frailty = rng.normal(size=people) + (age - 50) / 20
    patient = pd.DataFrame(
        {
            "patient_id": np.arange(people) + 1,
            "age": age,
            "sex": rng.choice(["f", "m"], people),
            "income": rng.lognormal(10, 0.5, people).round(),
        }
    )
    whose = np.repeat(np.arange(people), rng.geometric(0.25, people) - 1)
    visit = pd.DataFrame(
        {
            "visit_id": np.arange(len(whose)) + 1,
            "patient_id": whose + 1,
            "ward_id": rng.integers(1, 10, len(whose)),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1400, len(whose)), unit="D"),
            "cost": np.exp(6 + 0.5 * frailty[whose] + rng.normal(0, 0.3, len(whose))).round(2),
            "stay": rng.poisson(3, len(whose)),
        }
    )
    at = np.repeat(np.arange(len(visit)), rng.poisson(0.8, len(visit)))
    drug = pd.DataFrame(
        {"visit_id": at + 1, "name": rng.choice(list("abcdef"), len(at)), "dose": rng.gamma(4, 25, len(at)).round(1)}
    )
    ward = pd.DataFrame({"ward_id": np.arange(1, 10), "beds": np.arange(1, 10) * 7})
    return {"patient": patient, "visit": visit, "drug": drug, "ward": ward}


def read(metadata=CLINIC, root="patient", options=None, **sources):
    """Read databases by role."""
    return read_linked(sources, TableOptions(metadata=metadata, root=root, **options or {}))
