"""Paint each key frame with what the last one left, so that strokes stay on what they paint."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Generator, Tensor

from stylelab.film.colour_table import colour_table, looked_up
from stylelab.film.flow import below, mismatch
from stylelab.film.keys import View
from stylelab.ops.resize import Shape, blur, local_mean, resize, shape_of
from stylelab.ops.statistics import channel_statistics
from stylelab.ops.warp import resize_field, warp
from stylelab.painting.grain import grain
from stylelab.soyo.adain import adain

Paint = Callable[[Tensor, Sequence[Tensor]], Tensor]  # From an image and its grains to a painting.

GRAIN_KEPT = 0.95  # The rest is drawn anew, or a long shot would stretch the grain out of shape.
GRAIN_UNDER_STROKES = 0.5  # The share of the grain that is used where strokes are carried.
STROKES = 3.5  # The weight of carried strokes among the grain. The default grain makes it 0.2.
STROKE_WIDTH = 16  # Pixels of a canvas. Anything broader is colour, and is not carried into it.
KEPT = 0.5  # How much of the last key frame is blended into the next.
BRISK = 0.3  # Of a transition. The nearer the style's advance comes to this, the less is carried.
NOISE = 4 / 255  # A smaller change in the source is taken for the sensor's.
STILL = 0.25  # Pixels. A place that has moved less has stood still.
NEIGHBOURHOOD = 9  # Pixels a side over which stillness is judged.
FINEST = 3  # Pixels a side within which lies the detail that moving paint softens.
LAG = 0.02  # Of a transition: how far behind the style a place that stands still may fall.


@dataclass(frozen=True)
class Key:
    image: Tensor
    painted: Tensor
    grains: list[Tensor]  # One for each canvas.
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


def fetch(image: Tensor, view: View) -> Tensor:
    """An image of a key frame, moved to where the viewing frame has each thing."""
    return warp(image, resize_field(view.field, shape_of(image)), "bicubic")


def trust_in(view: View, shape: Shape) -> Tensor:
    return resize(view.trust, shape, "bilinear")


def first_key(image: Tensor, canvases: Sequence[Shape], seed: int, paint: Paint) -> Key:
    grains = [grain(canvas, Generator().manual_seed(seed)) for canvas in canvases]
    return Key(image, paint(image, grains), grains, image)


def carried_grain(last: Tensor, view: View, rng: Generator) -> Tensor:
    """Moved with the scene, and topped up with new grain to its old variance."""
    canvas = shape_of(last)
    kept = GRAIN_KEPT * trust_in(view, canvas)
    return kept * fetch(last, view) + (1 - kept**2).sqrt() * grain(canvas, rng)


def with_strokes(noise: Tensor, change: Tensor, trust: Tensor) -> Tensor:
    """Grain for strokes to grow from, with the old strokes in it for them to grow along."""
    canvas = shape_of(noise)
    change, trust = resize(change, canvas), resize(trust, canvas, "bilinear")
    strokes = change - blur(change, STROKE_WIDTH)
    return noise.lerp(GRAIN_UNDER_STROKES * noise + STROKES * strokes, trust)


def stillness(image: Tensor, before: Tensor, view: View) -> Tensor:
    """1 wherever nothing has moved, or changed by more than noise."""
    unchanged = below(mismatch(image, before, NEIGHBOURHOOD), NOISE)
    unmoved = below(torch.hypot(*view.field), STILL)
    return unchanged * resize(unmoved, shape_of(image), "bilinear")


def next_key(
    image: Tensor, last: Key, view: View, advance: float, rng: Generator, paint: Paint
) -> Key:
    """`advance` is how much of a transition has passed since the last key frame."""
    trust = trust_in(view, shape_of(image)) * max(0, 1 - advance / BRISK)
    carried = fetch(last.painted, view)
    change = carried - fetch(last.image, view)
    grains = [carried_grain(noise, view, rng) for noise in last.grains]
    fresh = paint(image, [with_strokes(noise, change, trust) for noise in grains])
    # Blending loses contrast, and would make the colours lag.
    blended = adain(fresh.lerp(carried, KEPT * trust), *channel_statistics(fresh))
    # A painting depends on its whole frame, so a passer-by would make the background tremble.
    held = stillness(image, last.as_painted, view) * max(0, 1 - advance / LAG)
    painted = blended.lerp(last.painted, held).clamp(0, 1)
    return Key(image, painted, grains, image.lerp(last.as_painted, held))
