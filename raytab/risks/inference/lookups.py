"""Attackers who look a person up in the release, and read the secret from the rows that they find."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from raytab.attacks import Evidence
from raytab.attacks.model_free.linkage import agreement
from raytab.attacks.model_free.subsets.matching import Subset
from raytab.attacks.model_free.subsets.search import Search, columns_of
from raytab.attacks.model_free.subsets.views import View
from raytab.risks.inference.guesses import Guesses, Questions
from raytab.risks.links import Measure, Ranked, best_of, closeness, shortlists, weigh
from raytab.risks.subsets import keys_of, search_among

_MOST_SEARCHES = 4  # further secrets share a shortlist, which is found without any of them


def nearest_rows(evidence: Evidence, questions: Questions) -> dict[int, Guesses]:
    """Guess the secret of the synthetic row that agrees best on the known columns. Rare values count for more."""
    return {
        secret: Guesses(evidence.synthetic.values[row, secret], lead)
        for secret, row, lead in _best_rows(evidence, questions, agreement)
    }


def nearest_ranks(evidence: Evidence, questions: Questions) -> dict[int, Guesses]:
    """Guess the secret of the synthetic row whose ranks are nearest, which does better where every value has noise."""
    return {
        secret: Guesses(evidence.synthetic.values[row, secret], exact=False)
        for secret, row, _ in _best_rows(evidence, questions, closeness)
    }


def _best_rows(
    evidence: Evidence, questions: Questions, measure: Measure
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield each secret, with each candidate's best synthetic row and how far that row stands out."""
    ranked = Ranked.of(evidence)
    tables = (ranked.candidates, ranked.synthetic)
    by_entropy = sorted(questions, key=lambda secret: ranked.entropy[secret])
    groups = [by_entropy[start::_MOST_SEARCHES] for start in range(min(_MOST_SEARCHES, len(questions)))]
    common = [sorted(set.intersection(*(set(questions[secret]) for secret in group))) for group in groups]
    found = evidence.once_for_target(
        ("shortlists", *map(tuple, common)), lambda: shortlists(*tables, ranked.categorical, common)
    )
    for group, columns, shortlist in zip(groups, common, found, strict=True):
        others = sorted(set().union(*(questions[secret] for secret in group)).difference(columns))
        further = {j: weigh(*tables, shortlist, [j], measure).astype(np.float32) for j in others}
        total = sum(further.values(), weigh(*tables, shortlist, columns, measure))
        for secret in group:
            yield secret, *best_of(shortlist, total - further.get(secret, 0))


def equal_rows(
    evidence: Evidence, questions: Questions, fallback: dict[int, Guesses]
) -> Iterator[tuple[str, int, Guesses]]:
    """Guess the commonest secret of the synthetic rows that equal a person on all known columns, or on a subset.

    Yields the attacker's name, the secret and the guesses. With no such row the attacker abstains, and the guess is
    that of `fallback`. Counting it as wrong would make a release that only repeats the known columns seem to give
    the secret away, since only members would get a guess.
    """
    columns = sorted(set(questions).union(*questions.values()))
    search = search_among(evidence, columns)
    exact = {columns[view.columns[0]]: view for view in search.stack.exact_views()}
    known_to_any = set().union(*questions.values())
    every_known = Subset.of(search.stack, *(view for j, view in exact.items() if j in known_to_any))
    ranking = search.strongest(len(search.strengths))
    for secret, known in questions.items():
        released = evidence.synthetic.values[:, secret]
        whole = every_known.without(exact[secret]) if secret in known_to_any else every_known
        yield "equal_rows", secret, commonest_match(whole, released, fallback[secret].values)
        allowed = {position for position, j in enumerate(columns) if j in known}
        subset = _subset_for(search, ranking, columns.index(secret), allowed)
        if subset:
            yield "subsets", secret, commonest_match(subset, released, fallback[secret].values)


def _subset_for(search: Search, ranking: list[frozenset[View]], secret: int, known: set[int]) -> Subset | None:
    """Return the known views of the strongest subset that also has the secret, or else of the strongest of all."""
    with_secret = (views for views in ranking if secret in columns_of(views))
    for subsets in (with_secret, ranking):
        for views in subsets:
            usable = [view for view in views if known.issuperset(view.columns)]
            if usable:
                return Subset.of(search.stack, *usable)
    return None


def commonest_match(subset: Subset, released: np.ndarray, fallback: np.ndarray) -> Guesses:
    """Guess the commonest of the `released` values among the synthetic rows that have a candidate's key."""
    ours, theirs, keys = keys_of(subset)
    codes, values = pd.factorize(released, use_na_sentinel=False)
    pairs, counts = np.unique(theirs * len(values) + codes, return_counts=True)
    key_of_pair = pairs // len(values)
    votes = np.zeros(keys, dtype=int)
    np.maximum.at(votes, key_of_pair, counts)
    winners = counts == votes[key_of_pair]
    commonest = np.zeros(keys, dtype=int)
    np.maximum.at(commonest, key_of_pair[winners], pairs[winners] % len(values))

    matches = np.bincount(theirs, minlength=keys)[ours]
    confidence = subset.scores() * votes[ours] / np.maximum(matches, 1)
    found = matches > 0
    return Guesses(np.where(found, values[commonest[ours]], fallback), np.where(found, confidence, -np.inf))
