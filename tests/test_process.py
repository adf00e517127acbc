"""stylelab shares its process with the caller's own code and threads."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest
import torch

import stylelab
from stylelab.media.clips import open_clip
from stylelab.media.encode import save_video


def test_calls_from_several_threads_equal_the_same_calls_in_turn(picture):
    photo, night, mosaic = (picture(name, 48) for name in ("astronaut", "starry_night", "mosaic"))

    def paint(style):
        return stylelab.paint(photo, style, brush="fine", progress=False).image

    def morph(**how):
        return stylelab.morph(photo, [night, mosaic], frames=3, progress=False, **how).frames

    def shuffle(**how):
        return stylelab.shuffle(photo, night, progress=False, **how).image

    def deform(seed):
        return list(stylelab.deform(photo, night, steps=2, seed=seed))[-1].image

    calls = [
        partial(paint, night),
        partial(morph, preset="paper", model="pocket", steps=3),
        partial(paint, mosaic),
        morph,
        partial(shuffle, method="deform", steps=2),
        *(partial(deform, seed) for seed in (1, 2, 3)),
    ]
    in_turn = [call() for call in calls]
    with ThreadPoolExecutor(len(calls)) as pool:
        at_once = [pool.submit(call) for call in calls]
    for expected, future in zip(in_turn, at_once, strict=True):
        assert future.result().equal(expected)


def test_deform_leaves_no_warnings_filter_behind(picture):
    pair = picture("cat", 32), picture("mosaic", 32)
    list(stylelab.deform(*pair, steps=1))  # torch adds filters of its own as it imports.
    warnings.resetwarnings()
    list(stylelab.deform(*pair, steps=1))
    assert not warnings.filters


@pytest.mark.parametrize("how", [{}, {"pacing": "asdm"}, {"progress": True, "steady": False}])
def test_no_ffmpeg_outlives_an_interrupted_morph(how, picture, tmp_path, interrupt_at):
    """A notebook keeps the last error, and with it every local variable on the way."""
    frames = torch.rand(1, 3, 128, 128).expand(150, -1, -1, -1)
    clip = save_video(frames, open_clip(frames), tmp_path / "in.mp4")
    styles, before = [picture("mosaic"), picture("woodcut")], psutil.Process().children()
    calls = interrupt_at(4, lambda: len(psutil.Process().children()))
    with pytest.raises(KeyboardInterrupt) as kept:
        stylelab.morph(clip, styles, tmp_path / "out.mp4", mask=clip, **{"progress": False} | how)
    assert kept.traceback and calls[-1] > len(before) and psutil.Process().children() == before
