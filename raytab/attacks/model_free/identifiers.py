"""The attack that looks for a candidate's IDs, names and words anywhere in the text of the release."""

import hashlib

import numpy as np
import pandas as pd

from raytab.attacks.base import Attack
from raytab.attacks.evidence import Evidence
from raytab.tables.identifiers import counts_rows, plain_text

_WORD = r"\w[\w@.\-]*\w"
_SHORT_NUMBER = r"\d{1,5}"  # which turns up in other columns by chance
_HASHES = {"md5": 32, "sha1": 40, "sha256": 64, "sha512": 128}  # with the length of each in hexadecimal digits


class IdentifierReuse(Attack):
    """The sum, over a candidate's values and their words that the release holds, of how rare each is."""

    needs = ("identifiers",)

    def score(self, evidence: Evidence) -> np.ndarray:
        return sum(self.scores_by_columns(evidence).values(), np.zeros(len(evidence.candidates)))

    def scores_by_columns(self, evidence: Evidence) -> dict[tuple[str, ...], np.ndarray]:
        return evidence.once_for_target("identifier scores", lambda: _scores_by_column(evidence))


def _scores_by_column(evidence: Evidence) -> dict[tuple[str, ...], np.ndarray]:
    released = [(values.name, _tokens(values)) for values in evidence.identifiers.released if not counts_rows(values)]
    anywhere = pd.concat([pd.Series([], dtype="str"), *(tokens for _, tokens in released)]).drop_duplicates()
    anywhere = anywhere[~anywhere.str.fullmatch(_SHORT_NUMBER)]
    hashes = [name for name, length in _HASHES.items() if anywhere.str.fullmatch(f"[0-9a-f]{{{length}}}").any()]
    scores: dict[tuple[str, ...], np.ndarray] = {}
    for name, values in evidence.identifiers.candidates.items():
        tokens = pd.concat([_tokens(values), *(_digests(values, algorithm) for algorithm in hashes)])
        token = pd.factorize(tokens)[0]
        rarity = -np.log(np.bincount(token)[token] / len(values))
        held = pd.concat([anywhere, *(own for column, own in released if column == name)])
        found = pd.Index(held.unique()).get_indexer(pd.Index(tokens)) >= 0  # `isin` loops over text in Python
        owners = evidence.identifiers.owners.get(name, np.arange(len(values)))[tokens.index[found]]
        scores[name,] = np.bincount(owners, rarity[found], minlength=len(evidence.candidates)).astype(float)
    return scores


def _tokens(values: pd.Series) -> pd.Series:
    """Return each value, its words, its words in sorted order and its digits alone, indexed by the value's position."""
    whole = plain_text(values.reset_index(drop=True))
    words = whole.str.findall(_WORD).explode().dropna()
    sorted_words = whole.str.findall(r"[^\W_]+").map(sorted).map(" ".join)
    digits = whole.str.replace(r"\D", "", regex=True).str.lstrip("0")
    if counts_rows(digits):  # as in the fresh IDs S001, S002 and so on
        digits = digits[:0]
    return _once_each(pd.concat([whole, words, sorted_words, digits]))


def _digests(values: pd.Series, algorithm: str) -> pd.Series:
    """Return the hash of each value, as written and in lower case. Anyone who knows a value can compute it."""
    written = values.reset_index(drop=True)
    spellings = _once_each(pd.concat([written, written.str.lower()]))
    return spellings.map(lambda text: hashlib.new(algorithm, text.encode(), usedforsecurity=False).hexdigest())


def _once_each(tokens: pd.Series) -> pd.Series:
    """Drop the empty tokens, and those that the same position already has."""
    tokens = tokens[tokens != ""].astype("str")
    return tokens[~tokens.rename("token").reset_index().duplicated().to_numpy()]
