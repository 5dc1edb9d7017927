"""What a result says besides its verdict: where rows were sampled, and which figures could mislead."""

from collections.abc import Mapping

from raytab.attacks.linked.evidence import database_of, scored_rows
from raytab.attacks.model_free.geometry import matched_size
from raytab.metrics.doubts import SIGNIFICANCE
from raytab.metrics.leakage.worst_case import WorstCase
from raytab.metrics.quality.heuristics import QUERIES, Heuristic
from raytab.metrics.quality.summary import EFFICACY_COLUMNS, Quality
from raytab.risks.linked import RISK_ROWS
from raytab.tables import Table
from raytab.workflows.case import Case


def misleading_figures(worst: WorstCase, heuristics: Mapping[str, Heuristic]) -> list[str]:
    """Return a warning for each figure that looks safe although the attacks find members."""
    warnings = []
    calm = [name for name, figure in heuristics.items() if figure.looks_safe]
    if calm and worst.p_value < SIGNIFICANCE:
        warnings.append(
            f"This release looks safe by the heuristics ({', '.join(calm)}), yet the attack {worst.attack} finds "
            f"members (AUC {worst.auc:.3f}). Trust the attack."
        )
    tpr = worst.tpr_ci["0.01"][0]
    if tpr > 0.02 and worst.auc < 0.6:
        warnings.append(
            f"The AUC is low, but at least {tpr:.1%} of members can be singled out at 1% false alarms. "
            "A budget on the AUC alone does not cover that; --max-tpr does."
        )
    return warnings


def _linked_notes(case: Case) -> list[str]:
    database = database_of(case.targets[0].candidates.table)
    limits = {"Attacks": scored_rows(len(database))} | ({"Risks": RISK_ROWS} if case.risks else {})
    return [
        f"{what} scored about {most:,} of the candidates' {rows:,} rows of '{table}', equally many for each person. "
        "The summaries and the copy check saw them all."
        for what, most in limits.items()
        for table in database.structure.owned[1:]
        if (rows := len(database.tables[table])) > most
    ]


def sampling_notes(case: Case, synthetic: Table, quality: Quality | None) -> list[str]:
    """Return a note for each measurement that used only some of the rows or columns."""
    notes = []
    largest = max(len(case.targets[0].members), len(synthetic))
    if case.candidates.people < len(case.candidates):
        notes.append(f"Statistics count people: {case.candidates.people:,}, scored on {len(case.candidates):,} rows.")
    if case.linked:
        notes += _linked_notes(case)
    if (matched := matched_size(len(synthetic))) < len(case.reference):
        notes.append(f"Distance and density attacks used {matched:,} reference rows, and every synthetic row.")
    if quality and len(synthetic.schema.features) > EFFICACY_COLUMNS:
        notes.append(f"ML efficacy was measured on {EFFICACY_COLUMNS} evenly spaced columns.")
    if largest > QUERIES:
        notes.append(f"Heuristics are averages over {QUERIES:,} random rows.")
    if quality and largest > quality.utility_rows:
        notes.append(
            f"Pairwise fidelity used up to {quality.fidelity_rows:,} random rows of each table, "
            f"and utility {quality.utility_rows:,}."
        )
    return notes


def shadowless_caveats(case: Case) -> list[str]:
    """Return what a pass does not cover if it attacked a model that could have had shadows, and had none."""
    if case.shadows or "warm_shadow" not in case.targets[0].knowledge:
        return []
    return [
        "No shadow model was trained from scratch, so this verdict does not cover the attacks that learn from such "
        "models, such as tf_white_box. --shadows 4 adds them."
    ]
