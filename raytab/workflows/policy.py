"""Policies: files that fix an audit's budget and settings, and that flags cannot loosen."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from raytab.metrics.verdict import Budget
from raytab.support.errors import InputError
from raytab.support.settings import Record, merge, read_yaml
from raytab.tables.io.digests import printable
from raytab.tables.options import FileOptions
from raytab.workflows.settings import AuditJob

PolicySource = str | os.PathLike[str]

# These play no part in a verdict.
_HARMLESS = ("resources", "quality", "target_column", "remedies")
# These say how a file is spelt, give the attacker more or explain a figure. They are free unless the policy sets them.
_OPEN = (
    "seed",
    "generator",
    "population",
    "data.metadata",
    "data.root",
    *(f"data.{name}" for name in (*FileOptions.model_fields, "train", "holdout", "reference", "synthetic")),
)


class Policy(Record):
    """A policy file, as an audit read it."""

    name: str
    settings: dict[str, Any]  # an audit's keys, with `extends` resolved


def read_policy(source: PolicySource) -> Policy:
    """Read a policy file. Raise `InputError` unless it holds an audit's keys, with a budget among them."""
    settings = read_yaml(Path(source).expanduser(), unique_keys=True)
    for key in Budget.model_fields.keys() & settings.keys():
        raise InputError(f"{source}: {key} belongs under `budget:`")
    try:
        job = AuditJob.parse(settings)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    for key in job.budget.model_fields_set:
        if getattr(job.budget, key) is None:
            raise InputError(f"{source}: budget.{key} has no value. Give one, or remove the line.")
    if not job.budget.is_set:
        raise InputError(f"{source} sets no budget. Add one, such as `budget: {{max_auc: 0.6}}`.")
    # A generator's own defaults count as set, since its name alone stands for them.
    given = job.model_dump(mode="json", exclude_unset=True) | job.model_dump(mode="json", include={"generator"})
    return Policy(name=printable(source), settings={key: value for key, value in given.items() if key in settings})


def audit_job(overrides: Mapping[str, Any], source: PolicySource | None) -> tuple[AuditJob, Policy | None]:
    """Return the job that dotted `overrides` make of the policy file `source`, if there is one, and that policy.

    Raise `InputError` if they could let through a release that the policy alone would stop.
    """
    if source is None:
        return AuditJob.parse(merge({}, overrides)), None
    policy = read_policy(source)
    job = AuditJob.parse(merge(policy.settings, overrides))
    loosened = loosened_keys(policy, job.model_dump(mode="json"))
    if loosened:
        raise InputError(
            f"{', '.join(loosened)}: this could loosen the policy {source}. Beside a policy, a flag may tighten the "
            "budget or add attacks. Make any other change in the policy, or in one that `extends` it."
        )
    return job, policy


def loosened_keys(policy: Policy, job: Mapping[str, Any]) -> list[str]:
    """Return the keys in which `job`, an audit's settings as JSON, may be more lenient than the policy.

    A key that the policy leaves out is held to its default, since `--ignore` or `--attack dcr` hides a leak as
    surely as a wider budget does.
    """
    required = dict(_by_key(AuditJob.parse(policy.settings).model_dump(mode="json")))
    fixed = dict(_by_key(policy.settings))
    free = {*_HARMLESS, *(key for key in _OPEN if key not in fixed)}
    if "generator" not in fixed and "shadows" not in fixed:
        free.add("shadows")
    return [
        key
        for key, value in _by_key(job)
        if key not in free and value != required.get(key) and not _is_stricter(key, value, required.get(key))
    ]


def _by_key(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield each setting with its key. Those under `budget` and `data` are yielded one by one."""
    for key, value in settings.items():
        if key in ("budget", "data"):
            yield from ((f"{key}.{name}", inner) for name, inner in value.items())
        else:
            yield key, value


def _is_stricter(key: str, value: Any, required: Any) -> bool:
    if key in ("attacks", "risks"):
        return set(value) >= set(required)
    if key == "max_rows":
        return bool(value > required)
    if not key.startswith("budget.") or value is None:
        return False
    if required is None:
        return True
    if key == "budget.max_tpr":
        (tpr, fpr), (required_tpr, required_fpr) = value, required
        return bool(tpr <= required_tpr and fpr >= required_fpr)
    return bool(value < required)
