"""Generators whose privacy is known exactly, and a way to test them without Ray."""

import contextlib
import tempfile

import numpy as np
import pandas as pd
from scipy.special import expit

from raytab.engine.lab import LocalLab
from raytab.engine.store import Store
from raytab.generators import Recipe
from raytab.generators.rows import KeepsRows
from raytab.tables import Table
from raytab.workflows.assess import assess
from raytab.workflows.canaries.measure import measure_canaries
from raytab.workflows.run.population import read_population
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.settings import RunJob, read_job
from tests.samples import patients

HERE = "tests.workflows.canaries.mechanisms"
JOB = {"targets": {"count": 1, "rows": 100}, "shadows": 0, "attacks": ["dcr"], "risks": [], "quality": False}
POPULATION = patients(400)
BITS = pd.DataFrame(np.random.default_rng(0).random((400, 12)) < 0.5).add_prefix("bit")


class ResponseRecipe(Recipe):
    epsilon: float


class RandomizedResponse(KeepsRows):
    """Says of every possible row of booleans whether it was trained on, and lies with a chance of 1 ÷ (1 + e^ε)."""

    recipe_class = ResponseRecipe

    def sample(self, rows, seed, journal=None):
        powers = 2 ** np.arange(len(self.schema.features))
        possible = np.arange(2 * powers[-1])
        present = np.isin(possible, self.table.values @ powers)
        reported = present ^ (np.random.default_rng(seed).random(len(possible)) > expit(self.recipe.epsilon))
        return Table(self.schema, 1.0 * (possible[reported, None] & powers > 0))


class Public:
    """Releases made-up patients, and looks at its training rows only for what `reads` names."""

    def __init__(self, reads="nothing"):
        self.reads = reads

    def fit(self, frame, seed):
        self.frame = frame
        if self.reads == "and refuses new labels" and frame["ward"].nunique() > 4:
            raise ValueError("a label outside the domain")

    def sample(self, rows, seed):
        made = patients(rows, seed)
        rng = np.random.default_rng(seed)
        if self.reads == "labels":
            made["ward"] = rng.choice(self.frame["ward"].unique(), rows)
        if self.reads == "ranges":
            for name in ("age", "weight", "dose", "admitted"):
                low, high = self.frame[name].min(), self.frame[name].max()
                made[name] = low + (high - low) * pd.Series(rng.random(rows))
            made["admitted"] = made["admitted"].dt.floor("D")
        return made


def public(reads="nothing"):
    return {"name": f"{HERE}:Public", "settings": {"reads": reads}}


def case_of(settings, population=POPULATION):
    job = RunJob.parse(read_job(JOB, settings))
    return prepare_run(job, read_population(job.data, population))


@contextlib.contextmanager
def local_lab(built=()):
    with tempfile.TemporaryDirectory() as folder:
        lab = LocalLab(Store.at(folder))
        lab.build(built)
        yield lab


def run_here(settings):
    with local_lab() as lab:
        return assess(case_of(settings), lab)


def response_bound(epsilon, seed):
    """Return the bound that 1,000 canaries give randomised response, through every step that a run takes."""
    generator = {"name": f"{HERE}:RandomizedResponse", "epsilon": epsilon}
    plan = case_of({"generator": generator, "seed": seed, "canaries.models": 1}, BITS).canaries
    with local_lab(plan.samples) as lab:
        found = measure_canaries(plan, lab)
    assert not found.failed and found.kinds["rare_combination"].canaries == 1000
    return found.epsilon_lower_bound
