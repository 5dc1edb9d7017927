"""Capturing a training or sampling step as one CUDA graph, since small kernels take longer to launch than to run."""

from collections.abc import Callable, Collection
from functools import cache

import torch
from torch import Tensor

from raytab.generators.base import Journal

Step = Callable[[], None]


def graphed(step: Step, state: Collection[Tensor], rng: torch.Generator, journal: Journal) -> Step:
    """Return a function that replays `step` as a CUDA graph, or `step` itself on a CPU or if the capture fails.

    Args:
        step: The work to capture. It must never wait for the host, and may change only `state` and `rng`.
        state: The tensors that `step` changes in place. Capturing runs the step, so they are restored afterwards.
        rng: The generator that `step` draws from. It too is restored.
        journal: Receives a warning if the capture fails.
    """
    if rng.device.type != "cuda":
        return step
    values = [tensor.clone() for tensor in state]
    position = rng.get_state()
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
    side = _side_stream()
    graph = torch.cuda.CUDAGraph()
    unregistered = rng.clone_state()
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
    """Return the stream that all captures share, since cuBLAS keeps a workspace for each stream."""
    return torch.cuda.Stream()
