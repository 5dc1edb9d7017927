"""The key under which a study stores a finished cell."""

import hashlib
import json
from typing import Any

import pandas as pd

from raytab.attacks.registry import BUILT_IN
from raytab.support.errors import InputError
from raytab.support.plugins import source_files
from raytab.support.sources import files_digest, package_digest
from raytab.tables import Reconciled
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.settings import RunJob


def cell_key(job: RunJob, population: Reconciled) -> str:
    """Return a digest of all that a cell's result depends on: its settings, rows, models, attacks and code.

    A cell whose key has changed is measured again. Its models have keys of their own, and are reused.
    """
    settings = job.model_dump(mode="json", exclude={"resources": True, "data": {"path", "openml"}})
    content = [settings, _population_digest(population), package_digest(), _planned_work(job, population)]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]


def _planned_work(job: RunJob, population: Reconciled) -> dict[str, Any] | None:
    try:
        case = prepare_run(job, population)
        models = [spec.key for spec in case.plan]
    except InputError:  # the cell reports this when it runs, and a failed cell is never stored
        return None
    attacks = {
        name: [attack.model_dump(mode="json"), None if name in BUILT_IN else files_digest(source_files(type(attack)))]
        for name, attack in case.selection.planned.items()
    }
    return {"models": models, "attacks": attacks}


def _population_digest(population: Reconciled) -> str:
    digest = hashlib.sha256(population.tables["population"].digest.encode())
    digest.update(population.people["population"].tobytes())
    for labels in population.identifiers["population"].values():  # `attacker.disjoint` may split on one
        digest.update(pd.factorize(labels)[0].tobytes())
    return digest.hexdigest()
