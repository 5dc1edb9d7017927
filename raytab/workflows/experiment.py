"""The `run` job: targets, shadows and attacks from one population (Shafieinejad et al., 2026, §3.1)."""

from raytab.errors import InputError
from raytab.generators import Denoising, generator_class
from raytab.generators.specs import ModelSpec
from raytab.seeds import derive_seed
from raytab.tables import Reconciled, read_tables
from raytab.tables.reading import Source
from raytab.tables.splits import split_population
from raytab.workflows.case import Case, Rows, Target, make_shadows, released_sample
from raytab.workflows.job import MIN_ROWS, RunJob

_HOLDOUT_ROWS = (500, 10_000)  # for heuristics and utility: a target's size, within these bounds


def read_population(job: RunJob, data: Source | None = None) -> Reconciled:
    if data is None and not job.data.path:
        raise InputError("data.path is not set. Give a file or a glob: --set data.path=FILE")
    return read_tables({"population": job.data.path or "" if data is None else data}, job.data)


def prepare_run(job: RunJob, tables: Reconciled) -> Case:
    targets = job.targets
    if targets.non_members > targets.rows:
        raise InputError(f"targets.challenge is half members, so it can be at most {2 * targets.rows:,}")
    if targets.control and targets.count < 2:
        raise InputError("targets.control scores each challenge against another target, so it needs two or more")
    population = Rows.of(tables.tables["population"], tables.people["population"])

    # Disjoint rows for each target, and the rest for the attacker.
    shadow_rows = job.shadows.rows or targets.rows
    attacker_rows = shadow_rows + min(job.shadows.challenge // 2, shadow_rows) if job.shadows.count else MIN_ROWS
    splits, rest = split_population(
        population.people, targets.count, targets.rows, targets.non_members, attacker_rows, job.seed
    )
    attacker = population.take(rest)
    holdout = attacker.table.take(slice(min(max(targets.rows, _HOLDOUT_ROWS[0]), _HOLDOUT_ROWS[1])))

    # Each target trains on its members and releases a sample; white-box attacks also get its weights.
    members = [population.take(split.members) for split in splits]
    models = [
        ModelSpec(f"target {index + 1}", job.generator, rows.table, derive_seed(job.seed, "target", index))
        for index, rows in enumerate(members)
    ]
    if targets.control:
        models = [*models[1:], models[0]]
    white_box = issubclass(generator_class(job.generator.name), Denoising)
    releases = [
        Target(
            name=model.name,
            members=rows,
            non_members=population.take(split.non_members),
            scored=(targets.non_members, targets.non_members),
            synthetic=released_sample(model, targets.synthetic_ratio),
            model=model if white_box else None,
            holdout=holdout,
        )
        for model, rows, split in zip(models, members, splits, strict=True)
    ]

    # The attacker imitates them on rows whose membership it knows.
    shadows = make_shadows(job, job.shadows.recipe(job.generator), attacker, shadow_rows, targets.synthetic_ratio)
    sampling = ["Heuristics and quality describe the first target."] if targets.count > 1 else []
    if targets.non_members < targets.rows:
        sampling.append(f"{targets.non_members:,} of each target's {targets.rows:,} training rows were scored.")
    return Case(job, releases, attacker.table, shadows, tables.tables, warnings=tables.warnings, sampling=sampling)
