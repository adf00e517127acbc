"""Read a clip as a stream of frames, each linked to the last by its motion, except across a cut."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from stylelab.film.flow import Motion, find_motion, mismatch, thumbnail, track
from stylelab.ops.resize import Crop
from stylelab.ops.warp import warp

NOISE = 0.01  # Contrast that even a blank frame has.
STEEPEST = 2  # The most that a fade changes the contrast in one frame, as a factor.
ALIKE = 0.3  # Of the frame's contrast. A place that differs by less after warping was followed.
NEIGHBOURHOOD = 5  # Pixels a side over which that is measured.
FOLLOWED = 0.15  # If a smaller share of the frame can be followed, there was a cut.


class Fade(NamedTuple):
    exposure: float = 1  # How much of the picture is left.
    veil: float = 0  # What it fades to: 0 is black and 1 is white.
    blankness: float = 0  # 1 for a frame of one colour, and 0 for any that shows something.


@dataclass(frozen=True)
class Frame:
    number: int
    source: Tensor  # As it was read, in bytes, with a fourth channel if it is partly transparent.
    crop: Crop  # The part of it that is picture, and not black bars.
    image: Tensor  # What the stages so far have made of that part, at the working size.
    motion: Motion | None = None  # Since the last frame. There is none at the start of a shot.
    fade: Fade = Fade()


def motion_between(image: Tensor, last: Tensor) -> Motion | None:
    """The flow each way, or None at a cut. Exposures are matched first, in case of a fade."""
    if image.equal(last):  # A still need not be searched.
        nowhere = torch.zeros_like(image[:2])
        standing = track(nowhere, nowhere)
        return Motion(standing, standing)
    contrast = image.std(correction=0)
    gain = (contrast + NOISE) / (last.std(correction=0) + NOISE)
    last = (last - last.mean()) * gain.clamp(1 / STEEPEST, STEEPEST) + image.mean()
    motion = find_motion(image, last)
    error = mismatch(image, warp(last, motion.back.field), NEIGHBOURHOOD)
    followed = (error < ALIKE * contrast + NOISE) * motion.back.visible
    return motion if followed.mean() >= FOLLOWED else None


def with_motion(frames: Iterable[Frame]) -> Iterator[Frame]:
    last, last_crop = None, None
    for frame in frames:
        small = thumbnail(frame.image)
        if last is not None and frame.crop == last_crop:
            frame = replace(frame, motion=motion_between(small, last))
        last, last_crop = small, frame.crop
        yield frame
