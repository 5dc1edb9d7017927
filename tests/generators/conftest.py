import pytest
import torch

from tests.generators.support import ChatServer


@pytest.fixture
def server():
    pytest.importorskip("openai")
    with ChatServer() as running:
        yield running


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
