"""Learn all that is needed of a video before the work, and refuse now what would fail later."""

from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path
from typing import Any

import av

from stylelab.media.packets import Listing, decoded, listing_of, span_of
from stylelab.media.timing import FPS, are_apart, is_broadcast, spread_out
from stylelab.media.tracks import cut_short, opened, picture_stream, sound_stream
from stylelab.media.upright import Orientation, geometry, orientation_of
from stylelab.ops.resize import Shape

SHORTFALL = 0.05  # Seconds by which a whole file may end before the duration that it states.
# The colour matrices that FFmpeg's scaler cannot undo, by their numbers in ITU-T H.273.
UNSUPPORTED_MATRICES = {
    8: "YCgCo",
    10: "BT.2020 constant luminance",
    11: "SMPTE 2085",
    12: "chroma-derived",
    13: "chroma-derived",
    14: "ICtCp",
    15: "IPT-C2",
    16: "YCgCo-R",
    17: "YCgCo-R",
}


@dataclass(frozen=True)
class Video:
    path: Path
    shape: Shape  # Upright.
    pixel_aspect: Fraction
    orientation: Orientation  # The first frame's.
    times: list[float]  # When each frame starts, then when the last one ends.
    dated: bool  # Whether these are the frames' own timestamps, so that a lost frame shows.
    skipped: int  # The packets before the first keyframe.
    audible: bool


def is_cut_short(listing: Listing, stream: Any, end: float) -> bool:
    box = stream.container
    if is_broadcast(box):  # It states no length, and may end anywhere.
        return False
    if listing.ends_torn or listing.count < len(stream.index_entries):
        return True
    if "mp4" in box.format.name:  # It lists its frames; others only promise a duration.
        return False
    promised = (box.duration or 0) / av.time_base
    return max(listing.reached, end) < promised - SHORTFALL


def usual_length(stream: Any) -> float:
    return 1 / float(stream.guessed_rate or FPS)


def listed_times(listing: Listing, stream: Any) -> list[float]:
    spans = sorted(listing.spans) or [(0, 0)]
    last, length = spans[-1]
    return [begin for begin, _ in spans] + [last + (length or usual_length(stream))]


def packets_are_frames(listing: Listing, times: list[float], stream: Any) -> bool:
    """In an ordinary file they are, and it need not be decoded twice."""
    first = listing.first_frame
    if first is None or listing.suspect or listing.first_key:
        return False
    if first.interlaced_frame and stream.name == "h264":  # Each field may have its own packet.
        return False
    span = span_of(first, float(stream.time_base))
    return span is not None and span[0] == times[0] and are_apart(times)


def states_times(stream: Any) -> bool:
    """AVI only numbers its packets, so frames that are stored out of order get wrong times."""
    return stream.container.format.name != "avi" or not stream.codec_context.has_b_frames


def decoded_times(path: Path, skipped: int, limit: int | None) -> list[float]:
    with opened(path) as box:
        stream = picture_stream(box, path)
        frames = islice(decoded(stream, skipped, path), limit and limit + 1)
        spans = [span_of(frame, float(stream.time_base)) for frame in frames]
        if not spans:
            raise cut_short(path)
        if not states_times(stream):
            spans = [*sorted(filter(None, spans)), *[None] * spans.count(None)]
        _, length = spans[-1] or (0, 0)
        starts = [span[0] if span else None for span in spans]
        return spread_out(starts, length or usual_length(stream))


def check_matrix(frame: av.VideoFrame, path: Path) -> None:
    if name := UNSUPPORTED_MATRICES.get(frame.colorspace):
        raise ValueError(f"{path}: the colour matrix {name} is unsupported; export it as BT.709")


def probe(path: Path, limit: int | None = None) -> Video:
    """With a `limit`, only that many frames need be in the times."""
    with opened(path) as box:
        stream = picture_stream(box, path)
        listing = listing_of(box, stream, path)
        first, times = listing.first_frame, listed_times(listing, stream)
        if first is None or is_cut_short(listing, stream, times[-1]):
            raise cut_short(path)
        check_matrix(first, path)
        turn = orientation_of(first, Orientation())
        shape, pixel = geometry(first, stream.sample_aspect_ratio or Fraction(1), turn.swapped)
        ordinary = packets_are_frames(listing, times, stream)
        dated = ordinary and states_times(stream)
        audible = sound_stream(box, stream) is not None
    skipped = listing.first_key or 0
    if not ordinary:
        times = decoded_times(path, skipped, limit)
    return Video(path, shape, pixel, turn, times, dated, skipped, audible)
