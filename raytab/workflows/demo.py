"""The demo's tables and settings: a small diffusion model's release, with one column that leaks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from raytab.generators import parse_recipe
from raytab.generators.specs import SampleSpec
from raytab.support.seeds import derive_rng
from raytab.tables import read_tables
from raytab.workflows.audit.prepare import audit_sources, prepare_audit
from raytab.workflows.case import Case
from raytab.workflows.settings import AuditJob
from raytab.workflows.split import Split, split
from raytab.workflows.synthesis import plan_synthesis

PATIENTS = 2400
MAX_AUC = 0.65
LEAKING_COLUMN = "bill"
_RECIPE = {"name": "tabddpm", "layers": [96, 96], "timesteps": 100, "steps": 600, "batch_size": 128}
_WITH_SHADOWS: dict[str, Any] = {
    "generator": _RECIPE,
    "shadows": {"count": 2, "challenge": 600},
    "attack_settings": {"tf_black_box": {"classifier": {"steps": 150, "batch_size": 250}}},
}


@dataclass(frozen=True)
class Demo:
    """Made-up patients, split three ways."""

    parts: Split
    seed: int

    @classmethod
    def of(cls, seed: int) -> "Demo":
        """Make the patients and split them."""
        return cls(split(_patients(seed), holdout_share=0.25, reference_share=0.5, seed=seed), seed)

    @property
    def sample(self) -> SampleSpec:
        """The rows of a model that learns every column but the leaking one."""
        table = read_tables({"train": self.parts.train.drop(columns=LEAKING_COLUMN)}).tables["train"]
        return plan_synthesis(table, parse_recipe(_RECIPE), None, self.seed)

    def with_leak(self, synthetic: pd.DataFrame) -> pd.DataFrame:
        """Fill in the missing column by drawing real values at random, which looks harmless and is not."""
        drawn = derive_rng(self.seed, "bills").choice(self.parts.train[LEAKING_COLUMN], len(synthetic))
        return synthetic.assign(**{LEAKING_COLUMN: drawn})[list(self.parts.train)]

    def audit(self, release: pd.DataFrame, shadows: bool) -> Case:
        """Prepare the audit of a release, from files alone or with shadow models too."""
        settings = {"seed": self.seed, "budget": {"max_auc": MAX_AUC}, "population": 10 * PATIENTS}
        job = AuditJob.parse(settings | (_WITH_SHADOWS if shadows else {}))
        return prepare_audit(job, audit_sources(self.parts.train, self.parts.holdout, release, self.parts.reference))


def _patients(seed: int) -> pd.DataFrame:
    rng = derive_rng(seed, "patients")
    age = rng.normal(62, 14, PATIENTS).clip(18, 99).round().astype(int)
    weight = rng.normal(80, 14, PATIENTS).round().astype(int)
    glucose = (60 + 0.4 * age + 0.5 * weight + rng.normal(0, 18, PATIENTS)).round().astype(int)
    days = 1 + rng.poisson(age / 18)
    return pd.DataFrame(
        {
            "age": age,
            "sex": rng.choice(["female", "male"], PATIENTS),
            "weight": weight,
            "glucose": glucose,
            "days": days,
            LEAKING_COLUMN: (days * rng.lognormal(6.5, 0.3, PATIENTS)).round(2),
            "readmitted": rng.random(PATIENTS) < 1 / (1 + np.exp((140 - glucose) / 15)),
        }
    )
