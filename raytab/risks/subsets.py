"""The `subsets` attack's search, which shows the risks where a release matches real rows too often."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from raytab.attacks import Evidence
from raytab.attacks.model_free.geometry import MAX_REFERENCE_ROWS
from raytab.attacks.model_free.subsets.matching import Subset
from raytab.attacks.model_free.subsets.search import Search, search_subsets
from raytab.attacks.model_free.subsets.views import CANDIDATE, SYNTHETIC, Stack
from raytab.risks.columns import select_columns


def search_among(evidence: Evidence, columns: Sequence[int]) -> Search:
    """Search the given columns, once for all risks. In the result they are numbered from 0, in the order given."""

    def search() -> Search:
        tables = (evidence.candidates, evidence.reference.take(slice(MAX_REFERENCE_ROWS)), evidence.synthetic)
        return search_subsets(Stack(*(select_columns(table, columns) for table in tables)))

    return evidence.once_for_target(("search among", *columns), search)


def keys_of(subset: Subset) -> tuple[np.ndarray, np.ndarray, int]:
    """Number the subset's keys from 0. Return the candidates' numbers, the synthetic rows', and how many there are."""
    numbers, distinct = pd.factorize(subset.keys)
    role = subset.stack.role
    return numbers[role == CANDIDATE], numbers[role == SYNTHETIC], len(distinct)
