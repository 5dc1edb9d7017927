"""The `audit` job: can this synthetic table go out?"""

import os
from collections.abc import Mapping

import numpy as np

from raytab.attacks import Shadow
from raytab.generators import Denoising, Generator, Recipe, load_model
from raytab.generators.external.noise_predictor import ForeignDenoiser, NoisePredictor
from raytab.metrics.checks.shift import SHIFT_ROWS, check_shift, excess_overlap, recoded_columns
from raytab.support.errors import InputError
from raytab.support.seeds import derive_rng
from raytab.tables import Reconciled, read_tables
from raytab.tables.io.files import Source
from raytab.tables.splits import one_row_each, split_people
from raytab.workflows.audit.side_columns import check_side_columns
from raytab.workflows.case import Case, Rows, Target, make_shadows
from raytab.workflows.settings import MIN_ROWS, AuditJob

ModelSource = str | os.PathLike[str] | NoisePredictor
_TOLERATED_OVERLAP = 0.1


def prepare_audit(job: AuditJob, sources: Mapping[str, Source], model_source: ModelSource | None = None) -> Case:
    """`sources` has the train, holdout and synthetic tables, and perhaps a reference."""
    saved, denoiser = _open_model(model_source, job.generator)
    tables = read_tables(sources, job.data, saved.schema if saved else None)
    doubts, warnings = check_side_columns(tables, job.data)
    doubts += _check_distinct(tables)
    sampling = []
    real = {
        role: Rows.of(tables.tables[role], people).shuffled(derive_rng(job.seed, "order", role))
        for role, people in tables.people.items()
    }
    synthetic = tables.tables["synthetic"]
    synthetic = synthetic.take(derive_rng(job.seed, "order", "synthetic").permutation(len(synthetic)))

    # Someone with a training row is no non-member, and an attacker's own rows are about other people.
    train = real["train"]
    holdout = _without_people(real["holdout"], train.people, tables.sources["holdout"], warnings)
    unseen = holdout.table
    if "reference" in real:
        candidates = np.concatenate([train.people, holdout.people])
        reference = _without_people(real["reference"], candidates, tables.sources["reference"], warnings)
    else:
        holdout, reference = _set_reference_aside(holdout, job)
        sampling.append(f"With no reference table, {len(reference):,} holdout rows served as one.")
    scored = (min(len(train), job.max_rows), min(len(holdout), job.max_rows))
    if scored != (len(train), len(holdout)):
        sampling.append(
            f"The attacks scored {scored[0]:,} of {len(train):,} training rows and {scored[1]:,} of "
            f"{len(holdout):,} holdout rows, drawn at random; --max-rows raises that. The copy check saw them all."
        )

    # What would make the attacks measure something other than leakage, or miss it.
    rng = derive_rng(job.seed, "shift rows")
    inside, outside = (rows.table.take(one_row_each(rows.people, rng)) for rows in (train, holdout))
    shift = check_shift(inside, outside, job.seed)
    doubts += [shift.doubt()] if shift.detected else []
    doubts += recoded_columns(train.table, holdout.table, synthetic)
    if max(len(inside), len(outside)) > SHIFT_ROWS:
        sampling.append(f"The shift check used up to {SHIFT_ROWS:,} random rows of each real table.")

    recipe = job.generator or (saved.recipe if saved else None)
    shadows = _shadows(job, recipe, reference, len(train), len(synthetic), warnings) if recipe else []
    target = Target("release", train, holdout, scored, synthetic, denoiser, unseen, unseen)
    return Case(job, [target], reference.table, shadows, tables.tables, shift, doubts, warnings, sampling)


def _open_model(source: ModelSource | None, recipe: Recipe | None) -> tuple[Generator | None, Denoising | None]:
    if source is None:
        return None, None
    if isinstance(source, NoisePredictor):
        return None, ForeignDenoiser(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError("model must be a saved model's folder, or have alpha_bar, encode and predict_noise")
    saved = load_model(source, trusted=recipe)
    if not isinstance(saved, Denoising):
        raise InputError(
            f"{source} is a {saved.recipe.name} model, and the white-box attacks need a diffusion model. "
            f"Pass --generator {saved.recipe.name} instead, to audit its synthetic rows."
        )
    return saved, saved


def _check_distinct(tables: Reconciled) -> list[str]:
    """Refuse real tables that are too small, or that share many rows. Sharing a few is a doubt."""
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
            doubts.append(message)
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
    """Half of the holdout's people, and any rows that would not be scored anyway."""
    kept, aside = split_people(
        holdout.people, [min(len(holdout) // 2, job.max_rows)], derive_rng(job.seed, "reference")
    )
    if min(len(kept), len(aside)) < 2:
        raise InputError("the holdout is about too few people to serve as a reference too. Pass --reference.")
    return holdout.take(kept), holdout.take(aside)


def _shadows(
    job: AuditJob, recipe: Recipe, reference: Rows, members: int, released: int, warnings: list[str]
) -> list[Shadow]:
    room = len(reference) - min(len(reference) // 2, job.shadows.challenge // 2)
    rows = job.shadows.rows or min(members, room)
    if job.shadows.count and not MIN_ROWS <= rows <= room:
        raise InputError(
            f"{len(reference):,} reference rows are too few to train shadow models on. Pass a larger --reference."
        )
    if job.shadows.count and rows < members:
        warnings.append(
            f"Shadow models had {rows:,} training rows where the release had {members:,}, which weakens the "
            "attacks that use them. A larger --reference would close the gap."
        )
    return make_shadows(job, job.shadows.recipe(recipe), reference, rows, released / members)
