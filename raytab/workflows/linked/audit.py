"""The `audit` job on linked tables: can this synthetic database go out?"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from raytab.attacks.linked.evidence import database_of
from raytab.metrics.checks.reference_copies import check_reference_copies
from raytab.metrics.checks.shift import Shift, check_shift
from raytab.metrics.doubts import Doubt
from raytab.metrics.leakage.success import fpr_levels
from raytab.support.errors import InputError
from raytab.support.seeds import derive_rng
from raytab.tables import Table
from raytab.tables.linked import LinkedSource, LinkedTables, People, ReconciledLinked, read_linked
from raytab.tables.linked.keys import Keys
from raytab.tables.linked.summaries import as_table, features_of
from raytab.tables.linked.views import LinkedView, ancestors_features, lookup_tables, views_of
from raytab.workflows.audit.prepare import check_population, form_warnings, prepare_audit
from raytab.workflows.audit.saved_model import ModelSource
from raytab.workflows.case import Case, Target
from raytab.workflows.linked.checks import as_single_table, check_coverage, check_release, in_table
from raytab.workflows.linked.identifiers import linked_identifiers
from raytab.workflows.linked.lookups import with_lookup_labels
from raytab.workflows.linked.models import open_linked_model, with_models
from raytab.workflows.linked.overlap import check_distinct, person_codes
from raytab.workflows.linked.targets import Cohort, linked_target, released_people
from raytab.workflows.policy import Policy
from raytab.workflows.settings import MIN_ROWS, AuditJob


def prepare_any_audit(
    job: AuditJob, sources: Mapping[str, Any], model_source: ModelSource | None = None, policy: Policy | None = None
) -> Case:
    """Prepare the audit of linked tables if the job has metadata, and otherwise that of a single table."""
    prepare = prepare_audit if job.data.metadata is None else prepare_linked_audit
    return prepare(job, sources, model_source, policy)


def prepare_linked_audit(
    job: AuditJob,
    sources: Mapping[str, LinkedSource],
    model_source: ModelSource | None = None,
    policy: Policy | None = None,
) -> Case:
    """Read and check the databases of `audit_sources`, and draw the people to score."""
    saved = open_linked_model(model_source, job.data)
    tables = read_linked(sources, job.data, saved.clustering.layout.schemas if saved else None, digests=True)
    # A saved model fixes the columns, and its own releases number every key afresh.
    case, reference = linked_case(job, tables if saved else with_lookup_labels(tables))
    return replace(with_models(case, job, saved, reference.database), policy=policy)


def linked_case(job: AuditJob, tables: ReconciledLinked) -> tuple[Case, Cohort]:
    """Return the audit of databases that have been read, and the reference people, on whom shadows could train."""
    codes = person_codes(tables)
    doubts = check_distinct(tables, codes)
    warnings = [
        f"In the table '{table}': {own}" for table, read in tables.by_table.items() for own in form_warnings(read)
    ]
    sampling = []
    real = {role: Cohort.of(tables.databases[role], own) for role, own in codes.items()}
    real = {role: own.take(derive_rng(job.seed, "order", role).permutation(len(own))) for role, own in real.items()}

    train = real["train"]
    unseen = _without_people(real["holdout"], train.codes, "holdout", warnings)
    if "reference" in real:
        holdout = unseen
        taken = np.concatenate([train.codes, holdout.codes])
        reference = _without_people(real["reference"], taken, "reference", warnings)
    else:
        kept = min(len(unseen) // 2, job.max_rows)
        holdout, reference = unseen.take(slice(kept)), unseen.take(slice(kept, None))
        sampling.append(f"With no reference, {len(reference):,} holdout people served as one.")
    if max(len(train), len(holdout)) > job.max_rows:
        sampling.append(
            f"The attacks scored up to {job.max_rows:,} of the {len(train):,} training people and of the "
            f"{len(holdout):,} holdout people, drawn at random; --max-rows raises that. The copy check saw them all."
        )

    releases = [tables.databases[role] for role in tables.releases]
    joined = LinkedTables.concat(releases)
    target = linked_target("release", train, holdout, joined, job.max_rows, job.seed)
    unseen_rows = unseen.rows()
    target = replace(target, holdout=unseen_rows.table, unseen=unseen_rows)
    singles = {table: as_single_table(tables, table, codes) for table in tables.by_table}
    if identifiers := linked_identifiers(tables, singles, target.candidates):
        target.knowledge["identifiers"] = identifiers
    if len(releases) > 1:
        target.knowledge["separate_releases"] = [released_people(release, job.seed) for release in releases]
        sampling.append(f"The {len(releases)} releases were joined for the copy check, heuristics and quality.")

    shift = _check_shift(target, job)
    doubts += [shift.doubt()] if shift.detected else []
    coverage_doubts, caveats = check_coverage(tables.databases["train"], reference.database)
    doubts += coverage_doubts
    for role in tables.releases:
        own, own_warnings = check_release(tables, singles, role, job.seed)
        prefix = f"In the {role} database: " if len(releases) > 1 else ""
        doubts += [doubt.model_copy(update={"message": prefix + doubt.message}) for doubt in own]
        warnings += own_warnings
    doubts += _check_reference_copies(train.database, holdout, reference, joined)

    inputs: dict[str, Table] = {role: People.of(database) for role, database in tables.databases.items()}
    case = Case(job, [target], People.of(reference.database), [], inputs, shift, doubts, warnings, sampling)
    check_population(case, job)
    forms = {
        f"{table}.{name}": form
        for table, read in tables.by_table.items()
        for name, form in (read.forms | dict.fromkeys(read.absent, "absent")).items()
    }
    keys = Keys.total([tables.keys[role] for role in tables.releases])
    caveats += [
        f"{count:,} rows of '{link.child}' in the release are orphans, so each was attacked alone, as nobody's."
        for link, count in keys.orphans.items()
    ]
    return replace(case, forms=forms, files=tables.inputs, caveats=caveats, keys=keys), reference


def _without_people(cohort: Cohort, codes: np.ndarray, role: str, warnings: list[str]) -> Cohort:
    known = np.isin(cohort.codes, codes)
    if len(cohort) - known.sum() < MIN_ROWS:
        raise InputError(
            f"the {role} database has only {len(cohort) - known.sum()} people of its own. Split the tables by person "
            "with `raytab split --metadata`, and check that --root names the table of people."
        )
    if known.any():
        warnings.append(f"{known.sum():,} people of the {role} database are in another one too, and were left out.")
    return cohort.take(~known)


def _check_shift(target: Target, job: AuditJob) -> Shift:
    """Try to tell members from non-members by their root rows and their profiles in every other table."""
    candidates = target.candidates
    database = database_of(candidates.table)
    root = database.structure.root
    features = [*features_of(database.tables[root], root), *ancestors_features(database, root)]
    profiles = [view for view in views_of(database) if view.kind == "choices"]
    for view in (*(LinkedView("profile", table) for table in database.structure.owned[1:]), *profiles):
        features += view.profile_features(database, database.person[view.table], len(database))
    # Two views can have a column of one name, such as a table's count of rows.
    features = list({feature.column.name: feature for feature in features}.values())
    levels = fpr_levels(job.budget.fprs)
    shift = check_shift(as_table(features, len(database)), candidates.person, candidates.is_member, levels, job.seed)
    origins = {feature.column.name: feature.origin for feature in features}
    return shift.model_copy(update={"columns": tuple(dict.fromkeys(origins.get(name, name) for name in shift.columns))})


def _check_reference_copies(
    train: LinkedTables, holdout: Cohort, reference: Cohort, release: LinkedTables
) -> list[Doubt]:
    lookups = lookup_tables(train)
    doubts = []
    for view in views_of(train):
        if view.kind == "table" and view.table not in lookups:
            unseen, others = view.of_people(holdout.database), view.of_people(reference.database)
            people = np.concatenate([reference.codes[others.person], holdout.codes[unseen.person]])
            tables = view.of_people(train).rows, unseen.rows, others.rows, view.of_release(release)
            doubts += in_table(view.table, check_reference_copies(*tables, people)) if all(map(len, tables)) else []
    return doubts
