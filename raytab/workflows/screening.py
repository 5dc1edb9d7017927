"""The `screen` job, for a release whose generator was trained on every real row, so that there is no holdout.

The file is checked for what needs no holdout. Its recipe is then audited on parts of the training table. Neither is an
audit of the file, so neither can pass it.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from raytab.metrics.checks.copies import Compared, Copies, check_copies
from raytab.metrics.checks.near_copies import NearCopies, check_near_copies
from raytab.metrics.doubts import Doubt
from raytab.support.errors import InputError
from raytab.support.seeds import derive_rng
from raytab.support.settings import Record
from raytab.tables import Reconciled, read_tables
from raytab.tables.io.digests import InputTable
from raytab.tables.io.files import Source, name_key
from raytab.workflows.audit.side_columns import check_side_columns
from raytab.workflows.candidates import Rows
from raytab.workflows.case import Case
from raytab.workflows.groups import group_warnings
from raytab.workflows.result import FORMAT, Result
from raytab.workflows.run.prepare import prepare_run
from raytab.workflows.settings import MIN_ROWS, Assessment, AuditJob, RunJob

RECIPE_FOLDER = "recipe"
_ABOUT_THE_RECIPE = (
    "This result is about the recipe, trained anew on a part of the training table. It does not pass any file that "
    "the recipe made."
)


class FileCheck(Record):
    """What the release itself shows when it is compared with its training rows alone."""

    copies: Copies
    near_copies: NearCopies
    leaks: tuple[Doubt, ...]
    warnings: tuple[str, ...]
    inputs: tuple[InputTable, ...]


class RecipeCheck(Record):
    """The verdict on the recipe, whose whole result is beside it."""

    verdict: Literal["within budget", "over budget", "inconclusive"]
    reasons: tuple[str, ...]
    training_rows: int  # of the model that was audited


class Screening(Record):
    """What can be learnt about a release that has no holdout. Its verdict is never a pass."""

    format: int = FORMAT
    verdict: Literal["fail", "inconclusive"]
    reasons: tuple[str, ...]
    file: FileCheck
    recipe: RecipeCheck

    @classmethod
    def of(cls, file: FileCheck, run: Result) -> "Screening":
        """Put the two parts together."""
        verdicts = {"pass": "within budget", "fail": "over budget"}
        recipe = RecipeCheck(
            verdict=verdicts.get(run.verdict or "", "inconclusive"),
            reasons=run.reasons,
            training_rows=run.job["job"]["targets"]["rows"],
        )
        reasons = [f"In the file itself, {leak.title}." for leak in file.leaks]
        reasons += ["The recipe is over the budget."] if run.verdict == "fail" else []
        unsettled = "Without a holdout, no file can pass. For a pass, use `raytab split` and train the generator again."
        verdict = "fail" if reasons else "inconclusive"
        return cls(verdict=verdict, reasons=tuple(reasons or [unsettled]), file=file, recipe=recipe)


@dataclass(frozen=True)
class PreparedScreening:
    """The checked file, and the run that will audit its recipe."""

    file: FileCheck
    case: Case


def prepare_screening(job: AuditJob, train: Source, synthetic: Source) -> PreparedScreening:
    """Check the release, and plan the audit of its recipe without training anything."""
    if job.generator is None:
        raise InputError("name the recipe that made the release, with --generator")
    if not job.budget.is_set:
        raise InputError("give a budget to hold the recipe to, with --policy or --max-auc")
    tables = read_tables({"train": train, "synthetic": synthetic}, job.data, digests=True)
    run = _recipe_job(job, tables)
    case = prepare_run(run, read_tables({"population": train}, run.data, digests=True))
    return PreparedScreening(_check_file(job, tables), replace(case, warnings=[_ABOUT_THE_RECIPE, *case.warnings]))


def _recipe_job(job: AuditJob, tables: Reconciled) -> RunJob:
    """Share out the training rows: two fifths each as members and non-members, and the rest for the attacker."""
    rows, released = len(tables.tables["train"]), len(tables.tables["synthetic"])
    if rows < 5 * MIN_ROWS:
        raise InputError(f"{tables.sources['train']} has {rows} rows, and splitting it needs {5 * MIN_ROWS} or more")
    members = 2 * rows // 5
    real_columns = set(map(name_key, [*tables.unread["train"], *tables.identifiers["train"]]))
    ignore = [name for name in job.data.ignore if name_key(name) in real_columns]
    settings = {name: getattr(job, name) for name in (*Assessment.model_fields, "generator")}
    shadows = {"count": job.shadows.count if "count" in job.shadows.model_fields_set else 0}
    settings |= {
        "data": job.data.for_table("train").model_dump() | {"ignore": ignore, "forms": {}},
        "shadows": job.shadows.model_copy(update=shadows | {"rows": job.shadows.rows or max(rows // 12, MIN_ROWS)}),
        "targets": {
            "count": 1,
            "rows": members,
            "challenge": 2 * min(members, job.max_rows),
            "synthetic_ratio": released / rows,
        },
    }
    return RunJob.parse(settings)


def _check_file(job: AuditJob, tables: Reconciled) -> FileCheck:
    real = Rows.of(tables.tables["train"], tables.people["train"]).shuffled(derive_rng(job.seed, "order", "train"))
    synthetic = tables.tables["synthetic"]
    copies = check_copies([Compared(real.table, real.table.take(slice(0)), synthetic, real.people)])
    # A person's own rows are alike, so only one row of each is compared.
    one_each = real.take(np.sort(np.unique(real.people, return_index=True)[1])[: job.max_rows])
    near = check_near_copies(one_each.table, one_each.places + 1, synthetic)
    side_doubts, warnings = check_side_columns(_with_empty_holdout(tables), job.data, "synthetic")

    leaks = [_copied(copies)] if copies.excess else []
    leaks += [near.doubt()] if near.detected else []
    leaks += [doubt for doubt in side_doubts if doubt.code.startswith("reused")]
    warnings += [doubt.message for doubt in side_doubts if doubt not in leaks]
    warnings += group_warnings(tables, job.data, "train")
    if len(one_each) < len(real):
        warnings.append(f"Near copies were sought for {len(one_each):,} of {len(real):,} rows, at most one a person.")
    return FileCheck(copies=copies, near_copies=near, leaks=tuple(leaks), warnings=warnings, inputs=tables.inputs)


def _with_empty_holdout(tables: Reconciled) -> Reconciled:
    return replace(
        tables,
        tables=tables.tables | {"holdout": tables.tables["train"].take(slice(0))},
        people=tables.people | {"holdout": tables.people["train"][:0]},
        identifiers=tables.identifiers | {"holdout": {}},
        unread=tables.unread | {"holdout": {}},
    )


def _copied(copies: Copies) -> Doubt:
    apart = f" apart from the column '{copies.except_column}'" if copies.except_column else ""
    message = (
        f"{copies.train_rows:,} training rows appear verbatim in the synthetic table{apart}. Real rows do not "
        "coincide with each other nearly so often."
    )
    return copies.doubt().model_copy(update={"message": message})
