"""The key under which a study stores a finished cell."""

import hashlib
import json
from typing import Any

import pandas as pd

from raytab.attacks.registry import BUILT_IN
from raytab.risks.registry import BUILT_IN as BUILT_IN_RISKS
from raytab.support.errors import InputError
from raytab.support.plugins import code_digest
from raytab.support.sources import package_digest
from raytab.tables import Reconciled
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.settings import RunJob

_LATER_KEYS = ("risks", "risk_settings", "secret", "known", "link", "canaries")  # part of a key only where they are set


def cell_key(job: RunJob, population: Reconciled) -> str:
    """Return a digest of all that a cell's result depends on: its settings, rows, models, attacks, risks and code.

    A cell whose key has changed is measured again. Its models have keys of their own, and are reused.
    """
    settings = job.model_dump(mode="json", exclude={"resources": True, "data": {"path", "openml"}})
    for name in _LATER_KEYS:
        if getattr(job, name) == RunJob.model_fields[name].get_default(call_default_factory=True):
            del settings[name]
    if job.budget.max_risk is None:
        del settings["budget"]["max_risk"]
    content = [settings, _population_digest(population), package_digest(), _planned_work(job, population)]
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]


def _planned_work(job: RunJob, population: Reconciled) -> dict[str, Any] | None:
    try:
        case = prepare_run(job, population)
        models = [spec.key for spec in case.plan]
    except InputError:  # the cell reports this when it runs, and a failed cell is never stored
        return None
    attacks = {
        name: [attack.model_dump(mode="json"), None if name in BUILT_IN else code_digest(name, type(attack))]
        for name, attack in case.selection.planned.items()
    }
    own_risks = {name: code_digest(name, type(risk)) for name, risk in case.risks.items() if name not in BUILT_IN_RISKS}
    return {"models": models, "attacks": attacks} | ({"risks": own_risks} if own_risks else {})


def _population_digest(population: Reconciled) -> str:
    digest = hashlib.sha256(population.tables["population"].digest.encode())
    digest.update(population.people["population"].tobytes())
    for labels in population.identifiers["population"].values():  # `attacker.disjoint` may split on one
        digest.update(pd.factorize(labels)[0].tobytes())
    return digest.hexdigest()
