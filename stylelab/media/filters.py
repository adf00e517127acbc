"""Pass frames through FFmpeg's filters."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain, groupby
from typing import Any

import av

SMALLEST_WOVEN = 8  # Pixels a side. The deinterlacer needs a few rows of each field's chroma.


def filtered(graph: av.filter.Graph, frames: Iterable[Any]) -> Iterator[Any]:
    with suppress(EOFError):
        for frame in chain(frames, [None]):
            graph.push(frame)
            with suppress(BlockingIOError):  # The graph wants another frame.
                while True:
                    yield graph.pull()


def woven_layout(frame: av.VideoFrame) -> tuple[int, int, str] | None:
    """The width, height and format of an interlaced frame, and None for any other."""
    if frame.interlaced_frame and min(frame.width, frame.height) >= SMALLEST_WOVEN:
        return frame.width, frame.height, frame.format.name
    return None


def deinterlacer(width: int, height: int, layout: Any) -> av.filter.Graph:
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add_buffer(width=width, height=height, format=layout, time_base=Fraction(1)),
        graph.add("bwdif", "mode=send_frame"),
        graph.add("buffersink"),
    ).configure()
    return graph


def deinterlaced(frames: Iterable[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    """One whole frame for each. A graph takes one layout, so each run gets its own."""
    for layout, run in groupby(frames, woven_layout):
        if layout:
            yield from filtered(deinterlacer(*layout), run)
        else:
            yield from run
