"""Follow motion: paint the key frames, and make the frames between by moving their paint."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Generator, Tensor

from stylelab.film import keys
from stylelab.film.carry import Key, fetch, finest_detail, first_key, next_key
from stylelab.film.colour_table import looked_up
from stylelab.film.frames import Frame, Render
from stylelab.film.keys import Span, View
from stylelab.film.timeline import Timeline
from stylelab.ops.resize import Shape, local_mean, resize, shape_of

DOUBTED = 0.05  # The weight of a key frame where it is not trusted; squared where it is wrong.
WIPED = 0.7  # How much of the strokes is wiped away where a key frame is wrong.
SHARPEST = 1.3  # The most by which a frame's finest detail is multiplied.
TINY = 1e-9  # A frame can have no detail at all.
SEAM = 3  # Pixels over which one key frame gives way to the other.


def moved_paint(key: Key, view: View, recoloured: Tensor) -> Tensor:
    """A key frame's paint, moved onto a frame, and mended where the motion was not followed.

    There the paint's shapes are swapped for the frame's own, in the painting's colours. Its strokes
    stay, unless they are of another thing altogether and would be seen as its ghost.
    """
    paint, strokes = fetch(torch.cat([key.painted, key.strokes]), view).split(3)
    trust, wrong = resize(torch.cat([view.trust, view.wrong]), shape_of(paint), "bilinear")
    mended = recoloured + (1 - WIPED * wrong) * strokes
    return mended.lerp(paint, trust)


def between(image: Tensor, ends: tuple[Key, Key], seen: tuple[View, View], share: float) -> Tensor:
    """A frame `share` of the way between two key frames. What one hides comes from the other."""
    (last, following), (behind, ahead) = ends, seen
    from_last = (1 - share) * claim(behind)
    from_next = share * claim(ahead)
    lateness = local_mean(from_next / (from_last + from_next), SEAM)
    lateness = resize(lateness, shape_of(image), "bilinear")
    recoloured = looked_up(last.colours.lerp(following.colours, share), image)
    earlier = moved_paint(last, behind, recoloured)
    later = moved_paint(following, ahead, recoloured)
    blend = earlier.lerp(later, lateness)
    return sharpened(blend, last.crispness.lerp(following.crispness, share))


def sharpened(image: Tensor, crispness: Tensor) -> Tensor:
    """Moving and blending paint softens it, and the film would pulse at every key frame."""
    detail = finest_detail(image)
    gain = crispness / (detail.abs().mean() + TINY)
    return (image + (gain.clamp(1, SHARPEST) - 1) * detail).clamp(0, 1)


def claim(view: View) -> Tensor:
    return view.trust + DOUBTED * (1 - view.wrong) + DOUBTED**2


def in_betweens(span: Span, last: Key, following: Key) -> Iterator[Frame]:
    views = zip(span.of_last_key, span.of_next_key, strict=False)
    for count, (frame, seen) in enumerate(zip(span.frames, views, strict=False), 1):
        share = count / len(span.frames)
        yield replace(frame, image=between(frame.image, (last, following), seen, share))


def following_motion(
    frames: Iterable[Frame],
    render: Render,
    timeline: Timeline,
    canvases: Callable[[Shape], list[Shape]],
    seed: int,
    still: bool,
) -> Iterator[Frame]:
    """Each frame, painted. The key frames of a still need nothing from each other."""

    def paint(number: int, image: Tensor, grains: Sequence[Tensor]) -> Tensor:
        weights = timeline.weights(timeline.positions[number : number + 1])
        return render(image[None], weights, *grains)[0]

    last, rng = None, Generator()
    for span in keys.spans(frames, timeline.linear, keys.STILL_ADVANCE if still else keys.ADVANCE):
        frame = span.frames[-1]
        paint_it = partial(paint, frame.number)
        if last is None or frame.motion is None or still:
            key = first_key(frame.image, canvases(shape_of(frame.image)), seed, paint_it)
            rng.manual_seed(seed + 1)
        else:
            advance = np.ptp(timeline.linear[frame.number - len(span.frames) : frame.number + 1])
            key = next_key(frame.image, last, span.of_last_key[-1], advance, rng, paint_it)
        if last is not None:
            yield from in_betweens(span, last, key)
        yield replace(frame, image=key.painted)
        last = key
