"""ClavaDDPM's classifiers and guided sampling on a GPU, held to the CPU."""

import pickle

import numpy as np
import pytest
import torch

from raytab.attacks.diffusion.probes import ResidualStatistics
from raytab.generators.clavaddpm import LinkedModel
from raytab.generators.clavaddpm.labels import Part
from tests.databases import read
from tests.generators.clavaddpm.support import SHOP, shop, synthesize
from tests.generators.support import Notebook
from tests.pretend_gpu import on_cpu

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("gpu")]


def test_it_trains_samples_in_a_graph_and_is_probed_as_on_the_cpu(tmp_path):
    database = read(SHOP, "customer", train=shop(30, 0)).databases["train"]
    _, model = synthesize(database, tmp_path / "store", precision="float32")
    assert {network.device.type for network in model.networks.values()} == {"cuda"}
    journal = Notebook()
    sample = model.sample(30, 1, journal)
    assert not [warning for warning in journal.warnings if "capture" in warning]
    assert pickle.loads(pickle.dumps(model)).sample(30, 1).digest == sample.digest

    part = Part("order", database.structure.links[0])
    rows = model.clustering.layout.rows(part, database, model.clustering.label(database))

    def outputs(classifier):
        x = classifier.encode(rows)
        gradient = classifier.gradient(x[:, :-1], torch.tensor([3], device=x.device), x[:, -1].long())
        return np.hstack([gradient.cpu().numpy(), ResidualStatistics(2, None, seed=0)(classifier, rows)])

    model.save(tmp_path / "model")
    with on_cpu():
        expected = outputs(LinkedModel.load(tmp_path / "model").networks[part])
    np.testing.assert_allclose(outputs(model.networks[part]), expected, atol=1e-3)
