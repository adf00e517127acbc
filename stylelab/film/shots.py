"""Link each frame to the one before it by their motion, except across a cut."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import torch
from torch import Tensor

from stylelab.film.flow import Motion, find_motion, mismatch, thumbnail, track
from stylelab.film.frames import Frame
from stylelab.ops.warp import warp

NOISE = 0.01  # Contrast that even a blank frame has.
STEEPEST = 2  # The most that a fade changes the contrast in one frame, as a factor.
ALIKE = 0.3  # Of the frame's contrast. A place that differs by less after warping was followed.
NEIGHBOURHOOD = 5  # Pixels a side over which that is judged.
FOLLOWED = 0.15  # If a smaller share of the frame can be followed, there was a cut.


def exposed_like(image: Tensor, model: Tensor) -> Tensor:
    """With the model's brightness and contrast, as far as one frame of a fade could change them."""
    gain = (model.std(correction=0) + NOISE) / (image.std(correction=0) + NOISE)
    gain = gain.clamp(1 / STEEPEST, STEEPEST)
    return (image - image.mean()) * gain + model.mean()


def followed_share(image: Tensor, last: Tensor, motion: Motion) -> float:
    error = mismatch(image, warp(last, motion.back.field), NEIGHBOURHOOD)
    alike = error < ALIKE * image.std(correction=0) + NOISE
    return float((alike * motion.back.visible).mean())


def motion_between(image: Tensor, last: Tensor) -> Motion | None:
    last = exposed_like(last, image)
    motion = find_motion(image, last)
    return motion if followed_share(image, last, motion) >= FOLLOWED else None


def with_motion(frames: Iterable[Frame]) -> Iterator[Frame]:
    last, last_box = None, None
    for frame in frames:
        small = thumbnail(frame.image)
        if last is not None and frame.box == last_box:
            frame = replace(frame, motion=motion_between(small, last))
        last, last_box = small, frame.box
        yield frame


def standing_still(frames: Iterable[Frame]) -> Iterator[Frame]:
    """`with_motion` for a still, which need not be searched."""
    motion = None
    for frame in frames:
        yield replace(frame, motion=motion)
        if motion is None:
            nowhere = torch.zeros_like(thumbnail(frame.image)[:2])
            motion = Motion(track(nowhere, nowhere), track(nowhere, nowhere))
