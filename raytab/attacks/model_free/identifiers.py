"""The attack that looks for a candidate's IDs, names and words anywhere in the text of the release."""

import numpy as np
import pandas as pd

from raytab.attacks.base import Attack
from raytab.attacks.evidence import Evidence
from raytab.tables.identifiers import counts_rows, plain_text

_WORD = r"\w[\w@.\-]*\w"
_SHORT_NUMBER = r"\d{1,5}"  # which turns up in other columns by chance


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
    scores: dict[tuple[str, ...], np.ndarray] = {}
    for name, values in evidence.identifiers.candidates.items():
        tokens = _tokens(values)
        token = pd.factorize(tokens)[0]
        rarity = -np.log(np.bincount(token)[token] / len(values))
        held = pd.concat([anywhere, *(own for column, own in released if column == name)])
        found = tokens.isin(held).to_numpy()
        scores[name,] = np.bincount(tokens.index[found], rarity[found], minlength=len(values)).astype(float)
    return scores


def _tokens(values: pd.Series) -> pd.Series:
    """Return each value and each of its words once, indexed by the value's position."""
    whole = plain_text(values.reset_index(drop=True))
    words = whole.str.findall(_WORD).explode().dropna().astype("str")
    tokens = pd.concat([whole[whole != ""], words])
    return tokens[~tokens.rename("token").reset_index().duplicated().to_numpy()]
