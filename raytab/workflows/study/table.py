"""Cells' results as one tidy table: a row for each cell and attack, and for its worst cases."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from raytab.workflows.study.design import Cell

WORST = "worst_case"
WORST_WHITE_BOX, WORST_BLACK_BOX = "worst_white_box", "worst_black_box"
WORST_BY_ACCESS = {"white-box": WORST_WHITE_BOX, "black-box": WORST_BLACK_BOX}
_QUALITY = (
    *("shape", "pair_trends", "ks", "tvd", "correlation_difference", "mutual_information_difference"),
    *("alpha_precision", "beta_recall", "delta_r2", "delta_f1"),
)
_RELATIONAL_QUALITY = ("cardinality", "cross_table_trends", "distant_trends")


def tidy_table(cells: Sequence[Cell], outcomes: Sequence[dict[str, Any]]) -> pd.DataFrame:
    """Return the table for these cells, each of whose outcomes holds a result or an error."""
    rows = []
    for number, (cell, outcome) in enumerate(zip(cells, outcomes, strict=True), 1):
        where = {"cell": number, "dataset": cell.dataset, "seed": cell.job.seed, **cell.levels}
        if "result" not in outcome:
            rows.append(where | {"attack": WORST, "error": outcome["error"]})
            continue
        result, worst = outcome["result"], outcome["result"]["worst_case"]
        failed = result["failed"] | result["failed_risks"]
        kinds = result["canaries"]["kinds"] if result.get("canaries") else {}
        failed |= {f"{kind} canaries": found["failure"] for kind, found in kinds.items() if found["failure"]}
        error = "; ".join(f"{name} failed: {why}" for name, why in failed.items()) or None
        rows.append(where | {"attack": WORST, "error": error} | success_columns([worst]) | _of_the_cell(result))
        for access, name in WORST_BY_ACCESS.items():
            if attacks := [attack for attack in result["attacks"].values() if attack["threat_model"] == access]:
                rows.append(where | {"attack": name, "threat_model": access} | success_columns(attacks))
        for name, attack in result["attacks"].items():
            rows.append(where | {"attack": name, "threat_model": attack["threat_model"]} | success_columns([attack]))
    return pd.DataFrame(rows)


def success_columns(attacks: list[dict[str, Any]]) -> dict[str, float]:
    """Return the greatest of each figure, and of each of its bounds."""
    each = []
    for attack in attacks:
        figures = {"auc": (attack["auc"], *attack["auc_ci"])}
        figures |= {f"tpr_{fpr}": (tpr, *attack["tpr_ci"][fpr]) for fpr, tpr in attack["tpr_at_fpr"].items()}
        ends = ("", "_low", "_high")
        each.append({name + end: x for name, values in figures.items() for end, x in zip(ends, values, strict=True)})
    return {name: max(figures[name] for figures in each) for name in each[0]}


def _of_the_cell(result: dict[str, Any]) -> dict[str, Any]:
    worst, quality = result["worst_case"], result["quality"]
    figures = {"verdict": result["verdict"], "strongest": worst["attack"]}
    figures |= {name: worst[name] for name in ("chance_auc", "p_value")}
    figures |= {f"chance_tpr_{fpr}": tpr for fpr, tpr in worst["chance_tpr"].items()}
    figures["rare_auc"] = worst["rare_rows"]["auc"] if worst["rare_rows"] else np.nan
    figures["unusual_auc"] = worst["unusual_rows"]["auc"] if worst["unusual_rows"] else np.nan
    figures["worst_target_auc"] = max((target["auc"] for target in result["targets"].values()), default=worst["auc"])
    for name, risk in result["risks"].items():
        low, high = risk["risk_ci"]
        figures |= {name: risk["risk"], f"{name}_low": low, f"{name}_high": high, f"chance_{name}": risk["chance"]}
    if canaries := result.get("canaries"):
        figures |= {f"canary_{name}": canaries[name] for name in ("epsilon_lower_bound", "reach", "outcome")}
    for name, heuristic in result["heuristics"].items():
        figures |= {name: heuristic["value"], f"{name}_baseline": heuristic["baseline"]}
    if quality:
        figures |= {name: np.nan if quality[name] is None else quality[name] for name in _QUALITY}
        figures["downstream_auc"] = np.mean(list(quality["downstream_auc"].values()) or np.nan)
    if links := (result.get("linked") or {}).get("quality"):
        figures |= {name: np.nan if links[name] is None else links[name] for name in _RELATIONAL_QUALITY}
    return figures | {f"attacker_{name}": value for name, value in result["divergence"].items()}
