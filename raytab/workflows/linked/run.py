"""The `run` job on linked tables. The population is split as a single table is, with a summary row for each person."""

from dataclasses import replace

from raytab.generators.clavaddpm.specs import LinkedModelSpec, linked_recipe
from raytab.support.errors import InputError
from raytab.support.seeds import derive_seed
from raytab.tables import Reconciled
from raytab.tables.linked import LinkedTables, People
from raytab.workflows.case import Case, PendingRelease, Target
from raytab.workflows.linked.checks import check_coverage
from raytab.workflows.linked.shadows import make_linked_shadows, released_database
from raytab.workflows.linked.targets import Cohort, linked_target
from raytab.workflows.run.population import split_for_run
from raytab.workflows.settings import RunJob


def prepare_linked_run(job: RunJob, tables: Reconciled, population: LinkedTables) -> Case:
    """Split the population by person and name every model, without training any. The job's `rows` count people."""
    recipe = linked_recipe(job.generator)
    if job.attacker.noisy or job.attacker.marginals:
        raise InputError("attacker.noisy and attacker.marginals are for a single table")
    split = split_for_run(job, tables)
    everyone = Cohort.of(population)
    sides = [(everyone.take(members.places), everyone.take(others.places)) for members, others in split.targets]
    models = [
        LinkedModelSpec(f"target {index + 1}", recipe, members.database, derive_seed(job.seed, "target", index))
        for index, (members, _) in enumerate(sides)
    ]
    if job.targets.control:
        models = [*models[1:], models[0]]
    targets = [_target(job, model, *pair) for model, pair in zip(models, sides, strict=True)]

    attacker = population.take(split.attacker.places)
    people = job.shadows.rows or job.targets.rows
    shadows = make_linked_shadows(job, job.shadows.recipe(recipe), attacker, people, job.targets.synthetic_ratio)
    doubts, caveats = check_coverage(sides[0][0].database, attacker)
    sampling = ["Heuristics and quality describe the first target."] if len(targets) > 1 else []
    if job.targets.non_members < job.targets.rows:
        sampling.append(f"{job.targets.non_members:,} of each target's {job.targets.rows:,} people were scored.")
    return Case(
        job,
        targets,
        People.of(attacker),
        shadows,
        tables.tables,
        None,
        doubts,
        [],
        sampling,
        files=tables.inputs,
        caveats=caveats,
    )


def _target(job: RunJob, model: LinkedModelSpec, members: Cohort, non_members: Cohort) -> Target:
    sample = released_database(model, job.targets.synthetic_ratio)
    release = PendingRelease([sample], lambda lab: sample.load(lab.read))
    target = linked_target(model.name, members, non_members, release, job.targets.non_members, job.seed)
    return replace(target, linked_model=model, linked_sample=sample)
