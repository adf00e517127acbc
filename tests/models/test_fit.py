"""What keeps a card busy, and what keeps the work within its memory."""

from dataclasses import replace

import pytest
import torch
from diffusers.models.attention_processor import Attention

import stylelab
from stylelab import runtime
from stylelab.api.morph import choose_model
from stylelab.bench.metrics import psnr
from stylelab.models import memory
from stylelab.models.stable_diffusion import SD15_BYTES
from stylelab.options import PAPER, MorphOptions
from stylelab.painting.painter import Batch, Painter
from stylelab.soyo.attention import blend_outputs, cross_frame
from stylelab.soyo.ddim import invert
from stylelab.soyo.pipeline import pair_weights, stylise
from tests.counting import Operations, card_of, full_size_sd15, weight_bytes


@pytest.mark.parametrize("loss", ["mi", "mi+lpips", "mi+style"])
def test_a_deform_step_never_waits_for_the_host(loss, picture):
    steps = stylelab.deform(picture("cat", 32), picture("mosaic", 32), loss)
    next(steps)
    with Operations() as counted:
        next(steps)
    assert counted.count > 100 and not counted.waits


@pytest.mark.parametrize("which", ["pocket", "sd"])
@pytest.mark.parametrize("controls", [{}, {"blend": blend_outputs, "gamma": 0.5, "strength": 0.7}])
@torch.no_grad()
def test_a_diffusion_step_never_waits_and_costs_the_same_for_any_batch(
    which, controls, pocket, tiny_sd, monkeypatch
):
    model = pocket if which == "pocket" else stylelab.load_backbone(tiny_sd, "cpu", "float32")
    timesteps = model.schedule.timesteps(3)
    styles = invert(model, torch.rand(2, 3, 64, 64), timesteps).one_by_one()
    monkeypatch.setattr(Attention, "set_processor", None)
    monkeypatch.setattr(model, "decode", lambda z, _: z)  # It looks for NaN, once.
    counts = []
    for count in (2, 5):
        frames, weights = torch.rand(count, 3, 64, 64), pair_weights(torch.rand(count))
        with Operations() as up:
            content = invert(model, frames, timesteps, cross_frame)
        with Operations() as encoding:
            model.encode(frames)
        with Operations() as down:
            stylise(model, content, styles, weights, **controls)
        assert not up.waits and not down.waits
        counts.append((up.count - encoding.count, down.count))
    assert counts[0] == counts[1]


def test_new_styles_and_the_pacing_probe_are_inverted_in_one_batch(pocket, picture):
    batches, how = [], {"precision": "float32", "device": "cpu", "preset": "paper", "steps": 3}
    styles = [picture("mosaic", 32), picture("woodcut", 32)]
    with pocket.unet.register_forward_hook(lambda _, x, __: batches.append(len(x[0]))):
        stylelab.morph(picture("cat", 32), styles, frames=2, pacing="even", progress=False, **how)
    assert batches[:4] == [3, 3, 3, 2] and 1 not in batches


def test_sd15_paints_a_window_of_16_by_9_within_7_gb():
    """Two steps stand for the fifty, since no step leaves anything on the card but its latents."""
    with torch.device("meta"):
        model = full_size_sd15()
        frames = torch.rand(14, 3, 512, 910)
    paintings = list(torch.rand(2, 3, 512, 910))
    painter, budget = (
        Painter(model, replace(PAPER, steps=2), paintings),
        model.budget((512, 910), 2),
    )
    with card_of(7e9, model) as card:
        painter.paint(Batch(frames, pair_weights(torch.linspace(0, 1, 14))))
    latents = 16 * PAPER.steps * (4 * 64 * 114) * torch.float32.itemsize
    assert weight_bytes(model) + card.peak + latents < 5.5e9  # The rest is for CUDA's own needs.
    assert weight_bytes(model) == pytest.approx(SD15_BYTES, rel=0.05)
    assert card.host_peak == pytest.approx(budget.records(16), rel=0.01)
    assert card.peak < budget.working(14) < 2 * card.peak


@pytest.mark.parametrize(
    ("how", "card", "host", "expected"),
    [
        ({}, 80, 128, "pocket"),
        ({"preset": "paper"}, 80, 2, "sd15"),
        ({"preset": "paper"}, 7, 8, "sd15"),
        ({"preset": "paper"}, 7, 2, "pocket"),
        ({"preset": "paper", "precision": "float32"}, 6, 64, "pocket"),
        ({"preset": "paper"}, 4, 64, "pocket"),
        ({"preset": "paper", "device": "cpu"}, 80, 128, "pocket"),
        ({"model": "sd15"}, 1, 1, "sd15"),
    ],
)
def test_auto_is_pocket_but_for_the_paper_on_a_card_with_room(
    how, card, host, expected, monkeypatch
):
    free = {"cuda": card * 1e9, "cpu": host * 1e9}
    monkeypatch.setattr(runtime, "best_device", lambda: "cuda")
    monkeypatch.setattr(runtime, "fault_of", lambda _: None)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "memory_allocated", lambda _: 0)
    monkeypatch.setattr(memory, "free_bytes", lambda device: free[device.type])
    assert choose_model((512, 910), MorphOptions(**how)) == expected


@pytest.fixture
def morph(picture):
    clip = torch.stack(list(stylelab.read_frames(stylelab.sample("cockatoo"), 36, 8)))
    styles = [picture(name, 36, 64) for name in ("starry_night", "woodcut")]
    how = {"preset": "paper", "model": "pocket", "device": "cpu", "steps": 3, "pacing": "linear"}
    return lambda **more: stylelab.morph(clip, styles, progress=False, **how | more).frames


def test_the_window_is_sized_to_the_free_memory(morph, pocket, monkeypatch):
    batches, needed = [], pocket.budget((36, 64), 3).on_host(6)
    monkeypatch.setattr(memory, "free_bytes", lambda _: needed)
    with pocket.unet.register_forward_hook(lambda _, x, __: batches.append(len(x[0]))):
        morph(precision="float32")
    assert max(batches) == 4  # A window of 4 and its neighbours would leave the clip no room.


def test_running_out_of_memory_halves_the_window_and_carries_on(morph, pocket):
    def allocate(_, inputs):
        if len(inputs[0]) > most:
            raise torch.OutOfMemoryError("CUDA out of memory")

    most, whole = 4, morph(precision="float32")
    with pocket.unet.register_forward_pre_hook(allocate):
        assert psnr(morph(precision="float32"), whole).min() > 35
        most = 2
        with pytest.raises(MemoryError, match="smaller"):
            morph(precision="float32")


def test_an_overflow_in_half_precision_is_painted_again_in_float32(morph):
    def overflow(_, __, output):
        return output if output.dtype == torch.float32 else output * torch.inf

    half = stylelab.load_backbone("pocket", "cpu", "float16")
    with half.unet.conv_in.register_forward_hook(overflow):
        retried = morph(precision="float16", frames=2)
    again = stylelab.load_backbone("pocket", "cpu", "float16")
    assert again.prompt.dtype == again.unet.dtype == torch.float16
    assert psnr(retried, morph(precision="float32", frames=2)).min() > 50
