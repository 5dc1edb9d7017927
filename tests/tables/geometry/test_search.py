import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from raytab.tables.geometry.search import any_in_box, count_within, log_kernel_sum, nearest


@pytest.fixture(params=[3, 40], ids=["tree", "chunks"])
def points(request):
    rng = np.random.default_rng(request.param)
    rows = (100 + rng.normal(size=(700, request.param))).astype(np.float32)
    return np.vstack([rows[:50], 100 + rng.normal(size=(1100, request.param))], dtype=np.float32), rows


@pytest.mark.parametrize("k", [1, 25, 5000])
def test_nearest_matches_a_whole_matrix(points, k):
    matrix = cdist(*points)
    found = nearest(*points, k)
    np.testing.assert_allclose(found.distance, np.sort(matrix)[:, :k], rtol=1e-5)
    np.testing.assert_allclose(np.take_along_axis(matrix, found.index, 1), found.distance, rtol=1e-5)
    assert (found.distance[:50, 0] == 0).all()


def test_counts_sums_and_boxes_match_a_whole_matrix(points):
    matrix = cdist(*points)
    radius = np.quantile(matrix, 0.1)
    assert ((matrix <= radius).sum(axis=1) <= count_within(*points, radius)).all()
    assert (count_within(*points, radius) <= (matrix <= radius * 1.001).sum(axis=1)).all()
    far = [30 * side.astype(float) for side in points]  # where plain exponentials underflow
    np.testing.assert_allclose(log_kernel_sum(*far), logsumexp(-450 * matrix**2, axis=1), rtol=1e-4, atol=0.05)
    boxes = cdist(*points, "chebyshev").min(axis=1)
    scale = np.quantile(boxes, 0.51)
    assert np.array_equal(any_in_box(*(side.astype(float) / scale for side in points)), boxes <= scale)
