"""Measuring a risk on linked tables: in the summary of each person, and in each table joined to its ancestors."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from raytab.attacks import Evidence
from raytab.attacks.linked.evidence import ViewEvidence, database_of
from raytab.metrics.risks.attempts import Attempt
from raytab.risks.base import Risk
from raytab.risks.inference.risk import Inference
from raytab.risks.linkability import Linkability
from raytab.risks.singling_out import SinglingOut
from raytab.support.errors import InputError
from raytab.tables import Table
from raytab.tables.linked import LinkedTables
from raytab.tables.linked.names import qualified
from raytab.tables.linked.views import LinkedView, lookup_tables

RISK_ROWS = 20_000  # of the candidates in one view; everyone keeps at least one
_Planned = list[tuple[LinkedView, Risk]]


def plan_views(risk: Risk, candidates: LinkedTables, reference: LinkedTables) -> _Planned:
    """Return the views in which a risk is measured, each with the risk as it applies there.

    Raise `InputError` if its settings name columns that no view has together. A user's own risk gets the summary.
    """
    structure = candidates.structure
    summary = LinkedView("summary", structure.root)
    if not isinstance(risk, Inference | Linkability | SinglingOut):
        risk.check(summary.of_people(candidates).rows)
        return [(summary, risk)]
    risk, named = _with_full_names(risk, candidates)
    # A lookup table's columns repeat one another and are nobody's secret, unless the user says so.
    lookups = lookup_tables(reference)
    without = () if any(name.startswith(f"{table}.") for name in named for table in lookups) else lookups
    root_rows = summary.of_people(candidates).rows
    views = {summary: root_rows}
    for table in structure.owned:
        rows = (view := LinkedView("joined", table, without)).of_people(candidates).rows
        if len(rows) and not set(rows.schema.names) <= set(root_rows.schema.names):
            views[view] = rows

    planned = []
    refusals = []
    for view, rows in views.items():
        if own := _within(risk, rows):
            try:
                own.check(rows)
                planned.append((view, own))
            except InputError as refusal:
                refusals.append(refusal)
    covered = {name for _, own in planned for name in _named(own)}
    if missing := [name for name in named if name not in covered]:
        raise next(iter(refusals), None) or InputError(
            f"no table, joined to its parents, has the column '{missing[0]}' beside the others that secret, known or "
            "link names. For two child tables, name their columns as a person's summary has them, such as "
            "'table.column (mean)' or 'table.column (commonest)'."
        )
    return planned


def _named(risk: Risk) -> list[str]:
    if isinstance(risk, Inference):
        return [*risk.secret, *risk.known]
    return [name for names in risk.link for name in names] if isinstance(risk, Linkability) else []


def _with_full_names(risk: Risk, database: LinkedTables) -> tuple[Risk, list[str]]:
    def full(names: Iterable[str], setting: str) -> tuple[str, ...]:
        return tuple(qualified(names, database, setting))

    if isinstance(risk, Inference):
        risk = risk.model_copy(update={"secret": full(risk.secret, "secret"), "known": full(risk.known, "known")})
    elif isinstance(risk, Linkability):
        risk = risk.model_copy(update={"link": tuple(full(names, "link") for names in risk.link)})
    return risk, _named(risk)


def _within(risk: Risk, rows: Table) -> Risk | None:
    """Return the risk with only the secrets that these rows have, or None if they lack a column that it needs."""
    names = set(rows.schema.names)
    if isinstance(risk, Inference) and (secrets := tuple(name for name in risk.secret if name in names)):
        risk = risk.model_copy(update={"secret": secrets})
    return risk if names.issuperset(_named(risk)) else None


def by_view(risk: Risk, evidence: Evidence) -> list[tuple[Risk, ViewEvidence, str]]:
    """Return the risk and its evidence in each view that has rows, with a suffix for its attackers' names there."""
    found = []
    for view, own in plan_views(risk, database_of(evidence.candidates), database_of(evidence.reference)):
        rows = evidence.once_for_target(view, lambda view=view: _risk_evidence(evidence, view))  # type: ignore[misc]
        if rows:
            found.append((own, rows, "" if view.kind == "summary" else f" on {view.table}"))
    return found


def _risk_evidence(evidence: Evidence, view: LinkedView) -> ViewEvidence | None:
    own = ViewEvidence.of(evidence, view, RISK_ROWS)
    if own is None:
        return None
    present, people = np.unique(own.person, return_inverse=True)
    # How many of them are members is estimated, since a risk sees no label.
    members = max(round(evidence.training_people * len(present) / own.people), 1)
    return replace(own, rows=own.rows.adding(people=people, training_people=members))


def on_everyone(attempts: Sequence[Attempt], view: ViewEvidence, suffix: str) -> list[Attempt]:
    """Extend attempts on the people who have rows in a view to all the candidates. They fail on the others."""
    present = np.unique(view.person)

    def extended(values: np.ndarray, absent: float) -> np.ndarray:
        everyone = np.full(view.people, absent, dtype=values.dtype)
        everyone[present] = values
        return everyone

    return [
        replace(
            attempt,
            attacker=attempt.attacker + suffix,
            success=extended(attempt.success, False),
            confidence=None if attempt.confidence is None else extended(attempt.confidence, -np.inf),
        )
        for attempt in attempts
    ]
