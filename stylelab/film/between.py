"""Make the frames between two key frames, by moving their paint and reusing their colours."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.film.frames import Frame
from stylelab.film.keys import Span, View
from stylelab.ops.resize import local_mean, resize, shape_of
from stylelab.ops.statistics import subsample
from stylelab.ops.warp import resize_field, warp

OCCLUDED = 0.05  # The weight of a key frame where it is occluded; squared where it is wrong.
WIPED = 0.7  # How much of the strokes is wiped away where a key frame is wrong.
SHARPEST = 1.3  # The most by which a frame's finest detail is multiplied.
TINY = 1e-9  # A frame can have no detail at all.
SEAM = 3  # Pixels over which one key frame gives way to the other.
FINEST = 3  # Pixels a side within which lies the detail that moving paint softens.
LEVELS = 12  # Of each channel, in a table of what a painting did to each colour.
SAMPLE = 16_384  # Pixels from which the table is filled.
SPREAD = 0.7  # Levels. A pixel counts this far around its own colour.


def memberships(values: Tensor) -> Tensor:
    """Each pixel's weight at each level. With long tails, a new colour takes its nearest."""
    distances = values[:, None] * (LEVELS - 1) - torch.arange(LEVELS, device=values.device)
    return (1 + (distances / SPREAD).square()) ** -3


def colour_table(source: Tensor, painted: Tensor) -> Tensor:
    """(3, blue, green, red): the mean painted colour of the pixels near each source colour."""
    pixels = subsample(torch.cat([source, painted]).flatten(1).T, SAMPLE)
    red, green, blue = (memberships(values) for values in pixels[:, :3].T)
    paint = F.pad(pixels[:, 3:], (0, 1), value=1)  # A fourth channel sums the weights.
    by_blue = paint[:, :, None] * blue[:, None]
    by_green_and_red = green[:, :, None] * red[:, None]
    totals = torch.tensordot(by_blue, by_green_and_red, dims=([0], [0]))
    return totals[:3] / totals[3]


def looked_up(table: Tensor, image: Tensor) -> Tensor:
    places = (2 * image - 1).permute(1, 2, 0)[None, None]
    return F.grid_sample(table[None], places, padding_mode="border", align_corners=True)[0, :, 0]


@dataclass(frozen=True)
class Key:
    image: Tensor
    painted: Tensor
    grains: list[Tensor]  # One for each scale.
    as_painted: Tensor  # The image, as it was when each place was last painted.

    @cached_property
    def colours(self) -> Tensor:
        return colour_table(self.image, self.painted)

    @cached_property
    def strokes(self) -> Tensor:
        """All that the painting adds to a change of colours."""
        return self.painted - looked_up(self.colours, self.image)

    @cached_property
    def crispness(self) -> Tensor:
        return finest_detail(self.painted).abs().mean()


def finest_detail(image: Tensor) -> Tensor:
    return image - local_mean(image, FINEST)


def backward_warp(image: Tensor, view: View) -> Tensor:
    """An image of a key frame, moved to where the viewing frame has each thing."""
    return warp(image, resize_field(view.field, shape_of(image)), "bicubic")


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
