"""What a study's cells show about their claims of differential privacy."""

from collections.abc import Sequence
from typing import Any

from raytab.metrics.leakage.claims import CanaryResult
from raytab.metrics.leakage.epsilon import ALPHA
from raytab.support.settings import Record
from raytab.workflows.study.design import Cell


class CellCanaries(Record):
    """One cell's canaries, and whether they refute its claim once all the study's claims are allowed for."""

    cell: str
    found: CanaryResult
    refuted: bool


def cell_canaries(cells: Sequence[Cell], outcomes: Sequence[dict[str, Any]]) -> tuple[CellCanaries, ...]:
    """Return the canaries of each cell that has some.

    Each cell could refute a true claim 5% of the time, so a study multiplies the p-values by its number of claims.
    """
    claims = sum(cell.job.canaries is not None and cell.job.canaries.claimed_epsilon is not None for cell in cells)
    measured = []
    for cell, outcome in zip(cells, outcomes, strict=True):
        stored = outcome.get("result", {}).get("canaries")
        if stored:
            found = CanaryResult(**stored)
            refuted = found.p_value is not None and claims * found.p_value < ALPHA
            measured.append(CellCanaries(cell=cell.name, found=found, refuted=refuted))
    return tuple(measured)
