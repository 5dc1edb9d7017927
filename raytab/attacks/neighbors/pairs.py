"""The set network's training data: each shadow member once as a member, and once as a non-member.

As a member, a row gets its neighbours in the release that trained on it. As a non-member, it gets those in the next
release. The two share one background, from the remaining releases. So only their neighbours tell them apart, and the
network cannot learn to recognise the rows themselves.
"""

import numpy as np

from raytab.attacks.neighbors.features import PROFILE_WIDTH, Neighborhoods, Space, distance_profile
from raytab.tables import Table


def matched_pairs(space: Space, releases: list[tuple[Table, Table]]) -> Neighborhoods:
    """Return the neighbourhoods of the releases' members, followed by those of the same rows as non-members.

    Each release is its training rows and its synthetic rows. A row is left out if the next release also trained on it,
    or if no other release is left to give its background.
    """
    count = len(releases)
    points, members = _distinct_members(space, [training for training, _ in releases])
    paired = [np.setdiff1d(members[i], members[(i + 1) % count]) for i in range(count)]
    synthetic = [space.embed(rows) for _, rows in releases]
    offsets = np.cumsum([0, *map(len, synthetic)], dtype=np.int32)  # of each release among all the synthetic rows

    # One search in each release serves its own members, the previous release's, and every row's background.
    profile_sum = np.zeros((len(points), PROFILE_WIDTH), dtype=np.float32)  # over the releases that never saw the row
    unseen_count = np.zeros((len(points), 1), dtype=np.float32)
    as_member = {}
    as_non_member = {}
    for i in range(count):
        log_distances, index = space.search(points, synthetic[i])
        index = index + offsets[i]
        previous = (i - 1) % count
        as_member[i] = (log_distances[paired[i]], index[paired[i]])
        as_non_member[previous] = (log_distances[paired[previous]], index[paired[previous]])
        unseen = np.ones_like(unseen_count)
        unseen[members[i]] = 0
        profile_sum += unseen * distance_profile(log_distances)
        unseen_count += unseen

    searches = [side[i] for side in (as_member, as_non_member) for i in range(count)]
    log_distances = np.concatenate([distances for distances, _ in searches])
    index = np.concatenate([indices for _, indices in searches])
    rows = np.concatenate(paired)
    # The release in which a row plays the non-member must not be part of its background.
    non_member_profile = distance_profile(log_distances[len(rows) :])
    background = (profile_sum[rows] - non_member_profile) / np.maximum(unseen_count[rows] - 1, 1)
    both = Neighborhoods(
        space, points[np.tile(rows, 2)], np.concatenate(synthetic), log_distances, index, np.tile(background, (2, 1))
    )
    has_background = unseen_count[rows, 0] > 1
    return both.take(np.flatnonzero(np.tile(has_background, 2)))


def _distinct_members(space: Space, training_sets: list[Table]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return a point for each distinct training row, and the indices of each training set among those points."""
    pooled = Table.concat(training_sets)
    _, first, point_of_row = np.unique(pooled.row_keys, return_index=True, return_inverse=True)
    ends = np.cumsum([len(rows) for rows in training_sets])
    return space.embed(pooled.take(first)), np.split(point_of_row, ends[:-1])
