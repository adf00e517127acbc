"""A clip's sound, as one even stream of stereo samples on the picture's clock."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import Any

import av

from stylelab.media.clips import Clip
from stylelab.media.filters import filtered
from stylelab.media.packets import frames_in
from stylelab.media.timing import Clock
from stylelab.media.tracks import opened, picture_stream, sound_stream

SAMPLE_RATE = 48_000
SAMPLE = Fraction(1, SAMPLE_RATE)  # Seconds.
FORMAT, LAYOUT = "fltp", "stereo"
SLIP = 0.01  # Seconds out of step at which samples are dropped, or silence is put in.


def picture_shifts(path: Path) -> list[float]:
    with opened(path) as box:
        stream = picture_stream(box, path)
        clock = Clock(stream)
        for packet in box.demux(stream):
            clock.shifted(packet)
    return clock.shifts


def decoded_sound(stream: Any, path: Path) -> Iterator[av.AudioFrame]:
    """Each recording in the file is shifted as its picture is. A bad packet leaves a gap."""
    shifts = cache(partial(picture_shifts, path))  # Read only if the sound's clock jumps.

    def nearest_shift(wanted: float) -> float:
        return min(shifts(), key=lambda shift: abs(shift - wanted))

    clock = Clock(stream, nearest_shift)
    heard, rejected = False, False
    for packet in stream.container.demux(stream):
        frames = frames_in(clock.shifted(packet), stream)
        heard |= bool(frames)
        rejected |= frames is None and packet.size > 0
        yield from frames or []
    if rejected and not heard:
        raise ValueError(f"{path}: the sound cannot be decoded; export it again, or without sound")


def on_clip_clock(frames: Iterable[Any], tick: Fraction, clip: Clip) -> Iterator[av.AudioFrame]:
    """The frames that begin before the clip ends, dated in samples from its first picture."""
    following = 0.0
    for frame in frames:
        time = following if frame.pts is None else float(frame.pts * tick) - clip.start
        if time > clip.times[-1]:
            return
        following = time + frame.samples / frame.sample_rate
        frame.time_base = SAMPLE
        frame.pts = round(time * SAMPLE_RATE)
        yield frame


def setup_of(frame: av.AudioFrame) -> tuple[str, str, int]:
    return frame.format.name, frame.layout.name, frame.sample_rate


def in_stereo(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """A broadcast changes its layout or rate between programmes, and a resampler cannot."""
    for _, run in groupby(frames, setup_of):
        resampler = av.AudioResampler(FORMAT, LAYOUT, SAMPLE_RATE)
        for frame in run:
            yield from resampler.resample(frame)
        yield from resampler.resample(None)


def keeping_step(end: float) -> av.filter.Graph:
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add_abuffer(sample_rate=SAMPLE_RATE, format=FORMAT, layout=LAYOUT, time_base=SAMPLE),
        graph.add("aresample", f"async=1:first_pts=0:min_hard_comp={SLIP}"),
        graph.add("atrim", f"end={end:f}"),
        graph.add("abuffersink"),
    ).configure()
    return graph


def sound_frames(clip: Clip) -> Iterator[av.AudioFrame]:
    """Padded or trimmed to start with the first picture, and cut at the end of the last."""
    if clip.sound is None:
        return
    with opened(clip.sound) as box:
        stream: Any = sound_stream(box, picture_stream(box, clip.sound))
        frames = on_clip_clock(decoded_sound(stream, clip.sound), stream.time_base, clip)
        yield from filtered(keeping_step(clip.times[-1]), in_stereo(frames))
