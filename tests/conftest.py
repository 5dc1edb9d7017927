import contextlib
import os
import re
from pathlib import Path

import pytest
import torch

from raytab.support.garbage import collect_less_often
from tests.pretend_gpu import on_cpu, pretend_gpu

collect_less_often()
# Ray lowers its workers' priority, and the other pytest process would then starve them.
os.environ.setdefault("RAY_worker_niceness", "0")


def pytest_ignore_collect(collection_path, config):
    """`pytest -m gpu` imports only the files that have such tests, so it also runs where Ray is not installed."""
    if config.option.markexpr != "gpu" or not collection_path.match("test_*.py"):
        return None
    return None if re.search(r"mark\.gpu|def test_.*[( ]device[,)]", collection_path.read_text()) else True


@pytest.fixture(scope="session")
def data():
    """The folder of real tables, which the project does not ship."""
    if not os.environ.get("RAYTAB_DATA"):
        pytest.skip("RAYTAB_DATA is unset")
    return Path(os.environ["RAYTAB_DATA"])


@pytest.fixture
def gpu():
    """The real GPU if torch has one, and otherwise the pretend one. Tests that use it are marked `gpu`."""
    with contextlib.nullcontext() if torch.cuda.is_available() else pretend_gpu():
        yield torch.device("cuda")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """Each kind of device in turn, as the one that raytab picks."""
    if request.param == "cuda":
        yield request.getfixturevalue("gpu")
    else:
        with on_cpu():
            yield torch.device("cpu")


@pytest.fixture(scope="module")
def embedded_ray():
    """One private Ray for a module's tests, where each job would otherwise start its own."""
    from raytab.engine.cluster.runtime import ray_runtime

    with ray_runtime():
        yield


@pytest.fixture
def without_ray(monkeypatch):
    """Run any job as a small one is run, in this process."""
    monkeypatch.setattr("raytab.api.is_small", lambda cases: True)
    monkeypatch.setattr("raytab.workflows.study.cells.Prepared.is_small", lambda self: True)


@pytest.fixture(scope="session")
def tabpfn_weights(tmp_path_factory):
    """Settings for a tiny TabPFN v2 with random weights. It exercises the real API, and knows nothing."""
    pytest.importorskip("tabpfn")
    from tabpfn.architectures import tabpfn_v2
    from tabpfn.checkpoint import save_as_safetensors

    settings = {"permutations": 1}
    for task, classes in (("classifier", 10), ("regressor", 0)):
        config = {"emsize": 16, "nlayers": 1, "nhead": 2, "max_num_classes": classes, "num_buckets": 20}
        weights = tabpfn_v2.get_architecture(tabpfn_v2.parse_config(config)[0]).state_dict()
        rng = torch.Generator().manual_seed(0)
        weights = {name: 0.1 * torch.randn(weight.shape, generator=rng) for name, weight in weights.items()}
        if task == "regressor":
            weights |= {"criterion.borders": torch.linspace(-3, 3, 21), "criterion.losses_per_bucket": torch.zeros(20)}
        settings[task] = str(tmp_path_factory.mktemp("tabpfn") / f"{task}.safetensors")
        save_as_safetensors({"config": config, "state_dict": weights}, settings[task])
    return settings
