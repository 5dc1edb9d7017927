"""The attacks' and the neighbour search's work on a GPU, held to the CPU."""

import pickle
from functools import partial

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from raytab.attacks import Evidence, Release
from raytab.attacks.diffusion.autoencoder import log_errors
from raytab.attacks.diffusion.loss_classifier import ClassifierSettings, fit_classifier, score_blocks
from raytab.attacks.diffusion.probes import Losses, ResidualStatistics
from raytab.attacks.lab import BLOCK_ROWS
from raytab.attacks.registry import make_attack
from raytab.generators.external.noise_predictor import ForeignDenoiser
from raytab.generators.saving import pack, unpack
from raytab.metrics.leakage.roc import Roc
from raytab.tables.geometry.search import count_within, log_kernel_sum, nearest, nearest_mixed
from tests.generators.support import fit
from tests.pretend_gpu import on_cpu
from tests.samples import patients, table_of

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("gpu")]

TABLE = table_of(patients(300))
ROWS = TABLE.take(slice(20))
PROBES = [Losses(8, None, seed=0, logs=True), ResidualStatistics(4, None, seed=0)]  # both give logarithms


def assert_same_features(model, expected_model, tolerance):
    for probe in PROBES:
        with on_cpu():
            expected = probe(expected_model, ROWS)
        assert np.quantile(np.abs(probe(model, ROWS) - expected), 0.9) < tolerance < expected.std() / 4


@pytest.mark.parametrize(
    ("name", "settings", "tolerance"),
    [
        ("tabddpm", {"precision": "float32", "layers": [32, 32]}, 1e-3),
        ("tabddpm", {"precision": "auto", "layers": [32, 32]}, 0.05),
        ("tabdiff", {}, 1e-2),
        ("tabsyn", {}, 1e-2),
    ],
)
def test_probes_give_the_cpus_features(name, settings, tolerance):
    with on_cpu():
        expected = fit(name, TABLE, **settings)
    model = unpack(pack(expected))
    assert model.encode(ROWS).is_cuda
    assert_same_features(model, expected, tolerance)


def test_an_autoencoder_gives_the_cpus_errors():
    model = fit("tabsyn", TABLE)
    with on_cpu():
        expected = log_errors(unpack(pack(model)), ROWS)
    assert model.reconstruction_errors(ROWS).is_cuda
    assert np.quantile(np.abs(log_errors(model, ROWS) - expected), 0.9) < 1e-2 < expected.std() / 4


class LinearPredictor:
    """A user's noise predictor, with its schedule on one device and its weights on another."""

    def __init__(self, device, schedule_device):
        self.alpha_bar = torch.linspace(0.99, 0.01, 50, device=schedule_device)
        self.weight = torch.randn(2, 2, generator=torch.Generator().manual_seed(0)).to(device)

    def encode(self, rows):
        return self.weight.new_tensor(rows[["age", "weight"]].to_numpy() / 50)

    def predict_noise(self, x_t, t):
        return x_t @ self.weight * t[:, None]


@pytest.mark.parametrize(("place", "schedule_place"), [("cuda", "cuda"), ("cuda", "cpu"), ("cpu", "cpu")])
def test_a_users_predictor_is_probed_on_whichever_device_it_is(place, schedule_place):
    model = ForeignDenoiser(LinearPredictor(place, schedule_place))
    assert_same_features(model, ForeignDenoiser(LinearPredictor("cpu", "cpu")), 1e-3)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 0.02), ("auto", 0.15)])
def test_the_loss_classifier_learns_what_it_does_on_the_cpu(precision, tolerance):
    rng = np.random.default_rng(0)
    member = rng.random((5, BLOCK_ROWS)) < 0.5
    losses = (rng.normal(5, 1, (5, BLOCK_ROWS, 40)) - 0.3 * member[..., None]).astype(np.float32)
    blocks = [(partial(losses.__getitem__, index), member[index]) for index in range(5)]
    held_out = [blocks[4][0]]
    settings = ClassifierSettings(steps=10, batch_size=2 * BLOCK_ROWS, learning_rate=1e-3, precision=precision)
    # The checkpoint that validates best could differ by rounding alone, so the comparison is of the last.
    scores = score_blocks(fit_classifier(blocks[:4], [], settings, seed=0), held_out)
    validated = pickle.dumps(fit_classifier(blocks[:3], blocks[3:4], settings, seed=0))
    with on_cpu():
        exact = settings.model_copy(update={"precision": "float32"})
        expected = score_blocks(fit_classifier(blocks[:4], [], exact, seed=0), held_out)
        assert Roc.of(score_blocks(pickle.loads(validated), held_out), member[4]).auc > 0.8
    assert np.abs(scores - expected).max() < tolerance * expected.std()


def test_logan_gives_the_cpus_scores():
    candidates, reference = TABLE.take(slice(100)), TABLE.take(slice(100, 200))
    evidence = Evidence(Release("release", candidates, TABLE.take(slice(50)), None), 0, {"reference": reference})
    logan = make_attack("logan", {"max_steps": 30})
    scores = logan.score(evidence)
    with on_cpu():
        expected = logan.score(evidence)
    assert np.corrcoef(scores, expected)[0, 1] > 0.98
    assert Roc.of(scores, np.arange(100) < 50).auc > 0.6


@pytest.mark.parametrize("width", [3, 40])
def test_the_neighbour_search_matches_a_whole_matrix(width):
    rng = np.random.default_rng(width)
    rows = (100 + rng.normal(size=(300, width))).astype(np.float32)
    queries = np.vstack([rows[:50], 100 + rng.normal(size=(1100, width))], dtype=np.float32)  # more than one chunk
    matrix = cdist(queries, rows)

    found = nearest(queries, rows, 5)
    np.testing.assert_allclose(found.distance, np.sort(matrix)[:, :5], rtol=1e-5)  # so a copy's is exactly 0
    np.testing.assert_allclose(np.take_along_axis(matrix, found.index, 1), found.distance, rtol=1e-5)

    radius = np.quantile(matrix, 0.1)
    counts = count_within(queries, rows, radius)
    assert ((matrix <= radius).sum(axis=1) <= counts).all() and (counts <= (matrix <= radius * 1.001).sum(axis=1)).all()
    np.testing.assert_allclose(log_kernel_sum(queries, rows), logsumexp(-(matrix**2) / 2, axis=1), atol=1e-3)


def test_the_search_over_numbers_and_labels_matches_a_whole_matrix():
    rng = np.random.default_rng(0)
    points = np.hstack([rng.random((400, 2)), rng.integers(0, 3, (400, 3))])
    queries, rows = points[:150], points[100:]
    matrix = cdist(queries[:, :2], rows[:, :2], "cityblock") + 3 * cdist(queries[:, 2:], rows[:, 2:], "hamming")
    np.testing.assert_allclose(nearest_mixed(queries, rows, np.arange(5) >= 2, 4), np.sort(matrix)[:, :4], atol=1e-5)
