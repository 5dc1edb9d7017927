"""The `audit` job: can this synthetic table go out?"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from raytab.attacks import Shadow
from raytab.attacks.evidence import Knowledge
from raytab.generators import Generator, Recipe
from raytab.metrics.checks.overlap import excess_overlap
from raytab.metrics.checks.reference_copies import check_reference_copies
from raytab.metrics.checks.row_order import check_row_order
from raytab.metrics.checks.shift import check_shift
from raytab.metrics.checks.units import recoded_columns
from raytab.metrics.doubts import Doubt
from raytab.metrics.leakage.success import fpr_levels
from raytab.support.errors import InputError
from raytab.support.seeds import derive_rng
from raytab.tables import Reconciled, Table, read_tables
from raytab.tables.io.files import Source
from raytab.tables.io.loading import release_role
from raytab.tables.splits import split_people
from raytab.workflows.audit.saved_model import ModelSource, asks_for_shadows, encoding_of, open_model
from raytab.workflows.audit.side_columns import check_side_columns, identifiers_of, row_orders
from raytab.workflows.candidates import Candidates, Rows, draw_candidates
from raytab.workflows.case import Case, Target, make_shadows, shadow_room, with_warm_shadows
from raytab.workflows.groups import group_warnings
from raytab.workflows.policy import Policy
from raytab.workflows.settings import MIN_ROWS, AuditJob, Shadows

_TOLERATED_OVERLAP = 0.1
_TARGET = "release"
_WITHOUT_SHADOWS = (
    "No shadow model was trained from scratch, so this verdict does not cover the attacks that learn from such "
    "models, such as tf_white_box. --shadows 4 adds them."
)
T = TypeVar("T")  # a table's source, or a database's


def audit_sources(train: T, holdout: T, synthetic: T | Sequence[T], reference: T | None) -> dict[str, T]:
    """Return an audit's tables by role. `synthetic` is one release, or a list of releases of the same training rows."""
    releases: Any = synthetic if isinstance(synthetic, list | tuple) else [synthetic]
    if not releases:
        raise InputError("synthetic: give at least one table")
    sources = {"train": train, "holdout": holdout}
    sources |= {release_role(index): release for index, release in enumerate(releases)}
    return sources if reference is None else sources | {"reference": reference}


def prepare_audit(
    job: AuditJob, sources: Mapping[str, Source], model_source: ModelSource | None = None, policy: Policy | None = None
) -> Case:
    """Read and check the tables of `audit_sources`, draw the candidates, and name the shadows without training any."""
    saved, denoiser = open_model(model_source, job.generator)
    tables = read_tables(sources, job.data, saved.schema if saved else None, digests=True)
    doubts = _check_distinct(tables)
    warnings = form_warnings(tables) + group_warnings(tables, job.data, "train", "holdout")
    sampling = []
    real = {role: _shuffled(Rows.of(tables.tables[role], people), role, job) for role, people in tables.people.items()}

    # Someone with a training row is no non-member, and an attacker's own rows are about other people.
    train = real["train"]
    unseen = _without_people(real["holdout"], train.people, tables.sources["holdout"], warnings)
    if "reference" in real:
        holdout = unseen
        taken = np.concatenate([train.people, holdout.people])
        reference = _without_people(real["reference"], taken, tables.sources["reference"], warnings)
    else:
        holdout, reference = _set_reference_aside(unseen, job)
        sampling.append(f"With no reference table, {len(reference):,} holdout rows served as one.")
    candidates = draw_candidates(train, holdout, job.max_rows, job.seed, _TARGET)
    sampling += _describe_draw(candidates, train, holdout)

    # These checks find what would make the attacks measure something other than leakage, or miss it.
    levels = fpr_levels(job.budget.fprs)
    shift = check_shift(candidates.table, candidates.person, candidates.is_member, levels, job.seed)
    doubts += [shift.doubt()] if shift.detected else []
    doubts += candidates.doubts()
    for role in tables.releases:
        release_doubts, release_warnings = _check_release(tables, role, job)
        doubts += release_doubts
        warnings += release_warnings

    synthetic, knowledge = _attackers_knowledge(tables, candidates, saved, job)
    people = np.concatenate([reference.people, holdout.people])
    doubts += check_reference_copies(train.table, holdout.table, reference.table, synthetic, people)
    if len(tables.releases) > 1:
        sampling.append(f"The {len(tables.releases)} releases were joined for the copy check, heuristics and quality.")
    forms = tables.forms | dict.fromkeys(tables.absent, "absent")
    target = Target(_TARGET, train, holdout, candidates, synthetic, denoiser, unseen.table, unseen, knowledge)
    [target] = with_warm_shadows(job, [target], reference)
    if "warm_shadows" in target.knowledge and not asks_for_shadows(job):  # a fine-tuned copy takes their place
        job = job.model_copy(update={"shadows": Shadows(count=0)})
    caveats = [_WITHOUT_SHADOWS] if saved and not job.shadows.count else []
    recipe = job.generator or (saved.recipe if saved else None)
    shadows = _shadows(job, recipe, reference, len(train), len(synthetic), warnings) if recipe else []
    case = Case(job, [target], reference.table, shadows, tables.tables, shift, doubts, warnings, sampling, forms)
    check_population(case, job)
    return replace(case, files=tables.inputs, policy=policy, sources=sources, caveats=caveats)


def check_population(case: Case, job: AuditJob) -> None:
    """Raise `InputError` if the job's population is no larger than the people who were trained on."""
    if job.population and job.population <= case.training_people:
        raise InputError(
            f"population: {job.population:,} people must include the {case.training_people:,} who were trained on, "
            "and others. Give the number among whom an attacker would look for them."
        )


def form_warnings(tables: Reconciled) -> list[str]:
    """Say how the release is narrower or coarser than the real tables."""
    warnings = []
    if tables.absent:
        names = ", ".join(f"'{name}'" for name in tables.absent)
        warnings.append(f"The release has no values of {names}, so it was audited on its other columns.")
    warnings += [f"The column '{name}' was compared as {form}." for name, form in tables.forms.items()]
    for name, count in tables.suppressed.items():
        warnings.append(f"{count:,} cells of '{name}' in the release are suppression marks, and were read as missing.")
    return warnings


def _shuffled(rows: Rows, role: str, job: AuditJob) -> Rows:
    return rows.shuffled(derive_rng(job.seed, "order", role))


def _attackers_knowledge(
    tables: Reconciled, candidates: Candidates, saved: Generator | None, job: AuditJob
) -> tuple[Table, Knowledge]:
    """Return the synthetic rows, joined and in random order, and whatever else the attacker has on this target."""

    def shuffled(table: Table) -> Table:
        return table.take(derive_rng(job.seed, "order", "synthetic").permutation(len(table)))

    releases = [tables.tables[role] for role in tables.releases]
    knowledge = Knowledge()
    if len(releases) > 1:
        knowledge["separate_releases"] = list(map(shuffled, releases))
    if identifiers := identifiers_of(tables, job.data, candidates):
        knowledge["identifiers"] = identifiers
    if saved and (encoding := encoding_of(saved, len(tables.tables["train"]))):
        knowledge["encoding"] = encoding
    return shuffled(Table.concat(releases)), knowledge


def _check_release(tables: Reconciled, role: str, job: AuditJob) -> tuple[list[Doubt], list[str]]:
    """Return the doubts and warnings about one synthetic table. If there are several, each doubt names its own."""
    roles = ("train", "holdout", role)
    compared = [tables.tables[name] for name in roles]
    doubts, warnings = check_side_columns(tables, job.data, role)
    doubts += recoded_columns(*compared)
    orders = itertools.product(*(row_orders(tables, name) for name in roles))
    doubts += next(filter(None, itertools.starmap(check_row_order, orders)), [])
    if len(tables.releases) > 1:
        source = tables.sources[role]
        doubts = [doubt.model_copy(update={"message": f"In {source}: {doubt.message}"}) for doubt in doubts]
    return doubts, warnings


def _describe_draw(candidates: Candidates, train: Rows, holdout: Rows) -> list[str]:
    members = int(candidates.is_member.sum())
    non_members = len(candidates) - members
    if (members, non_members) == (len(train), len(holdout)):
        return []
    if candidates.unmatched is None:
        how = "drawn at random; --max-rows raises that"
    else:
        how = "drawn so that the people on both sides have equally many rows"
    return [
        f"The attacks scored {members:,} of {len(train):,} training rows and {non_members:,} of "
        f"{len(holdout):,} holdout rows, {how}. The copy check saw them all."
    ]


def _check_distinct(tables: Reconciled) -> list[Doubt]:
    """Refuse tables that are too small, or real ones that share many rows. Sharing a few is a doubt."""
    for role, table in tables.tables.items():
        if len(table) < MIN_ROWS:
            raise InputError(f"{tables.sources[role]} has {len(table)} rows, and an audit needs {MIN_ROWS} or more")
    doubts = []
    for first, second in (("holdout", "train"), ("reference", "train"), ("reference", "holdout")):
        if first in tables.tables and (overlap := excess_overlap(tables.tables[first], tables.tables[second])):
            message = (
                f"{tables.sources[first]} shares rows with {tables.sources[second]}, far more than duplicates "
                f"explain. The {first} rows must be other real rows; shared ones distort the attacks."
            )
            if overlap > _TOLERATED_OVERLAP:
                raise InputError(message)
            doubts.append(Doubt(code="shared_rows", title="the real tables share rows", message=message))
    return doubts


def _without_people(rows: Rows, people: np.ndarray, source: str, warnings: list[str]) -> Rows:
    kept = rows.take(~np.isin(rows.people, people))
    if len(kept) < MIN_ROWS:
        raise InputError(f"{source} has only {len(kept)} rows about people of its own. Split the tables by person.")
    if len(kept) < len(rows):
        warnings.append(
            f"{len(rows) - len(kept):,} rows of {source} are about people in another table, and were left out."
        )
    return kept


def _set_reference_aside(holdout: Rows, job: AuditJob) -> tuple[Rows, Rows]:
    """Split off a reference: half of the holdout's people, and any rows that would not be scored anyway."""
    kept, aside = split_people(
        holdout.people, [min(len(holdout) // 2, job.max_rows)], derive_rng(job.seed, "reference")
    )
    if min(len(kept), len(aside)) < 2:
        raise InputError("the holdout is about too few people to serve as a reference too. Pass --reference.")
    return holdout.take(kept), holdout.take(aside)


def _shadows(
    job: AuditJob, recipe: Recipe, reference: Rows, members: int, released: int, warnings: list[str]
) -> list[Shadow]:
    rows = shadow_size(job, len(reference), members, "rows", warnings)
    return make_shadows(job, job.shadows.recipe(recipe), reference, rows, released / members)


def shadow_size(job: AuditJob, reference: int, members: int, unit: str, warnings: list[str]) -> int:
    """Return how many of the reference's rows or people, as `unit` says, each shadow trains on."""
    room = shadow_room(job, reference)
    rows = job.shadows.rows or min(members, room)
    if job.shadows.count and not MIN_ROWS <= rows <= room:
        raise InputError(
            f"{reference:,} reference {unit} are too few to train shadow models on. Pass a larger --reference."
        )
    if job.shadows.count and rows < members:
        warnings.append(
            f"Shadow models had {rows:,} training {unit} where the release had {members:,}, which weakens the "
            "attacks that use them. A larger --reference would close the gap."
        )
    return rows
