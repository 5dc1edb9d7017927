"""Scoring candidates by the subsets of columns on which the release matches them."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from raytab.attacks.base import Attack
from raytab.attacks.evidence import UNKNOWN, Evidence
from raytab.attacks.model_free.geometry import MAX_REFERENCE_ROWS
from raytab.attacks.model_free.subsets.matching import Subset
from raytab.attacks.model_free.subsets.search import Search, columns_of, search_subsets
from raytab.attacks.model_free.subsets.views import Stack

_STRONGEST, _WEAKEST = 48, 4  # the subsets from which known members choose
_REGRESSORS = 12


class Subsets(Attack):
    """The sum of the scores of the subsets that the search chose. It needs no labels, so it suits small tables."""

    needs = ("synthetic", "reference")
    family = "subsets"

    def score(self, evidence: Evidence) -> np.ndarray:
        return np.sum(list(self.scores_by_columns(evidence).values()), axis=0)

    def scores_by_columns(self, evidence: Evidence) -> dict[tuple[str, ...], np.ndarray]:
        def chosen() -> dict[tuple[str, ...], np.ndarray]:
            names = evidence.candidates.schema.names
            subsets = _search(evidence).chosen()
            return {tuple(names[j] for j in columns_of(subset.views)): subset.scores() for subset in subsets}

        return evidence.once_for_target("chosen subsets", chosen)


class KnownMembers(Attack):
    """A logistic regression on the subsets whose scores agree best with the known candidates' membership."""

    needs = ("synthetic", "reference", "known_members")
    family = "subsets"

    def score(self, evidence: Evidence) -> np.ndarray:
        known = evidence.known_members != UNKNOWN
        if not known.any():
            return Subsets().score(evidence)
        features = evidence.once_for_target("subset scores", lambda: _standard_scores(evidence))
        labels = evidence.known_members[known]
        agreement = (labels - labels.mean()) @ features[known]
        best = features[:, np.argsort(-np.abs(agreement), kind="stable")[:_REGRESSORS]]
        return LogisticRegression().fit(best[known], labels).decision_function(best)


def _search(evidence: Evidence) -> Search:
    reference = evidence.reference.take(slice(MAX_REFERENCE_ROWS))
    return evidence.once_for_target(
        "subset search", lambda: search_subsets(Stack(evidence.candidates, reference, evidence.synthetic))
    )


def _standard_scores(evidence: Evidence) -> np.ndarray:
    """Return candidates × subsets: the standardised scores of the chosen, the strongest and the weakest subsets."""
    search = _search(evidence)
    chosen = Subsets().scores_by_columns(evidence).values()
    offered = [*search.strongest(_STRONGEST), *search.weakest(_WEAKEST)]
    others = (Subset.of(search.stack, *views).scores() for views in offered)
    scores = np.column_stack([Subsets().score(evidence), *chosen, *others])
    return (scores - scores.mean(axis=0)) / np.maximum(scores.std(axis=0), 1e-9)
