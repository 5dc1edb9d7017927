"""What `--model` and `--generator` add to an audit of linked tables."""

import os
from dataclasses import replace

from raytab.generators.clavaddpm import LinkedModel
from raytab.generators.clavaddpm.specs import linked_recipe
from raytab.support.errors import InputError
from raytab.tables import TableOptions
from raytab.tables.linked import LinkedTables, read_metadata
from raytab.workflows.audit.prepare import shadow_size
from raytab.workflows.audit.saved_model import ModelSource
from raytab.workflows.case import Case
from raytab.workflows.linked.shadows import make_linked_shadows
from raytab.workflows.settings import AuditJob


def open_linked_model(source: ModelSource | None, options: TableOptions) -> LinkedModel | None:
    """Load a saved ClavaDDPM, and raise `InputError` unless it has the tables and links of the metadata."""
    if source is None or options.metadata is None:
        return None
    if not isinstance(source, str | os.PathLike):
        raise InputError("for linked tables, model must be the folder of a saved clavaddpm")
    saved = LinkedModel.load(source)
    structures = saved.clustering.layout.structure, read_metadata(options.metadata, options.root).structure
    ours, theirs = ({*structure.tables, *(link.name for link in structure.links)} for structure in structures)
    if differing := sorted(ours ^ theirs):
        raise InputError(f"{source} was trained with other metadata, which differs in: {', '.join(differing)}")
    return saved


def with_models(case: Case, job: AuditJob, saved: LinkedModel | None, reference: LinkedTables) -> Case:
    """Return the case with the saved model as its target's, and with shadows if the generator is known."""
    recipe = job.generator or (saved.recipe if saved else None)
    if recipe is None:
        return case
    [target] = case.targets
    warnings = list(case.warnings)
    people = shadow_size(job, len(reference), len(target.members), "people", warnings)
    ratio = len(target.synthetic) / len(target.members)
    shadows = make_linked_shadows(job, job.shadows.recipe(linked_recipe(recipe)), reference, people, ratio)
    return replace(case, targets=[replace(target, linked_model=saved)], shadows=shadows, warnings=warnings)
