"""The dry run: what a job would train, and roughly how long it would take on this machine."""

from dataclasses import dataclass, field, replace
from typing import Any

import joblib
import torch

from raytab.attacks import Attack
from raytab.attacks.suite import plan_attacks
from raytab.engine.lab import LocalLab
from raytab.engine.store import Store
from raytab.generators.specs import ModelSpec, Spec, with_inputs
from raytab.support.devices import Precision, best_device, hidden_dtype, matmul_rate
from raytab.workflows.case import Case

_EFFICIENCY = 0.6  # of the matrix-multiply rate, as small TabDDPMs reach on a CPU
_OVERHEAD_SECONDS = 20


@dataclass(frozen=True)
class AttackCost:
    """What one attack would take if it ran alone, given the targets."""

    models: int  # that the store lacks
    passes_per_row: int  # of a denoiser
    seconds: float


@dataclass(frozen=True)
class Estimate:
    """What a job has left to do."""

    to_train: list[ModelSpec]
    stored: list[ModelSpec]
    seconds: float
    complete: bool  # whether every generator could tell its cost
    flops_per_second: float
    attacks: dict[str, AttackCost] = field(default_factory=dict)  # by name, for an audit or a run


def estimate(case: Case, store: Store) -> Estimate:
    """Estimate an audit or a run, given the models that `store` holds."""
    whole = estimate_specs(case.plan, feature_flops(case), store)
    missing = {spec.key for spec in LocalLab(store).missing(case.plan)}
    missing -= {spec.key for spec in with_inputs(case.released)}
    costs = {}
    for name, attack in case.selection.planned.items():
        specs = [spec for spec in with_inputs(plan_attacks({name: attack}, case.challenges)) if spec.key in missing]
        flops = sum(spec.flops for spec in specs) + _probing_flops(case, attack)
        models = sum(isinstance(spec, ModelSpec) for spec in specs)
        costs[name] = AttackCost(models, attack.passes_per_row(), flops / whole.flops_per_second)
    return replace(whole, attacks=costs)


def estimate_specs(plan: list[Spec], other_flops: float, store: Store) -> Estimate:
    """Estimate the building of `plan`, and `other_flops` of further work."""
    missing = {spec.key: spec for spec in LocalLab(store).missing(plan)}
    models = [spec for spec in plan if isinstance(spec, ModelSpec)]
    to_train = [model for model in models if model.key in missing]
    flops = other_flops + sum(spec.flops for spec in missing.values())
    precision: Any = getattr(models[0].recipe, "precision", "float32") if models else "float32"
    rate = _EFFICIENCY * _machine_rate(precision)
    return Estimate(
        to_train,
        [model for model in models if model.key not in missing],
        _OVERHEAD_SECONDS + flops / rate,
        all(model.flops for model in to_train),
        rate,
    )


def feature_flops(case: Case) -> float:
    """Return the floating-point operations of all the attacks' denoiser passes."""
    return sum(_probing_flops(case, attack) for attack in case.selection.planned.values())


def _probing_flops(case: Case, attack: Attack) -> float:
    models = [spec for spec in case.plan if isinstance(spec, ModelSpec)]
    one_pass = max((model.recipe.pass_flops(model.rows.schema) for model in models), default=0)
    rows = len(case.candidates)
    if "shadows" in attack.needs:
        rows += sum(len(shadow.candidates) for shadow in case.shadows)
    if "warm_shadows" in attack.needs:
        rows += sum(len(shadow.candidates) for shadow in case.challenges[0].evidence.warm_shadows)
    return one_pass * rows * attack.passes_per_row()


def _machine_rate(precision: Precision) -> float:
    """Return the FLOP/s of all this machine's GPUs, or else of all its cores."""
    device = best_device()
    units = torch.cuda.device_count() or max(joblib.cpu_count() // torch.get_num_threads(), 1)
    return units * matmul_rate(hidden_dtype(precision, device), device)
