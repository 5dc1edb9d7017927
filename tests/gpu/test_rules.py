"""What CUDA refuses and allows. Passing on a real GPU too shows that the pretend one has the same rules."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from raytab.support.devices import best_device
from tests.pretend_gpu import on_cpu

pytestmark = pytest.mark.gpu

MISPLACED = {
    "sum": lambda x, cpu: x + cpu,
    "product": lambda x, cpu: x @ cpu,
    "join": lambda x, cpu: torch.cat([x, cpu]),
    "layer": lambda x, cpu: torch.nn.functional.linear(x, cpu),
    "gather": lambda x, cpu: x.gather(0, cpu.long()),
    "GPU indices": lambda x, cpu: cpu[x.long()],
    "into a CPU number": lambda x, cpu: cpu.sum().add_(x.sum()),
    "view": lambda x, cpu: x.T[0].detach() * cpu[0],
}
WAITS = {
    "item": lambda x: x.sum().item(),
    "if": lambda x: bool(x.any()),
    "cpu": lambda x: x.cpu(),
    "mask": lambda x: x[x > 0],
    "upload": lambda x: torch.tensor([1.0, 2.0], device=x.device),
}


@pytest.mark.parametrize("name", MISPLACED)
def test_a_tensor_left_on_the_cpu_is_rejected(gpu, name):
    x = torch.ones(2, 2, device=gpu)
    with pytest.raises(RuntimeError, match="device"):
        MISPLACED[name](x, torch.ones(2, 2))
    assert MISPLACED[name](x, torch.ones(2, 2).to(gpu)).is_cuda


def test_numbers_indices_and_copies_may_come_from_the_cpu(gpu):
    x = torch.zeros(3, device=gpu).copy_(torch.arange(3.0))
    assert (x[torch.tensor([2, 1])] * torch.tensor(2.0)).tolist() == [4, 2]
    assert not torch.zeros(3).copy_(x).is_cuda


def test_a_generator_must_be_on_the_tensors_device(gpu):
    with pytest.raises(RuntimeError, match="'cuda' device type for generator but found 'cpu'"):
        torch.randn(2, generator=torch.Generator(), device=gpu)
    with pytest.raises(RuntimeError, match="'cuda' device type for generator but found 'cpu'"):
        torch.empty(2, device=gpu).uniform_(generator=torch.Generator())
    with pytest.raises(RuntimeError, match="'cpu' device type for generator but found 'cuda'"):
        torch.randn(2, generator=torch.Generator(gpu))


def test_a_seed_gives_other_numbers_than_on_the_cpu_and_the_states_do_not_mix(gpu):
    def draw(device):
        return torch.rand(8, generator=torch.Generator(device).manual_seed(1), device=device).tolist()

    assert draw(gpu) == draw(gpu) != draw("cpu")
    with pytest.raises(RuntimeError, match="size"):
        torch.Generator(gpu).set_state(torch.Generator().get_state())


@pytest.mark.parametrize("convert", [lambda x: x.numpy(), np.asarray], ids=["numpy", "asarray"])
def test_numpy_cannot_read_a_gpu_tensor(gpu, convert):
    x = torch.ones(2, device=gpu)
    with pytest.raises(TypeError, match="can't convert cuda:0 device type tensor to numpy"):
        convert(x)
    assert convert(x.cpu()).tolist() == [1, 1]


def test_an_array_is_copied_to_the_gpu_and_not_shared(gpu):
    array = np.zeros(2)
    torch.as_tensor(array, device=gpu).add_(1)
    torch.from_numpy(array).to(gpu).add_(1)
    assert not array.any()


def test_gradients_copies_pickles_and_threads_keep_the_device(gpu):
    weight, left_behind = torch.ones(2, device=gpu, requires_grad=True), torch.ones(2, requires_grad=True)
    (weight[:1] * left_behind.to(gpu)).sum().backward()
    assert weight.grad.is_cuda and not left_behind.grad.is_cuda
    assert copy.deepcopy(weight).is_cuda and pickle.loads(pickle.dumps(weight)).is_cuda
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(lambda: torch.ones(2, device=best_device()).is_cuda).result()
    pickled = pickle.dumps(weight)
    with on_cpu(), pytest.raises(RuntimeError, match="deserialize object on a CUDA device"):
        pickle.loads(pickled)


def test_index_add_gives_the_same_sum_in_different_bits(gpu):
    values = torch.randn(20_000, generator=torch.Generator().manual_seed(0)).to(gpu)
    index = torch.zeros(len(values), dtype=torch.long, device=gpu)
    sums = {values.new_zeros(1).index_add_(0, index, values).item() for _ in range(20)}
    assert len(sums) > 1 and max(sums) - min(sums) < 0.05


def test_a_graph_runs_only_when_replayed_and_keeps_the_hosts_numbers(gpu):
    total, step, factor = torch.zeros(1, device=gpu), torch.ones(1, device=gpu), torch.tensor(2.0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        total.add_(step * factor)
    assert total.item() == 0
    step.fill_(3)
    factor.fill_(100)
    graph.replay()
    graph.replay()
    assert total.item() == 12


@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")
@pytest.mark.parametrize("name", WAITS)
def test_waiting_for_the_host_is_rejected_during_a_capture(gpu, name):
    x, side = torch.ones(2, device=gpu), torch.cuda.Stream()
    WAITS[name](x)
    with (
        pytest.raises(RuntimeError, match="captur"),
        torch.cuda.stream(side),
        torch.cuda.graph(torch.cuda.CUDAGraph(), stream=side),
    ):
        WAITS[name](x)
