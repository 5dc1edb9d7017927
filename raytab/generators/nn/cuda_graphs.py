"""A whole step, random draws included, as one CUDA graph. Its kernels take longer to launch than to run."""

from collections.abc import Callable, Collection
from functools import cache

import torch
from torch import Tensor

from raytab.generators.base import Journal

Step = Callable[[], None]


def graphed(step: Step, state: Collection[Tensor], rng: torch.Generator, journal: Journal) -> Step:
    """`step` or its equivalent. It may change only `state`, in place, and `rng`, and must never wait for the host."""
    if rng.device.type != "cuda":
        return step
    values, position = [tensor.clone() for tensor in state], rng.get_state()
    try:
        return _capture(step, rng).replay
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        journal.warn(f"CUDA graph capture failed, so the same work was done more slowly: {reason}")
        return step
    finally:
        rng.set_state(position)
        for tensor, value in zip(state, values, strict=True):
            tensor.copy_(value)


def _capture(step: Step, rng: torch.Generator) -> torch.cuda.CUDAGraph:
    side, graph, unregistered = _side_stream(), torch.cuda.CUDAGraph(), rng.clone_state()
    side.wait_stream(torch.cuda.current_stream())
    try:
        with torch.cuda.stream(side):  # this also restores the stream, which a failed capture does not
            for _ in range(3):  # libraries set themselves up on first use, which a graph cannot hold
                step()
            graph.register_generator_state(rng)
            with torch.cuda.graph(graph, stream=side):
                step()
    except RuntimeError:
        rng.graphsafe_set_state(unregistered)  # older torch leaves the registered state unable to draw
        raise
    finally:
        torch.cuda.current_stream().wait_stream(side)
    return graph


@cache
def _side_stream() -> torch.cuda.Stream:
    """One for all captures, since cuBLAS keeps a workspace for each stream."""
    return torch.cuda.Stream()
