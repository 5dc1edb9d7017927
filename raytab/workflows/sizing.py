"""Whether a job is large enough to repay starting Ray, whose every worker must first import torch."""

from collections.abc import Sequence

from raytab.generators import generator_class
from raytab.generators.registry import SELF_CONTAINED
from raytab.generators.specs import ModelSpec, Spec, with_inputs
from raytab.workflows.case import Case
from raytab.workflows.dry_run import feature_flops

MOST_SMALL_CASES = 12
_MOST_FLOPS = 2e12  # about 20 s of one core
_MOST_SCORED_ROWS = 10_000  # of targets and shadows, which the attacks' other work grows with


def is_small(cases: Sequence[Case]) -> bool:
    """Return whether these cases together are done sooner in one process than on Ray.

    The store plays no part, so a job runs in the same way when it is repeated. A job that sets `resources` is never
    small, and nor is one whose generator cannot tell its cost.
    """
    if len(cases) > MOST_SMALL_CASES or any(case.job.resources.model_fields_set for case in cases):
        return False
    plan = with_inputs(spec for case in cases for spec in case.plan)
    rows = sum(len(case.candidates) for case in cases)
    rows += sum(len(shadow.candidates) for case in cases for shadow in case.shadows)
    return rows <= _MOST_SCORED_ROWS and is_small_plan(plan, sum(map(feature_flops, cases)))


def is_small_plan(plan: Sequence[Spec], other_flops: float = 0) -> bool:
    """Return whether building `plan`, with `other_flops` of further work, is known to take only seconds."""
    if not all(_has_known_cost(spec) for spec in plan if isinstance(spec, ModelSpec)):
        return False
    return sum(spec.flops for spec in plan) + other_flops <= _MOST_FLOPS


def _has_known_cost(model: ModelSpec) -> bool:
    name = model.recipe.name
    return name in SELF_CONTAINED and (model.flops > 0 or not generator_class(name).trains)
