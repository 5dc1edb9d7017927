"""The white-box attack on the labels and quantiles that a saved model keeps beside its weights."""

import numpy as np

from raytab.attacks.base import Attack
from raytab.attacks.evidence import Evidence
from raytab.tables.geometry.ranges import distinct_values

_NEIGHBORS = 8  # the values on each side of a quantile that are tried as its two sources
_ROUNDING = 1e-12


class StoredValues(Attack):
    """Every stored value came from a member, so its credit is shared among the candidates that could have given it.

    A candidate with a label that the model lacks, or a number outside its range, cannot be a member.
    """

    needs = ("encoding",)

    def score(self, evidence: Evidence) -> np.ndarray:
        credits = np.array(list(self.scores_by_columns(evidence).values()))
        return np.where((credits < 0).any(axis=0), -1, credits.sum(axis=0))

    def scores_by_columns(self, evidence: Evidence) -> dict[tuple[str, ...], np.ndarray]:
        encoding = evidence.encoding
        scores: dict[tuple[str, ...], np.ndarray] = {}
        for j, (column, own) in enumerate(
            zip(evidence.candidates.schema.features, encoding.schema.features, strict=True)
        ):
            values = evidence.candidates.values[:, j]
            if column.categorical:
                codes = values.astype(int)
                known = np.isin(column.labels, own.labels)[codes]
                scores[column.name,] = np.where(known, 1 / np.bincount(codes)[codes], -1)
            else:
                quantiles = encoding.quantiles[:, j]
                impossible = (
                    (values < quantiles[0]) | (values > quantiles[-1]) | (np.isnan(values) & (not own.nullable))
                )
                credit = _quantile_credit(values, quantiles, encoding.training_rows)
                scores[column.name,] = np.where(impossible, -1, credit)
        return scores


def _quantile_credit(values: np.ndarray, quantiles: np.ndarray, training_rows: int) -> np.ndarray:
    """Credit the values that give each quantile, which lies a known fraction of the way between two members."""
    distinct = distinct_values(values)
    credit = np.zeros(len(distinct) + 1)  # missing values sort last, and get none
    fractions = (np.linspace(0, 1, len(quantiles)) * (training_rows - 1)) % 1
    for quantile, fraction in zip(quantiles, fractions, strict=True):
        above = int(np.searchsorted(distinct, quantile))
        near = np.arange(max(above - _NEIGHBORS, 0), min(above + _NEIGHBORS, len(distinct)))
        tolerance = _ROUNDING * np.abs(distinct[near]).max(initial=0)
        sources = near[np.abs(distinct[near] - quantile) <= tolerance]
        explanations = len(sources)
        if not explanations:
            low, high = distinct[near, None], distinct[None, near]
            pairs = np.argwhere((np.abs(low + fraction * (high - low) - quantile) <= tolerance) & (low < high))
            sources = near[pairs.ravel()]
            explanations = len(pairs)
        np.add.at(credit, sources, 1 / max(explanations, 1))
    position = np.searchsorted(distinct, values)
    return credit[position] / np.bincount(position)[position]
