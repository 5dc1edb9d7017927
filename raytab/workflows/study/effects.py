"""Main effects and interactions, as paired contrasts with each factor's first level."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product

import numpy as np
import pandas as pd
from scipy import stats

from raytab.workflows.study.table import WORST, WORST_BLACK_BOX, WORST_WHITE_BOX

# Each is a row of the tidy table and a column of it.
OUTCOMES = {
    "auc": (WORST, "auc"),
    "black_box_auc": (WORST_BLACK_BOX, "auc"),  # the synthetic size moves this, and not a white-box worst case
    "white_box_tpr": (WORST_WHITE_BOX, "tpr_0.1"),
    "black_box_tpr": (WORST_BLACK_BOX, "tpr_0.1"),
    "dcr": (WORST, "dcr"),
    "shape": (WORST, "shape"),
}
COLUMNS = ("factor", "level", "against", "outcome", "effect", "low", "high", "replicates", "interaction")
_REPLICATE = ["dataset", "seed"]


def outcome_rows(table: pd.DataFrame, outcome: str) -> pd.DataFrame:
    """Cells with the outcome as `value`, and half the width of its own bounds, if it has any, as `margin`."""
    attack, column = OUTCOMES[outcome]
    rows = table[table["attack"] == attack]
    margin = (rows[f"{column}_high"] - rows[f"{column}_low"]) / 2 if f"{column}_low" in rows else np.nan
    return rows.assign(value=rows.get(column, np.nan), margin=margin).dropna(subset="value")


def mean_interval(rows: pd.DataFrame) -> tuple[float, float]:
    """The mean `value` and its 95% margin: Student's over replicates, or with only one, the cells' own."""
    replicates = rows.groupby(_REPLICATE)["value"].mean()
    if len(replicates) == 1:
        return replicates.iloc[0], rows["margin"].mean()
    return replicates.mean(), stats.t.isf(0.025, len(replicates) - 1) * replicates.sem()


def effects(table: pd.DataFrame, factors: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    found = []
    for outcome in OUTCOMES:
        rows = outcome_rows(table, outcome)
        for varied in (*combinations(factors, 1), *combinations(factors, 2)):
            first = tuple(factors[factor][0] for factor in varied)
            held = [*_REPLICATE, *(factor for factor in factors if factor not in varied)]
            for levels in product(*(factors[factor][1:] for factor in varied)):
                contrast = _contrast(rows, varied, levels, first, held)
                if len(contrast):
                    mean, margin = mean_interval(contrast)
                    names = (" × ".join(parts) for parts in (varied, levels, first))
                    count = len(contrast.groupby(_REPLICATE))
                    found.append((*names, outcome, mean, mean - margin, mean + margin, count, len(varied) > 1))
    return pd.DataFrame(found, columns=COLUMNS).astype({"interaction": bool})


def _contrast(
    rows: pd.DataFrame, varied: Sequence[str], levels: Sequence[str], first: Sequence[str], held: list[str]
) -> pd.DataFrame:
    """A difference, or a difference of differences, among cells that agree in all of `held`."""
    corners = [
        (sign, rows[(rows[list(varied)] == corner).all(axis=1)].set_index(held))
        for sign, corner in _corners(levels, first)
    ]
    value = sum(sign * cells["value"] for sign, cells in corners)
    margin = sum(cells["margin"] ** 2 for _, cells in corners) ** 0.5
    return pd.DataFrame({"value": value, "margin": margin}).dropna(subset="value").reset_index()


def _corners(levels: Sequence[str], first: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    for choice in product((False, True), repeat=len(levels)):
        yield (
            (-1) ** sum(choice),
            [base if low else level for low, level, base in zip(choice, levels, first, strict=True)],
        )


def missed_by_dcr(found: pd.DataFrame) -> pd.DataFrame:
    """Clear changes in an attack's success, under which DCR barely moves or moves the other way."""
    main = found[~found["interaction"]]
    dcr = main[main["outcome"] == "dcr"].set_index(["factor", "level"])["effect"].rename("dcr_effect")
    clear = main[main["outcome"].str.endswith(("auc", "tpr")) & (main["low"] * main["high"] > 0)]
    joined = clear.join(dcr, on=["factor", "level"])
    return joined[joined["dcr_effect"] * np.sign(joined["effect"]) < joined["effect"].abs() / 4]
