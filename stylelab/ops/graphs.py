"""Repeat a step as a CUDA graph, so that a card does not wait for Python to launch each kernel.

A graph runs the same kernels on the same addresses. So the step must read and write fixed tensors,
and may neither read a value back nor make a tensor from Python numbers.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from warnings import catch_warnings

import torch
from torch import Tensor

WARM_UP = 3  # Ordinary calls before the capture, in which libraries choose their kernels.


def has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


@cache
def constant(values: tuple, device: torch.device) -> Tensor:
    """The values as a tensor, made once, since a graph cannot copy from the host."""
    return torch.tensor(values, device=device)


def graphed(step: Callable[[], None], device: torch.device) -> Iterator[None]:
    """Take one step for each item: the first few by calling `step`, and the rest by replay."""
    stream = torch.cuda.Stream(device)  # CUDA cannot capture its default stream.
    for _ in range(WARM_UP):
        stream.wait_stream(torch.cuda.current_stream(device))
        with torch.cuda.stream(stream), catch_warnings(action="ignore"):  # Adam expects a capture.
            step()
        torch.cuda.synchronize(device)
        yield
    graph = torch.cuda.CUDAGraph()
    with suppress(RuntimeError):  # A capture runs no kernel, so if it fails the step can go on.
        with torch.cuda.graph(graph, stream=stream):
            step()
        step = graph.replay
    while True:
        step()
        yield
