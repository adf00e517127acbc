"""Choose the key frames: the few that are painted, and from which the rest are made."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from stylelab.film.flow import Track, below, mismatch, thumbnail
from stylelab.film.frames import Frame
from stylelab.ops.resize import local_mean, shape_of
from stylelab.ops.warp import coordinates, warp

LONGEST = 6  # Frames from one key frame to the next.
ADVANCE = 0.25  # The most of a transition that may pass between two.
STILL_ADVANCE = 0.1  # The same in a still, where no motion hides that the rest are cross-faded.
SOFTENING = 3  # Pixels a side. Finer differences come from the warp, and are overlooked.
NEIGHBOURHOOD = 3  # Pixels a side over which a difference is measured.
CLOSE = 0.06  # A place that differs by less from a key frame has been followed well.
WRONG = 0.15  # One that differs by more is another thing altogether.
FEATHER = 0.06  # Of the frame's side: the margin over which an occlusion mask falls to nothing.
SHORTER = 0.7  # A span that is too long is tried again at this share of its length.
UNSEEN = 0.02  # The share of a frame that may be shown by neither of its key frames.


@dataclass(frozen=True)
class View:
    """A key frame, as another frame sees it. The maps are of the flow's small size."""

    field: Tensor
    visible: Tensor  # The occlusion mask: 1 where the key frame shows the very same place.
    wrong: Tensor  # 1 where it plainly shows something else.


@dataclass(frozen=True)
class Span:
    """The frames after one key frame, up to and including the next."""

    frames: list[Frame]
    of_last_key: list[View]  # For each of them. At the start of a shot there is none.
    of_next_key: list[View]  # For each but the last, which is that key frame.


def softened(frame: Frame) -> Tensor:
    return local_mean(thumbnail(frame.image), SOFTENING)


def inwardness(image: Tensor) -> Tensor:
    """A ramp from 0 at the edge to 1. Or a pan would leave a seam where a key frame had ended."""
    height, width = shape_of(image)
    x, y = coordinates(image)
    to_edge = torch.stack([x, width - 1 - x, y, height - 1 - y]).amin(0, keepdim=True)
    return (to_edge / (FEATHER * min(height, width))).clamp_max(1)


def views(key: Frame, frames: Sequence[Frame], steps: Sequence[Track]) -> list[View]:
    """How each frame sees the key frame. They lead away from it, each with its step back."""
    shown = softened(key)
    shown = torch.cat([shown, inwardness(shown)])
    found = []
    so_far = None
    for frame, step in zip(frames, steps, strict=True):
        so_far = step if so_far is None else step.then(so_far)
        moved, inward = warp(shown, so_far.field).split(3)
        error = mismatch(softened(frame), moved, NEIGHBOURHOOD)
        visible = so_far.visible * inward * below(error, CLOSE)
        found.append(View(so_far.field, visible, 1 - below(error, WRONG)))
    return found


def reach(key: Frame, ahead: Sequence[Frame], linear: np.ndarray, advance: float) -> int:
    """How many of the frames ahead the next span may hold, before their motion is looked at."""
    count = 0
    for frame in ahead:
        position = linear[frame.number]
        too_far = position - linear[key.number] > advance
        if frame.motion is None or (count and too_far):
            break
        count += 1
        neighbours = linear[frame.number - 1 : frame.number + 2]
        if position % 1 == 0 and np.ptp(neighbours) > 0:  # A pure style is painted, not blended.
            break
    return count


def longest_span(key: Frame, frames: list[Frame]) -> Span:
    """As many of these frames as two key frames can show between them."""
    motions = [frame.motion for frame in frames if frame.motion]
    of_last = views(key, frames, [motion.back for motion in motions])
    count = len(frames)
    while True:
        *between, next_key = frames[:count]
        onwards = [motion.forward for motion in motions[1:count]]
        of_next = views(next_key, between[::-1], onwards[::-1])[::-1]
        unseen = [(a.wrong * b.wrong).mean() for a, b in zip(of_last, of_next, strict=False)]
        if all(float(share) <= UNSEEN for share in unseen):
            return Span(frames[:count], of_last[:count], of_next)
        count = int(SHORTER * count)


def spans(frames: Iterable[Frame], linear: np.ndarray, advance: float) -> Iterator[Span]:
    """The stream in spans. A shot begins and ends with a key frame, so none crosses a cut."""
    frames = iter(frames)
    key, ahead = None, list(islice(frames, LONGEST))
    while ahead:
        if key is None or ahead[0].motion is None:
            span = Span(ahead[:1], [], [])
        else:
            span = longest_span(key, ahead[: reach(key, ahead, linear, advance)])
        yield span
        key, taken = span.frames[-1], len(span.frames)
        ahead = [*ahead[taken:], *islice(frames, taken)]
