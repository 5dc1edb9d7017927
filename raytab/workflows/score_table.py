"""The table in `scores.parquet`: a row for each member and non-member, and no cell values."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from raytab.metrics.checks.copies import Copies, RowKeys
from raytab.metrics.leakage.rarity import rare_rows
from raytab.metrics.leakage.roc import Roc
from raytab.metrics.leakage.row_risk import row_risk
from raytab.tables import Table
from raytab.workflows.case import Target
from raytab.workflows.leakage import Leakage
from raytab.workflows.linked.copies import LinkedCopies

_KEY = ["target", "member", "row"]


def score_table(
    leakage: Leakage, released: Sequence[Table], copies: Copies | LinkedCopies
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the table, and a mask of the candidates that are rare. `released` has each target's synthetic rows.

    Rows that were not candidates have no scores. A row counts as copied even if it differs in the column that `copies`
    leaves out.
    """
    case = leakage.case
    pairs = zip(case.targets, released, strict=True)
    every = pd.concat([_all_rows(target, synthetic, copies) for target, synthetic in pairs], ignore_index=True)
    scored = _scored_rows(leakage)
    rare = scored[_KEY].merge(every, on=_KEY, how="left")["rare"].to_numpy()
    rows = every.merge(scored, on=_KEY, how="left")
    for flag in ("counted", "unusual"):
        rows[flag] = rows[flag].eq(True)
    rows["person"] = rows["person"].astype("Int64")
    rows["exposed"] = rows["member"] & rows["row"].isin(leakage.exposure.rows)
    columns = [*_KEY, "counted", "rare", "copied", "risk", *leakage.scored, "person", "unusual", "exposed"]
    return rows[columns].sort_values(_KEY, ascending=[True, False, True], ignore_index=True), rare


def _all_rows(target: Target, synthetic: Table, copies: Copies | LinkedCopies) -> pd.DataFrame:
    sides = (target.members, target.non_members)
    real = Table.concat([side.table for side in sides])
    if isinstance(copies, LinkedCopies):
        copied = copies.copied(target, synthetic)
    else:
        copied = np.isin(RowKeys(real).without(copies.except_column), RowKeys(synthetic).without(copies.except_column))
    return pd.DataFrame(
        {
            "target": target.name,
            "member": np.arange(len(real)) < len(target.members),
            "row": np.concatenate([side.places for side in sides]) + 1,
            "rare": rare_rows(real),
            "copied": copied,
        }
    )


def _scored_rows(leakage: Leakage) -> pd.DataFrame:
    """Return a row for each candidate. An attack's column has the person's score, under the attack's best variant."""
    targets, candidates, people = leakage.case.targets, leakage.case.candidates, leakage.people
    every_variant = (variant for scores in leakage.scored.values() for variant in scores.variants)
    columns = {
        "target": np.repeat([target.name for target in targets], [len(target.candidates) for target in targets]),
        "member": candidates.is_member,
        "row": candidates.source_row,
        "counted": np.isin(np.arange(len(candidates)), candidates.first_rows),
        "person": candidates.person + 1,
        "unusual": leakage.unusual[candidates.person],
        "risk": row_risk(every_variant, candidates.is_member),
    }
    for name, variants in people.forward.items():
        best = max(variants, key=lambda scores: Roc.of(scores, people.is_member).auc)
        columns[name] = best[candidates.person]
    return pd.DataFrame(columns)
