"""Repeat a step as a CUDA graph, so that a card does not wait for Python to launch each kernel.

A graph runs the same kernels on the same addresses. So the step must read and write fixed tensors,
and may neither read a value back nor make a tensor from Python numbers.
"""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any
from warnings import catch_warnings, warn

import torch
from torch import Tensor

from stylelab.runtime import first_sentence, root_cause

Step = Callable[[], None]
WARM_UP = 3  # Ordinary calls before the capture, in which libraries choose their kernels.


def has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


@cache
def constant(values: tuple, device: torch.device) -> Tensor:
    """The values as a tensor, made once, since a graph cannot copy from the host."""
    return torch.tensor(values, device=device)


@contextmanager
def without_collection() -> Iterator[None]:
    """Collecting an earlier graph would free its memory, which CUDA forbids during a capture."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def capture(step: Step, stream: torch.cuda.Stream, pool: Any = None) -> Step:
    graph = torch.cuda.CUDAGraph()
    with (
        without_collection(),
        torch.cuda.stream(stream),  # A failed capture would otherwise leave it the current one.
        torch.cuda.graph(graph, pool, stream, capture_error_mode="thread_local"),
    ):
        step()
    return graph.replay


def replay_of(step: Step, stream: torch.cuda.Stream) -> Step:
    """A capture runs no kernel, so if it fails the step itself can go on."""
    pool = torch.cuda.graph_pool_handle()
    try:
        return capture(step, stream, pool)
    except RuntimeError as error:
        cause = first_sentence(root_cause(error))
    # Up to torch 2.12, the allocator and the random numbers would behave as if it were still on.
    with suppress(RuntimeError):
        torch._C._cuda_endAllocateToPool(stream.device_index, pool)
    with catch_warnings(action="ignore"):
        capture(lambda: None, stream)
    warn(f"no CUDA graph was captured ({cause}), so this is slower", RuntimeWarning, stacklevel=1)
    return step


def graphed(step: Step, device: torch.device) -> Iterator[None]:
    """Take one step for each item: the first few by calling `step`, and the rest by replay."""
    stream = torch.cuda.Stream(device)  # CUDA cannot capture its default stream.
    for _ in range(WARM_UP):
        stream.wait_stream(torch.cuda.current_stream(device))
        with torch.cuda.stream(stream), catch_warnings(action="ignore"):  # Adam expects a capture.
            step()
        torch.cuda.synchronize(device)
        yield
    step = replay_of(step, stream)
    while True:
        step()
        yield
