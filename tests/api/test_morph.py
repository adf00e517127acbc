import shutil
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import stylelab
from stylelab.api.morph import DISK_BYTES
from stylelab.bench.metrics import psnr
from stylelab.models.hooks import own_frame
from stylelab.options import STABLE_DIFFUSION
from stylelab.painting import inversion, painter
from stylelab.soyo import pipeline
from stylelab.soyo.attention import cross_frame

morph = partial(stylelab.morph, model="pocket", progress=False)


@pytest.fixture(scope="module")
def clip():
    return torch.stack(list(stylelab.read_frames(stylelab.sample("cockatoo"), 36, 9)))


@pytest.fixture(scope="module")
def styles(picture):
    return [picture(name, 36, 64) for name in ("starry_night", "woodcut", "red_burst")]


@pytest.mark.parametrize("how", [{"steady": False}, {"preset": "paper", "steps": 5}])
def test_windows_leave_no_joins(how, clip, styles):
    whole, windowed = (morph(clip, styles[:2], window=n, **how).frames for n in (9, 3))
    assert psnr(whole, windowed).min() > 35


def test_with_one_style_a_still_scene_stays_still(clip, styles):
    frames = morph(clip[:1].expand(7, -1, -1, -1), styles[0], window=3).frames
    assert psnr(frames[1:], frames[:1]).min() > 45


def test_a_fade_to_black_ends_black(clip, styles):
    fade = clip[:3] * torch.tensor([1, 0.02, 0])[:, None, None, None]
    frames = morph(fade, styles[1]).frames
    assert frames[0].mean() > 0.3 and frames[1].mean() < 0.05 and frames[2].max() == 0


@pytest.mark.parametrize("pacing", ["even", "asdm", "linear"])
def test_a_timeline_is_pure_at_its_times(pacing, clip, styles):
    result = morph(clip[0], styles, at=[1 / 24, 3 / 24, 6 / 24], pacing=pacing, cross_frame=False)
    assert [result.positions[i] for i in (0, 1, 3, 6)] == pytest.approx([0, 0, 1, 2])
    assert result.positions == sorted(result.positions) and len(result.frames) == 7
    assert psnr(result.frames[3], morph(clip[0], styles[1], frames=1).frames[0]) > 35


def test_a_repeated_style_holds_still(clip, styles):
    timeline = [styles[1], styles[0], styles[0].clone()]
    frames = morph(clip[0], timeline, at=[0, 2 / 24, 6 / 24]).frames
    assert psnr(frames[3:], frames[2:3]).min() > 55 > psnr(frames[1], frames[2])


def test_a_still_is_inverted_once(clip, styles, pocket):
    seen = []
    with pocket.unet.register_forward_hook(lambda _, inputs, __: seen.append(len(inputs[0]))):
        how = {"precision": "float32", "device": "cpu", "cross_frame": False, "pacing": "linear"}
        morph(clip[0], styles[:2], frames=8, window=2, steps=3, **how)
    assert sum(seen) == 3 * (1 + 2 + 8)


@pytest.mark.parametrize("cross_frame", [False, True])
def test_a_held_still_is_stylised_once_a_window(cross_frame, clip, styles, pocket):
    seen, how = [], {"precision": "float32", "device": "cpu", "cross_frame": cross_frame}
    how["steady"] = False
    with pocket.unet.register_forward_hook(lambda _, inputs, __: seen.append(len(inputs[0]))):
        held = morph(clip[0], styles[0], frames=6, window=3, steps=3, **how).frames
    assert sum(seen) == 3 * (1 + 1 + 2)
    each = morph(clip[:1].expand(6, -1, -1, -1), styles[0], steps=3, **how).frames
    assert held.shape == each.shape and psnr(held, each).min() > 45


def test_mask_and_strength(clip, styles):
    mask = (torch.arange(64) < 32).expand(36, 64)
    frames = morph(clip[:2], styles[0], mask=mask).frames
    assert torch.allclose(frames[..., 32:], clip[:2, ..., 32:], atol=0.002)
    weak, usual, strong = (
        psnr(morph(clip[:2], styles[0], strength=s).frames, clip[:2]).mean() for s in (0.1, 0.5, 1)
    )
    assert weak > usual > strong


def test_without_injection_and_adain_the_painting_has_no_way_in(clip, styles):
    how = {"preset": "paper", "steps": 3, "injection": False, "adain": False}
    first, second = (morph(clip[:2], style, **how).frames for style in styles[:2])
    assert first.equal(second) and psnr(first, clip[:2]).min() > 28


def test_adain_alone_brings_the_paintings_colour(clip, styles):
    frames = morph(clip[:2], styles[2], preset="paper", steps=3, injection=False).frames
    before, after = ((x.mean((0, 2, 3)) - styles[2].mean((1, 2))).norm() for x in (clip, frames))
    assert after < before / 4


def test_only_cross_frame_attention_lets_a_frame_see_its_neighbour(clip, styles):
    def change(cross_frame):
        how = {"preset": "paper", "steps": 3, "cross_frame": cross_frame, "precision": "float32"}
        a, b = (morph([clip[0], other], styles[0], **how).frames[0] for other in styles[1:])
        return 255 * (a - b).abs().max()

    assert change(False) == 0 and change(True) > 1.5


@pytest.mark.parametrize("how", [{}, {"steady": False, "window": 3}])
def test_an_interrupted_job_resumes_and_stale_work_is_not_used(
    how, clip, styles, tmp_path, monkeypatch
):
    painted, stylise, out = [], pipeline.stylise, f"{tmp_path}/out/"

    def counted(*arguments, **controls):
        if controls["stop_after"] is None:  # Frames, and not pacing's previews.
            if len(painted) == allowed:
                raise KeyboardInterrupt
            painted.append(1)
        return stylise(*arguments, **controls)

    monkeypatch.setattr(pipeline, "stylise", counted)
    allowed = None
    expected = morph(clip, styles[:2], **how).frames
    in_all, allowed = len(painted), 2
    for chosen in (styles[:2], styles[1:]):
        painted.clear()
        with pytest.raises(KeyboardInterrupt):
            morph(clip, chosen, out, **how)
        assert len(painted) == 2 and not (tmp_path / "out").exists()
    [folder] = tmp_path.iterdir()
    (folder / ".stylelab-killed").mkdir()
    painted.clear()
    allowed = None
    assert torch.equal(morph(clip, styles[:2], out, **how).frames, expected)
    assert len(painted) == in_all - 2 and [path.name for path in tmp_path.iterdir()] == ["out"]


def test_non_finite_values_stop_the_run(clip, styles, pocket, tmp_path):
    def poison(_, __, output):
        return output * torch.nan

    with pocket.unet.conv_out.register_forward_hook(poison), pytest.raises(FloatingPointError):
        morph(clip, styles[0], tmp_path / "out.mp4", precision="float32", device="cpu")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("shape", [(1, 1), (2, 90), (37, 5)])
def test_tiny_thin_and_flat_sources(shape, styles):
    frames = morph(torch.zeros(3, *shape), [styles[0], torch.eye(2)[None]], frames=3).frames
    assert frames.shape == (3, 3, *shape) and frames.isfinite().all()


def test_a_result_shows_itself(clip, styles):
    result = morph(clip[:2], styles[0])
    assert result._repr_html_().startswith("<video") and result._repr_jpeg_()[:2] == b"\xff\xd8"


def test_the_default_makes_one_call_a_frame_and_none_at_t_1(clip, styles, pocket):
    seen = []
    inversion.RECENT.clear()

    def note(_, inputs):
        seen.extend([inputs[1]] * len(inputs[0]))

    with pocket.unet.register_forward_pre_hook(note):
        morph(clip, styles[0], precision="float32", device="cpu", steady=False)
        assert seen == [501] * (1 + 9)
        seen.clear()
        morph(clip[:1], styles[0], precision="float32", device="cpu", steps=2)
        assert sorted(seen) == [334] * 3 + [667] * 3
        seen.clear()
        morph(clip[:1], styles[0], precision="float32", device="cpu", steps=2, preset="paper")
        assert sorted(seen) == [1] * 3 + [501] * 3


@pytest.mark.parametrize("how", [{}, {"preset": "paper", "steps": 3}])
def test_strength_0_is_the_source(how, clip, styles):
    assert psnr(morph(clip, styles[:2], strength=0, **how).frames, clip).min() > 45


def test_morph_keeps_colours_and_takes_a_brush(picture):
    frames = picture("coffee", 128)[None]
    kept, taken = (
        morph(frames, picture("starry_night", 128), keep_colours=keep).frames
        for keep in (True, False)
    )
    assert (kept - frames).mean((2, 3)).abs().max() < 0.03 < (taken - frames)[:, 2].mean()
    sizes = {}
    for brush in ("fine", "medium", "broad"):
        unet = stylelab.load_backbone("pocket").unet
        seen = sizes[brush] = set()
        with unet.register_forward_hook(lambda _, x, __, seen=seen: seen.add(4 * x[0].shape[-1])):
            assert morph(frames, picture("mosaic"), brush=brush).frames.shape == frames.shape
    assert sizes == {"fine": {256}, "medium": {128}, "broad": {72, 128}}


def test_a_job_resumes_on_a_disk_with_room_only_for_what_is_left(
    clip, styles, tmp_path, monkeypatch, interrupt_at
):
    out, how = tmp_path / "out.mp4", {"steady": False, "window": 3}
    interrupt_at(3)
    with pytest.raises(KeyboardInterrupt):
        morph(clip, styles[0], out, **how)
    six_frames = SimpleNamespace(free=6 * 36 * 64 * DISK_BYTES)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: six_frames)
    with pytest.raises(OSError, match="free disk"):
        morph(clip, styles[0], tmp_path / "fresh.mp4", **how)
    assert len(morph(clip, styles[0], out, **how).frames) == 9


def test_a_size_that_the_encoder_refuses_fails_before_any_painting(styles, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "stylise", None)
    with pytest.raises(ValueError, match="out.mp4"):
        morph(torch.rand(3, 2, 20_000), styles[:2], tmp_path / "out.mp4", frames=3)


@pytest.mark.parametrize("kind", [np.array, torch.tensor, tuple])
def test_at_may_be_any_sequence_of_numbers(kind, clip, styles):
    result = morph(clip[0], styles[:2], at=kind([0, 0.125]), pacing="linear")
    assert result.positions == pytest.approx([0, 1 / 3, 2 / 3, 1])


@pytest.mark.parametrize(("side", "brush"), [(400, "fine"), (64, "medium"), (64, "broad")])
def test_gamma_is_honoured_at_every_scale(side, brush, picture, styles, monkeypatch):
    given, stylise = [], pipeline.stylise

    def noted(*arguments, **controls):
        given.append(controls["gamma"])
        return stylise(*arguments, **controls)

    monkeypatch.setattr(pipeline, "stylise", noted)
    photo, how = picture("cat", side), {"frames": 1, "brush": brush}
    low, high = (morph(photo, styles[0], gamma=gamma, **how).frames for gamma in (0.25, 1))
    assert set(given) == {0.25, 1} and psnr(low, high) < 40


@pytest.mark.parametrize("change", ["nothing", "a weight", "the schedule", "the version"])
def test_resuming_knows_the_whole_model_and_the_version(
    change, released_backbone, clip, styles, tmp_path, monkeypatch, interrupt_at
):
    model = shutil.copytree(released_backbone, tmp_path / "m")
    job = partial(
        morph, clip[:3], styles[0], tmp_path / "o.gif", model=model, steady=False, window=1
    )
    calls = interrupt_at(3)
    with pytest.raises(KeyboardInterrupt):
        job()
    if change == "a weight":
        [file] = model.glob("unet/*.safetensors")
        weights = {name: weight.clone() for name, weight in load_file(file).items()}
        weights["conv_in.bias"] += 0.1
        save_file(weights, file)
    if change == "the schedule":
        [file] = model.glob("scheduler/*.json")
        file.write_text(file.read_text().replace("0.012", "0.011"))
    if change == "the version":
        monkeypatch.setattr(painter, "__version__", "9.9")
    job()
    assert len(calls) - 3 == (1 if change == "nothing" else 3)


@pytest.mark.parametrize(
    ("how", "windows", "attention"),
    [({}, [3, 2], cross_frame), ({"steady": True}, [1, 1], own_frame)],
)
def test_stable_diffusion_enlarges_a_small_clip_and_paints_in_the_papers_windows(
    how, windows, attention, tiny_sd, clip, styles, monkeypatch
):
    calls, stylise = [], pipeline.stylise

    def noted(backbone, content, styles, weights, attention, **controls):
        calls.append((len(weights), *content.latents[1].shape[2:], attention))
        return stylise(backbone, content, styles, weights, attention, **controls)

    monkeypatch.setattr(pipeline, "stylise", noted)
    monkeypatch.setitem(vars(STABLE_DIFFUSION), "size", 128)
    still = clip[:1, :, :, :36].expand(3, -1, -1, -1)
    result = morph(still, styles[0], model=tiny_sd, steps=2, window=2, **how)
    assert calls == [(count, 16, 16, attention) for count in windows]
    assert result.frames.shape == still.shape
