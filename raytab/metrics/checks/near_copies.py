"""Near copies, found without a holdout: synthetic rows that are nearer to real rows than real rows are to each other.

If the release were fresh real rows, the closest pairs of rows would be of either kind, real with synthetic or real
with real, in proportion to the numbers of such pairs.
"""

import numpy as np
from scipy.stats import binom

from raytab.metrics.doubts import SIGNIFICANCE, Doubt, describe_p
from raytab.metrics.leakage.exposure import ALARMS
from raytab.support.settings import Record
from raytab.tables import Table
from raytab.tables.geometry.embedding import Embedding
from raytab.tables.geometry.search import nearest

_NEIGHBORS = 16  # a row's distances are measured against that to so many other people
_ROWS_IN_MESSAGE = 10


class NearCopies(Record):
    """The training people who have a synthetic row unusually near. Exact copies are left to the copy check."""

    detected: bool
    p_value: float
    people: int  # how many are nearer to a synthetic row than all pairs of real people but `real_pairs` are
    real_pairs: int
    rows: tuple[int, ...]  # one training row of each, counted from 1; empty unless detected

    def doubt(self) -> Doubt:
        pairs = f"all but {self.real_pairs} pairs of real people" if self.real_pairs else "any two real people"
        more = f" and {len(self.rows) - _ROWS_IN_MESSAGE:,} more" if len(self.rows) > _ROWS_IN_MESSAGE else ""
        message = (
            f"{self.people:,} training people are nearer to a synthetic row than {pairs} are to each other "
            f"({describe_p(self.p_value)}). Their rows are {', '.join(map(str, self.rows[:_ROWS_IN_MESSAGE]))}{more}."
        )
        return Doubt(code="exposure", title=f"{self.people:,} members are exposed", message=message)


def check_near_copies(real: Table, source_row: np.ndarray, synthetic: Table) -> NearCopies:
    """Test `synthetic` against `real`, which has one row of each person. `source_row` numbers those rows."""
    embed = Embedding.fit(real)
    points = embed(real)
    neighbors = nearest(points, points, _NEIGHBORS + 1)  # the first is the row itself
    to_real = neighbors.distance[:, 1]
    to_synthetic = nearest(points, embed(synthetic), 1).distance[:, 0]
    usual = np.maximum(neighbors.distance[:, -1], 1e-30)
    # A row that has an equal, of either kind, is left out of both counts.
    distinct = (to_real > 0) & (to_synthetic > 0)
    pair = np.sort(neighbors.index[:, :2], axis=1)[distinct]
    order = np.argsort((to_real / usual)[distinct], kind="stable")
    _, first = np.unique(pair[order], axis=0, return_index=True)  # two rows that are nearest to each other count once
    real_pairs = (to_real / usual)[distinct][order][np.sort(first)]
    closeness = np.where(distinct, to_synthetic / usual, np.inf)

    # Among the rows within a usual distance are all the synthetic ones there, but only the real ones before the last.
    others = neighbors.distance.shape[1] - 1
    odds = 2 * len(synthetic) / len(real) * others / max(others - 1, 1)
    tests = []
    for alarms in ALARMS[len(real_pairs) > ALARMS]:
        exposed = closeness < real_pairs[alarms]
        tests.append((binom.sf(exposed.sum() - 1, exposed.sum() + alarms, odds / (1 + odds)), alarms, exposed))
    if not tests:
        return NearCopies(detected=False, p_value=1, people=0, real_pairs=0, rows=())
    # Of the significant cut-offs the strictest is reported, since it lists the fewest people by mistake.
    p_value = min(min(test[0] for test in tests) * len(ALARMS), 1)
    _, alarms, exposed = next((test for test in tests if test[0] * len(ALARMS) < SIGNIFICANCE), tests[0])
    detected = p_value < SIGNIFICANCE
    rows = tuple(np.sort(source_row[exposed]).tolist()) if detected else ()
    return NearCopies(detected=detected, p_value=p_value, people=exposed.sum(), real_pairs=alarms, rows=rows)
