"""Make the frames between two key frames, by moving their paint."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor

from stylelab.film.colour_table import looked_up
from stylelab.film.frames import Frame
from stylelab.film.keys import Span, View
from stylelab.film.propagation import Key, backward_warp, finest_detail
from stylelab.ops.resize import local_mean, resize, shape_of

OCCLUDED = 0.05  # The weight of a key frame where it is occluded; squared where it is wrong.
WIPED = 0.7  # How much of the strokes is wiped away where a key frame is wrong.
SHARPEST = 1.3  # The most by which a frame's finest detail is multiplied.
TINY = 1e-9  # A frame can have no detail at all.
SEAM = 3  # Pixels over which one key frame gives way to the other.


def moved_paint(key: Key, view: View, recoloured: Tensor) -> Tensor:
    """A key frame's paint, moved onto a frame, and mended where the motion was not followed.

    There the paint's shapes are swapped for the frame's own, in the painting's colours. Its strokes
    stay, unless they are of another thing altogether and would be seen as its ghost.
    """
    paint, strokes = backward_warp(torch.cat([key.painted, key.strokes]), view).split(3)
    visible, wrong = resize(torch.cat([view.visible, view.wrong]), shape_of(paint), "bilinear")
    mended = recoloured + (1 - WIPED * wrong) * strokes
    return mended.lerp(paint, visible)


def between(image: Tensor, ends: tuple[Key, Key], seen: tuple[View, View], share: float) -> Tensor:
    """A frame `share` of the way between two key frames. What one hides comes from the other."""
    (last, following), (behind, ahead) = ends, seen
    from_last = (1 - share) * confidence(behind)
    from_next = share * confidence(ahead)
    lateness = local_mean(from_next / (from_last + from_next), SEAM)
    lateness = resize(lateness, shape_of(image), "bilinear")
    recoloured = looked_up(last.colours.lerp(following.colours, share), image)
    earlier = moved_paint(last, behind, recoloured)
    later = moved_paint(following, ahead, recoloured)
    blend = earlier.lerp(later, lateness)
    return sharpened(blend, last.crispness.lerp(following.crispness, share))


def sharpened(image: Tensor, crispness: Tensor) -> Tensor:
    """Restore the detail that moving and blending lose, or the film would pulse at key frames."""
    detail = finest_detail(image)
    gain = crispness / (detail.abs().mean() + TINY)
    return (image + (gain.clamp(1, SHARPEST) - 1) * detail).clamp(0, 1)


def confidence(view: View) -> Tensor:
    return view.visible + OCCLUDED * (1 - view.wrong) + OCCLUDED**2


def in_betweens(span: Span, last: Key, following: Key) -> Iterator[Frame]:
    views = zip(span.of_last_key, span.of_next_key, strict=False)
    for count, (frame, seen) in enumerate(zip(span.frames, views, strict=False), 1):
        share = count / len(span.frames)
        yield replace(frame, image=between(frame.image, (last, following), seen, share))
