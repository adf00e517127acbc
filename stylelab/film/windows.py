"""Render a few frames at a time, so that memory does not grow with the length of a clip."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import TypeVar

import torch
from torch import Tensor

from stylelab.film.frames import Frame, Render
from stylelab.film.timeline import Timeline
from stylelab.options import Recipe

T = TypeVar("T")

OVERLAP = 1  # Frames borrowed on each side of a window, for cross-frame attention.


@dataclass(frozen=True)
class Window:
    """A run of frames computed together. Those at its edges are only there as neighbours."""

    span: range
    kept: slice


def overlap_for(recipe: Recipe) -> int:
    return OVERLAP if recipe.cross_frame else 0


def windows(count: int, size: int, overlap: int) -> list[Window]:
    found = []
    for start in range(0, count, size):
        span = range(max(0, start - overlap), min(count, start + size + overlap))
        borrowed = start - span.start
        found.append(Window(span, slice(borrowed, borrowed + size)))
    return found


def in_windows(frames: Iterable[T], plan: list[Window]) -> Iterator[list[T]]:
    """Each window's frames, reading every frame once and holding one window at a time."""
    frames = iter(frames)
    held: list[T] = []
    read = 0
    for window in plan:
        held = [*held, *islice(frames, window.span.stop - read)]
        held = held[-len(window.span) :]
        read = window.span.stop
        yield held


def rendered(
    frames: Iterable[Frame], render: Render, timeline: Timeline, plan: list[Window], still: bool
) -> Iterator[Frame]:
    """Each frame, with what `render` made of it as its image."""
    for window, held in zip(plan, in_windows(frames, plan), strict=True):
        results: list[Tensor] = []
        for _, alike in groupby(held, lambda frame: frame.box):  # Bars can come and go.
            batch = list(alike)
            images = torch.stack([frame.image for frame in (batch[:1] if still else batch)])
            positions = timeline.positions[[frame.number for frame in batch]]
            results += render(images, timeline.weights(positions))
        for frame, result in zip(held[window.kept], results[window.kept], strict=True):
            yield replace(frame, image=result)
