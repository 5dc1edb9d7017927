"""The `run` job: targets, shadows and attacks from one population (Shafieinejad et al., 2026, §3.1)."""

from dataclasses import replace

from raytab.generators import Denoising, generator_class
from raytab.generators.specs import ModelSpec
from raytab.support.errors import InputError
from raytab.support.seeds import derive_seed
from raytab.tables import Reconciled
from raytab.tables.linked import People
from raytab.workflows.canaries.plan import plan_canaries
from raytab.workflows.candidates import draw_candidates
from raytab.workflows.case import Case, Target, make_shadows, released_sample, with_warm_shadows
from raytab.workflows.groups import group_warnings
from raytab.workflows.linked.run import prepare_linked_run
from raytab.workflows.run.population import split_for_run
from raytab.workflows.settings import RunJob


def prepare_run(job: RunJob, tables: Reconciled) -> Case:
    """Split the population and name every model, without training any."""
    targets = job.targets
    if targets.non_members > targets.rows:
        raise InputError(f"targets.challenge is half members, so it can be at most {2 * targets.rows:,}")
    if targets.control and targets.count < 2:
        raise InputError("targets.control scores each challenge against another target, so it needs two or more")
    if isinstance(population := tables.tables["population"], People):
        return prepare_linked_run(job, tables, population.database)

    # Disjoint rows for each target, and the rest for the attacker.
    split = split_for_run(job, tables)

    # Each target trains on its members and releases a sample; white-box attacks also get its weights.
    models = [
        ModelSpec(f"target {index + 1}", job.generator, members.table, derive_seed(job.seed, "target", index))
        for index, (members, _) in enumerate(split.targets)
    ]
    if targets.control:
        models = [*models[1:], models[0]]
    white_box = issubclass(generator_class(job.generator.name), Denoising)
    releases = [
        Target(
            name=model.name,
            members=members,
            non_members=non_members,
            candidates=draw_candidates(members, non_members, targets.non_members, job.seed, model.name),
            synthetic=released_sample(model, targets.synthetic_ratio),
            model=model if white_box else None,
            holdout=split.holdout,
            unseen=non_members,
        )
        for model, (members, non_members) in zip(models, split.targets, strict=True)
    ]

    # The attacker imitates them on rows whose membership it knows.
    recipe, rows = job.shadows.recipe(job.generator), job.shadows.rows or targets.rows
    shadows = make_shadows(job, recipe, split.attacker, rows, targets.synthetic_ratio)
    releases = with_warm_shadows(job, releases, split.attacker)
    sampling = ["Heuristics and quality describe the first target."] if targets.count > 1 else []
    if targets.non_members < targets.rows:
        about = "Up to " if job.data.group else ""
        sampling.append(f"{about}{targets.non_members:,} of each target's {targets.rows:,} training rows were scored.")
    doubts = [doubt for release in releases for doubt in release.candidates.doubts()]
    warnings = group_warnings(tables, job.data, "population")
    reference = split.attacker.table
    case = Case(job, releases, reference, shadows, tables.tables, None, doubts, warnings, sampling, files=tables.inputs)
    return replace(case, canaries=plan_canaries(job, tables.tables["population"], releases[0].members.table))
