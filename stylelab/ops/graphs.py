"""Replay a function as CUDA graphs, so that a card does not wait for Python to launch each kernel.

A graph repeats the same kernels on the same addresses. So the function may not read a value back,
make a tensor from Python numbers, or depend on anything that changes besides its arguments and
tensors that are changed in place. A part that must do so goes through `outside_graph`.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import torch
from torch import Tensor

Work = Callable[..., tuple[Tensor, ...]]

WARM_UP = 3  # Ordinary calls before a capture, in which libraries choose kernels and set up.
CAPTURE: ContextVar["Capture | None"] = ContextVar("capture", default=None)


def has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


@cache
def side_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)


@contextmanager
def on_side_stream(device: torch.device) -> Iterator[None]:
    """CUDA cannot capture its default stream. The two wait for each other, so nothing overlaps."""
    main, side = torch.cuda.current_stream(device), side_stream(device)
    side.wait_stream(main)
    try:
        with torch.cuda.stream(side):
            yield
    finally:
        main.wait_stream(side)


@contextmanager
def own_workspace() -> Iterator[None]:
    """Graphs would otherwise share cuBLAS's scratch memory, which the first to be dropped frees.
    Cleared, it is allocated again among the capture's own memory, as torch.compile arranges."""
    torch._C._cuda_clearCublasWorkspaces()
    try:
        yield
    finally:
        torch._C._cuda_clearCublasWorkspaces()


@dataclass
class Capture:
    """A function as graphs with Python between them, and the fixed tensors that they use."""

    inputs: list[Tensor]
    outputs: tuple[Tensor, ...] = ()
    parts: list[Callable[[], object]] = field(default_factory=list)
    open_graph: ExitStack = field(default_factory=ExitStack)
    pool: Any = None  # The graphs share their memory, which is safe since their order is fixed.

    def record(self, work: Work) -> None:
        self.pool = torch.cuda.graph_pool_handle()
        token = CAPTURE.set(self)
        try:
            with own_workspace(), self.open_graph:
                self.begin_graph()
                self.outputs = work(*self.inputs)
        finally:
            CAPTURE.reset(token)

    def begin_graph(self) -> None:
        graph, stream = torch.cuda.CUDAGraph(), side_stream(self.inputs[0].device)
        self.open_graph.enter_context(torch.cuda.graph(graph, self.pool, stream))
        self.parts.append(graph.replay)

    def pause_for(self, step: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
        self.open_graph.close()
        result = torch.empty_like(x)
        # The step gets a copy, since it may keep what the next replay will overwrite.
        self.parts.append(lambda: result.copy_(step(x.clone())))
        self.begin_graph()
        return result

    def replay(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        for fixed, given in zip(self.inputs, inputs, strict=True):
            fixed.copy_(given)
        for part in self.parts:
            part()
        return tuple(output.clone() for output in self.outputs)


def outside_graph(step: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """`step(x)`, run as Python even in a replay. Its result must have the shape of `x`."""
    capture = CAPTURE.get()
    return step(x) if capture is None else capture.pause_for(step, x)


@dataclass
class Graphed:
    """`work` for tensors of fixed shapes: replayed where that is possible, and otherwise called."""

    work: Work
    wanted: bool = True
    calls: int = 0
    capture: Capture | None = None
    failure: str = ""  # Why there is no capture, if one was tried.

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        device = inputs[0].device
        if not (self.wanted and has_graphs(device)):
            return self.work(*inputs)
        if self.calls < WARM_UP:
            with on_side_stream(device):
                outputs = self.work(*inputs)
            self.calls += 1
            return outputs
        if self.capture is None:
            self.capture = self.captured(inputs)
            self.wanted = self.capture is not None
        return self.capture.replay(*inputs) if self.capture else self.work(*inputs)

    def captured(self, inputs: tuple[Tensor, ...]) -> Capture | None:
        """Capturing runs no kernel, so one that fails has changed nothing."""
        capture = Capture([x.clone() for x in inputs])
        try:
            with on_side_stream(inputs[0].device):
                capture.record(self.work)
        except RuntimeError as error:
            self.failure = str(error)
            return None
        return capture
