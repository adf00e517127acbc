"""CUDA graphs, on a stand-in that keeps their rules: it replays the captured operations on the very
same tensors, runs no Python, changes nothing while it captures, and refuses to wait for the host.
Where there is a card, the same tests run on it."""

import gc
import subprocess
import sys
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import islice
from unittest.mock import Mock

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

import stylelab
from stylelab import check
from stylelab.ops import graphs
from stylelab.pixelshuffler import deform
from stylelab.runtime import pick_device
from tests.counting import tensors, waits_for_host


class PretendGraph(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.tape, self.undo = [], []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if waits_for_host(func, args):
            raise RuntimeError("operation not permitted when stream is capturing")
        for given, formal in zip(args, func._schema.arguments, strict=False):
            if formal.alias_info and formal.alias_info.is_write:
                self.undo += [(x.detach(), x.clone()) for x in tensors(given)]
        result = func(*args, **kwargs or {})
        if not func.is_view and torch.Tag.inplace_view not in func.tags:
            call = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs or {}, result))
            self.tape.append((func, *call))
        return result

    @torch.no_grad()
    def replay(self):
        for func, args, kwargs, result in self.tape:
            for fixed, new in zip(tensors(result), tensors(func(*args, **kwargs)), strict=True):
                fixed.copy_(new)


@contextmanager
def pretend_capture(graph, pool, stream, capture_error_mode):
    assert not gc.isenabled()
    try:
        with graph:
            yield
    finally:
        for changed, before in reversed(graph.undo):
            changed.data.copy_(before.detach())


@contextmanager
def without_graphs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(deform, "has_graphs", lambda _: False)
        yield


NEEDS_CARD = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=NEEDS_CARD)])
def device(request, monkeypatch):
    if request.param == "cpu":
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
        monkeypatch.setattr(torch.cuda, "CUDAGraph", PretendGraph)
        monkeypatch.setattr(torch.cuda, "graph", pretend_capture)
        monkeypatch.setattr(torch.cuda, "stream", nullcontext)
        for name in ("Stream", "current_stream", "synchronize", "graph_pool_handle"):
            monkeypatch.setattr(torch.cuda, name, Mock())
        monkeypatch.setattr(torch._C, "_cuda_endAllocateToPool", Mock(), raising=False)
        monkeypatch.setattr(deform, "has_graphs", lambda _: True)
        # Adam is capturable only on a card.
        monkeypatch.setattr(deform, "Adam", lambda *how, **_: torch.optim.Adam(*how, fused=True))
    return pick_device(request.param)


@pytest.fixture
def replays(device, monkeypatch):
    seen, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda it: seen.append(1) or replay(it))
    return seen


@pytest.mark.parametrize("loss", ["mi", "mi+style"])
def test_deform_is_replayed_and_takes_the_same_steps(loss, device, replays, picture):
    pair = picture("coffee", 32).to(device), picture("mosaic", 32).to(device)
    replayed = list(stylelab.deform(*pair, loss, steps=7))
    assert len(replays) == 7 - graphs.WARM_UP
    with without_graphs():
        called = list(stylelab.deform(*pair, loss, steps=7))
    slack = 1e-5 if device.type == "cpu" else 0.03  # A card adds in no fixed order.
    for ours, theirs in zip(replayed, called, strict=True):
        assert (ours.image - theirs.image).abs().mean() < slack
        assert abs(ours.loss - theirs.loss) < slack


def test_a_callers_own_loss_is_called_at_every_step(device, replays, picture):
    calls = []

    def loss(image, content, style):
        calls.append(image.mean().item())
        return image.mean()

    list(stylelab.deform(picture("cat", 16).to(device), picture("t1", 16).to(device), loss, 6))
    assert len(calls) == 6 and not replays


@pytest.mark.parametrize("fault", [None, "a replay that does nothing", "a failed capture"])
def test_check_compares_deform_with_and_without_its_graph(fault, device, monkeypatch):
    monkeypatch.setattr(check, "has_graphs", lambda _: True)
    monkeypatch.setattr(check, "SMALL", 48)
    checks = check.Checks(Mock(device=device), 48, 2)
    compare = partial(checks.graph, method="deform", steps=30)
    if fault == "a failed capture":
        monkeypatch.setattr(graphs, "capture", Mock(side_effect=[RuntimeError("refused"), None]))
        with pytest.raises(RuntimeWarning, match="refused"):
            compare()
        return
    if fault:
        monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda _: None)
    passed, _ = compare()
    assert passed == (fault is None)


def fail_to_capture(device):
    total, results = torch.zeros((), device=device), []

    def step():
        total.add_(1)
        results.append(total.item())

    with pytest.warns(RuntimeWarning, match="no CUDA graph was captured .*(capturing|capture)"):
        list(islice(graphs.graphed(step, device), 6))
    assert results == [1, 2, 3, 4, 5, 6] and gc.isenabled()


@pytest.mark.parametrize("device", ["cpu"], indirect=True)
def test_work_that_cannot_be_captured_is_called_and_counted_once(device, replays):
    fail_to_capture(device)
    assert not replays


def go_on_after_a_failed_capture():
    device = pick_device("cuda")
    torch.manual_seed(0)
    expected = torch.rand(5, device=device)
    torch.manual_seed(0)
    fail_to_capture(device)
    assert torch.cuda.current_stream() == torch.cuda.default_stream()
    assert torch.rand(5, device=device).equal(expected)
    torch.empty(2**30, dtype=torch.uint8, device=device)
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() < 2**29
    total = torch.zeros((), device=device)
    list(islice(graphs.graphed(lambda: total.add_(1), device), 6))
    assert total == 6


@NEEDS_CARD
def test_a_failed_capture_leaves_the_process_as_it_was(request):
    """In a process of its own, so that a failure here spoils no other test."""
    script = "from tests.ops.test_graphs import *; go_on_after_a_failed_capture()"
    command = [sys.executable, "-W", "error:no CUDA graph", "-c", script]
    done = subprocess.run(command, cwd=request.config.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
