from itertools import combinations

import numpy as np
import pytest

from raytab import InputError
from raytab.tables.splits import shadow_split, split_population


@pytest.mark.parametrize("seed", range(20))
def test_no_person_is_in_two_parts(seed):
    rng = np.random.default_rng(seed)
    people = rng.integers(0, 400, 1500) if seed % 2 else np.arange(1500)
    count, members, non_members = rng.integers(1, 4), rng.integers(10, 150), rng.integers(10, 100)
    targets, attacker = split_population(people, count, members, non_members, 200, seed)
    parts = [attacker, *(rows for target in targets for rows in (target.members, target.non_members))]
    assert [len(part) for part in parts[1:]] == [members, non_members] * count
    assert not any(set(people[a]) & set(people[b]) for a, b in combinations(parts, 2))
    shadow = shadow_split(people[attacker], 100, 50, seed, index=3)
    assert (len(shadow.members), len(shadow.non_members)) == (100, 50)
    assert not set(people[attacker][shadow.members]) & set(people[attacker][shadow.non_members])


def test_the_attackers_rows_depend_on_the_seed_and_not_on_the_targets():
    def attacker(count, seed):
        return set(split_population(np.arange(1000), count, 50, 50, 100, seed)[1])

    assert attacker(1, seed=0) == attacker(4, seed=0) != attacker(4, seed=1)


def test_a_population_is_used_to_its_last_row_and_no_further():
    assert len(split_population(np.arange(300), 2, 50, 50, 100, 0)[1]) == 100
    with pytest.raises(InputError, match=r"299 rows.*Lower targets\.count"):
        split_population(np.arange(299), 2, 50, 50, 100, 0)
