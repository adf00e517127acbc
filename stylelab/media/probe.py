"""Open a video file, and learn all that is needed of it in one reading."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from stylelab.ops.resize import Shape

MAX_PIXELS = 8192 * 8192
MAX_FRAMES = 2_000_000
FPS = 24  # For sources that carry no timing.
# Playlists are left out: they name other files and addresses for the decoder to open.
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,ogg,asf,mxf,dv,yuv4mpegpipe"
NEARLY_SQUARE = 0.08  # Resampling by less only blurs, so such pixels stay, and keep their tag.
SHORTFALL = 0.05  # Seconds by which a whole file may end before the duration that it states.


@dataclass(frozen=True)
class Orientation:
    """What turns a decoded frame upright: swapping its axes, and then flipping these."""

    swapped: bool
    flips: list[int]


@dataclass(frozen=True)
class Video:
    path: Path
    shape: Shape  # Upright.
    pixel_aspect: Fraction
    orientation: Orientation
    times: list[float]  # When each frame starts, then when the last one ends.
    audible: bool


def cut_short(path: Path) -> ValueError:
    return ValueError(f"{path}: the video is damaged or cut short; copy or export it again")


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    limits = {"format_whitelist": CONTAINERS, "protocol_whitelist": "none"}
    limits["max_pixels"] = str(MAX_PIXELS)
    try:
        with (
            path.open("rb") as file,
            av.open(file, options=limits, metadata_errors="ignore") as box,
        ):
            yield box
    except av.FFmpegError as error:
        raise ValueError(
            f"{path}: not a video or image, or damaged or cut short ({error.strerror}); "
            "copy or export it again"
        ) from error


def picture_stream(box: Any, path: Path) -> Any:
    for stream in box.streams.video:
        if stream.codec_context and not stream.disposition & av.stream.Disposition.attached_pic:
            if stream.width * stream.height > MAX_PIXELS:
                raise ValueError(f"{path}: frames are over 8192 x 8192 pixels; export it smaller")
            return stream
    raise ValueError(f"{path}: has no video in it; choose a file with pictures")


def orientation_of(frame: av.VideoFrame) -> Orientation:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if not matrix:
        return Orientation(False, [])
    (a, b), (c, d) = np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2].tolist()
    swapped = abs(b) > abs(a)
    signs = (b, c) if swapped else (d, a)
    flips = [axis for axis, sign in zip((-2, -1), signs, strict=True) if sign < 0]
    return Orientation(swapped, flips)


def geometry(frame: av.VideoFrame, pixel: Fraction, swapped: bool) -> tuple[Shape, Fraction]:
    """The upright shape, and the width of a pixel in it."""
    height, width = frame.height, frame.width
    if abs(pixel - 1) > NEARLY_SQUARE:
        width, pixel = round(width * pixel), Fraction(1)
    if swapped:
        return (width, height), 1 / pixel
    return (height, width), pixel


def span_of(packet: av.Packet) -> tuple[float, float] | None:
    """When a packet begins and how long it lasts, if it holds anything and says so."""
    stamp = packet.dts if packet.pts is None else packet.pts
    if not packet.size or stamp is None:
        return None
    return float(stamp * packet.time_base), float((packet.duration or 0) * packet.time_base)


def scan(box: Any, stream: Any, path: Path) -> tuple[av.VideoFrame, list[float]]:
    """The first frame, and every frame's time and then the end. Nothing else is decoded."""
    first, spans = None, []
    packets, reached = 0, 0.0
    for packet in box.demux():
        if packet.stream is stream and first is None:
            first = next(iter(packet.decode()), None)
        if (span := span_of(packet)) is None:
            continue
        begin, length = span
        reached = max(reached, begin + length)
        if packet.stream is not stream:
            continue
        packets += 1
        if packet.is_corrupt:
            raise cut_short(path)
        if packets > MAX_FRAMES:
            raise ValueError(f"{path}: over {MAX_FRAMES:,} frames; split it")
        if not packet.is_discard:  # Trimming a clip on a phone leaves hidden frames.
            spans.append((begin, length or 1 / float(stream.guessed_rate or FPS)))
    if first is None or not spans or packets < len(stream.index_entries):
        raise cut_short(path)
    spans.sort()
    end = sum(spans[-1])
    # MP4 lists its frames; other containers only promise a duration.
    promised = 0 if "mp4" in box.format.name else (box.duration or 0) / av.time_base - SHORTFALL
    if max(reached, end) < promised:
        raise cut_short(path)
    return first, [begin for begin, _ in spans] + [end]


def probe(path: Path) -> Video:
    with opened(path) as box:
        stream = picture_stream(box, path)
        first, times = scan(box, stream, path)
        turn = orientation_of(first)
        shape, pixel = geometry(first, stream.sample_aspect_ratio or Fraction(1), turn.swapped)
        audible = any(audio.codec_context for audio in box.streams.audio)
    return Video(path, shape, pixel, turn, times, audible)
