"""CUDA graphs, on a stand-in that keeps their rules: it replays the captured operations on the very
same tensors, runs no Python, changes nothing while it captures, and refuses to wait for the host.
Where there is a card, the same tests run on it."""

from contextlib import contextmanager, nullcontext
from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

import stylelab
from stylelab import check
from stylelab.models import denoiser
from stylelab.ops import graphs
from stylelab.options import POCKET, Recipe
from stylelab.painting.edges import repeating_edges
from stylelab.painting.passes import come_down, glance, go_up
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
def pretend_capture(graph, pool, stream):
    try:
        with graph:
            yield
    finally:
        for changed, before in reversed(graph.undo):
            changed.data.copy_(before.detach())


@contextmanager
def without_graphs():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(graphs, "has_graphs", lambda _: False)
        yield


NEEDS_CARD = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=NEEDS_CARD)])
def device(request, monkeypatch):
    if request.param == "cpu":
        monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
        monkeypatch.setattr(torch.cuda, "CUDAGraph", PretendGraph)
        monkeypatch.setattr(torch.cuda, "graph", pretend_capture)
        monkeypatch.setattr(torch.cuda, "graph_pool_handle", lambda: None)
        monkeypatch.setattr(graphs, "own_workspace", nullcontext)
        monkeypatch.setattr(graphs, "side_stream", lambda _: None)
        monkeypatch.setattr(graphs, "on_side_stream", nullcontext)
        monkeypatch.setattr(graphs, "has_graphs", lambda _: True)
        monkeypatch.setattr(denoiser, "has_graphs", lambda _: True)
        monkeypatch.setattr(check, "has_graphs", lambda _: True)
    yield pick_device(request.param)
    stylelab.load_backbone("pocket", request.param).denoiser.graphs.clear()


@pytest.fixture
def replays(monkeypatch):
    seen, replay = [], graphs.Capture.replay
    monkeypatch.setattr(graphs.Capture, "replay", lambda *given: seen.append(1) or replay(*given))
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


def test_work_that_cannot_be_captured_is_called_and_counted_once(device, replays):
    total = torch.zeros((), device=device)

    def work(x):
        total.add_(x)
        return (x * total.item(),)

    graphed = graphs.Graphed(work)
    results = [graphed(torch.ones((), device=device))[0].item() for _ in range(6)]
    assert results == [1, 2, 3, 4, 5, 6] and not replays


@pytest.mark.parametrize("which", ["pocket", "sd"])
@torch.no_grad()
def test_a_replayed_unet_obeys_every_policy(which, device, replays, tiny_sd, picture):
    model = replace(stylelab.load_backbone({"sd": tiny_sd}.get(which, which), device, "float32"))
    frames = torch.stack([picture(name, 32) for name in ("cat", "coffee")]).to(device)
    painting, weights = picture("mosaic", 32)[None].to(device), torch.ones(2, 1, device=device)

    def pictures():
        recipe = Recipe(steps=5)
        content, style = go_up(model, frames, recipe, video=True), go_up(model, painting, recipe)
        made = [come_down(model, content, [style], weights, recipe)]
        for padding in (nullcontext(), repeating_edges(model.unet)):
            with padding:
                content, style = (glance(model, x, POCKET.recipe) for x in (frames, painting))
                made.append(come_down(model, content, [style], weights, POCKET.recipe))
        return torch.stack(made)

    replayed = pictures()
    assert len(replays) == 12
    with without_graphs():
        assert torch.allclose(replayed, pictures(), atol=1e-3)
    seen = []
    with model.unet.conv_out.register_forward_hook(lambda *_: seen.append(1)):
        model.noise(model.encode(frames), 501)
    assert seen == [1]


def test_graphs_outlive_one_another_and_are_given_up_when_memory_runs_out(
    device, picture, monkeypatch
):
    monkeypatch.setattr(check, "SMALL", 32)
    model, pair = stylelab.load_backbone("pocket", device), (picture("cat", 32), picture("t1", 32))
    passed, measured = check.Checks(model, 32, 2).graphs()
    assert passed and "a replay differs" in measured

    def morph():
        return stylelab.morph(*pair, frames=1, device=device, progress=False).frames

    before = morph()
    list(stylelab.deform(*(x.to(device) for x in pair), steps=graphs.WARM_UP + 1))
    torch.cuda.empty_cache()
    assert (morph() - before).abs().mean() < 0.005

    def exhausted(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(graphs.Capture, "replay", exhausted)
    assert (morph() - before).abs().mean() < 0.005
