"""Estimating how much each factor changes leakage and quality.

A main effect is the difference between a cell at some level and the cell at the factor's baseline that agrees with it
in all else. An interaction is how much that difference changes with a second factor. A *replicate* is a dataset and a
seed. Differences are taken within a replicate, which removes the variation between them.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from raytab.risks.registry import BUILT_IN
from raytab.workflows.study.table import WORST, WORST_BLACK_BOX, WORST_WHITE_BOX

# The figures on which effects are estimated. Each is found at an "attack" and a column of the tidy table.
OUTCOMES = {
    "auc": (WORST, "auc"),
    "black_box_auc": (WORST_BLACK_BOX, "auc"),  # the synthetic size moves this, and not a white-box worst case
    "white_box_tpr": (WORST_WHITE_BOX, "tpr_0.1"),
    "black_box_tpr": (WORST_BLACK_BOX, "tpr_0.1"),
    **{risk: (WORST, risk) for risk in BUILT_IN},
    "dcr": (WORST, "dcr"),
    "shape": (WORST, "shape"),
}
COLUMNS = ("factor", "level", "against", "outcome", "effect", "low", "high", "replicates", "interaction")
_REPLICATE = ["dataset", "seed"]


def outcome_rows(table: pd.DataFrame, outcome: str) -> pd.DataFrame:
    """Return a row for each cell that has this outcome, with two more columns.

    `value` is the outcome. `margin` is half the width of its 95% bounds, or NaN if it has none.
    """
    attack, column = OUTCOMES[outcome]
    rows = table[table["attack"] == attack]
    margin = (rows[f"{column}_high"] - rows[f"{column}_low"]) / 2 if f"{column}_low" in rows else np.nan
    return rows.assign(value=rows.get(column, np.nan), margin=margin).dropna(subset="value")


def mean_interval(rows: pd.DataFrame) -> tuple[float, float]:
    """Return the mean of `value`, and its 95% margin.

    The margin is Student's, over the replicates. With only one replicate, it is the mean of the rows' own margins.
    """
    replicates = rows.groupby(_REPLICATE)["value"].mean()
    if len(replicates) == 1:
        return replicates.iloc[0], rows["margin"].mean()
    return replicates.mean(), stats.t.isf(0.025, len(replicates) - 1) * replicates.sem()


def effects(table: pd.DataFrame, factors: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Return every main effect and two-way interaction on each outcome, as a table with `COLUMNS`.

    `table` is the study's tidy table. `factors` lists the levels of each factor, the baseline first.
    """
    records: list[dict[str, Any]] = []
    for outcome in OUTCOMES:
        rows = outcome_rows(table, outcome)
        for varied in (*combinations(factors, 1), *combinations(factors, 2)):
            records += [effect | {"outcome": outcome} for effect in _effects_of(varied, rows, factors)]
    return pd.DataFrame(records, columns=COLUMNS).astype({"interaction": bool})


def _effects_of(
    varied: Sequence[str], rows: pd.DataFrame, factors: Mapping[str, Sequence[str]]
) -> Iterator[dict[str, Any]]:
    """Yield the effect of each level of one factor, or the interaction at each pair of levels of two."""
    baselines = [factors[factor][0] for factor in varied]
    held = [*_REPLICATE, *(factor for factor in factors if factor not in varied)]
    for levels in product(*(factors[factor][1:] for factor in varied)):
        contrast = _contrast(rows, varied, levels, baselines, held)
        if not len(contrast):  # the design lacks these cells, or they failed
            continue
        mean, margin = mean_interval(contrast)
        yield {
            "factor": " × ".join(varied),
            "level": " × ".join(levels),
            "against": " × ".join(baselines),
            "effect": mean,
            "low": mean - margin,
            "high": mean + margin,
            "replicates": len(contrast.groupby(_REPLICATE)),
            "interaction": len(varied) > 1,
        }


def _contrast(
    rows: pd.DataFrame, varied: Sequence[str], levels: Sequence[str], baselines: Sequence[str], held: list[str]
) -> pd.DataFrame:
    """Return the differences, or differences of differences, among cells that agree in all of `held`."""
    terms = []
    for sign, term_levels in _signed_terms(levels, baselines):
        matches = (rows[list(varied)] == term_levels).all(axis=1)
        terms.append((sign, rows[matches].set_index(held)))
    value = sum(sign * cells["value"] for sign, cells in terms)
    margin = sum(cells["margin"] ** 2 for _, cells in terms) ** 0.5
    return pd.DataFrame({"value": value, "margin": margin}).dropna(subset="value").reset_index()


def _signed_terms(levels: Sequence[str], baselines: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield the sign and the levels of each term of a contrast. Each factor at its baseline flips the sign."""
    for at_baseline in product((False, True), repeat=len(levels)):
        choices = zip(at_baseline, levels, baselines, strict=True)
        yield (-1) ** sum(at_baseline), [baseline if reset else level for reset, level, baseline in choices]


def missed_by_dcr(all_effects: pd.DataFrame) -> pd.DataFrame:
    """Return the clear effects on leakage under which DCR moves less than a quarter as much, or the other way."""
    main = all_effects[~all_effects["interaction"]]
    dcr = main[main["outcome"] == "dcr"].set_index(["factor", "level"])["effect"].rename("dcr_effect")
    is_leakage = main["outcome"].str.endswith(("auc", "tpr"))
    excludes_zero = main["low"] * main["high"] > 0
    clear = main[is_leakage & excludes_zero].join(dcr, on=["factor", "level"])
    return clear[clear["dcr_effect"] * np.sign(clear["effect"]) < clear["effect"].abs() / 4]
