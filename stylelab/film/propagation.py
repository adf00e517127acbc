"""Propagate each key frame's paint and grain to the next, so strokes stay on what they paint."""

import torch
from torch import Generator, Tensor

from stylelab.film.between import Key, backward_warp
from stylelab.film.flow import below, mismatch
from stylelab.film.keys import View
from stylelab.ops.resize import blur, resize, shape_of
from stylelab.ops.statistics import channel_statistics
from stylelab.painting.grain import grain
from stylelab.soyo.adain import adain

GRAIN_KEPT = 0.95  # The rest is drawn anew, or a long shot would stretch the grain out of shape.
GRAIN_UNDER_STROKES = 0.5  # The share of the grain that is used under propagated strokes.
STROKES = 3.5  # The weight of those strokes among the grain. The default grain makes it 0.2.
STROKE_WIDTH = 16  # Pixels. Anything broader is colour, and is not put into the grain.
KEPT = 0.5  # How much of the last key frame is blended into the next.
BRISK = 0.3  # Of a transition. The nearer the style's advance comes to this, the less is kept.
NOISE = 4 / 255  # A smaller change in the source is taken for the sensor's.
STILL = 0.25  # Pixels. A place that has moved less has stood still.
NEIGHBOURHOOD = 9  # Pixels a side over which stillness is measured.
LAG = 0.02  # Of a transition: how far behind the style a place that stands still may fall.


def propagated_grain(last: Tensor, view: View, rng: Generator) -> Tensor:
    """The last grain, moved with the scene and topped up with new grain to its old variance."""
    kept = GRAIN_KEPT * resize(view.visible, shape_of(last), "bilinear")
    return kept * backward_warp(last, view) + (1 - kept**2).sqrt() * grain(shape_of(last), rng)


class Propagation:
    """The last key frame, moved onto the next, which is `advance` of a transition later."""

    def __init__(self, last: Key, view: View, advance: float, rng: Generator) -> None:
        self.last, self.view, self.advance = last, view, advance
        visible = resize(view.visible, shape_of(last.image), "bilinear")
        self.mask = visible * max(0, 1 - advance / BRISK)
        self.painted = backward_warp(last.painted, view)
        self.grains = [propagated_grain(noise, view, rng) for noise in last.grains]

    def with_strokes(self) -> list[Tensor]:
        """Each scale's grain, with the old strokes in it for the new ones to grow along."""
        change = self.painted - backward_warp(self.last.image, self.view)
        grains = []
        for noise in self.grains:
            resized = resize(change, shape_of(noise))
            strokes = resized - blur(resized, STROKE_WIDTH)
            mask = resize(self.mask, shape_of(noise), "bilinear")
            grains.append(noise.lerp(GRAIN_UNDER_STROKES * noise + STROKES * strokes, mask))
        return grains

    def key(self, image: Tensor, fresh: Tensor) -> Key:
        """The next key frame: fresh paint blended with the old, which stays where nothing moved."""
        # Blending loses contrast, and would make the colours lag.
        blended = adain(fresh.lerp(self.painted, KEPT * self.mask), *channel_statistics(fresh))
        # A painting depends on its whole frame, so a passer-by would make the background tremble.
        unchanged = below(mismatch(image, self.last.as_painted, NEIGHBOURHOOD), NOISE)
        unmoved = resize(below(torch.hypot(*self.view.field), STILL), shape_of(image), "bilinear")
        held = unchanged * unmoved * max(0, 1 - self.advance / LAG)
        painted = blended.lerp(self.last.painted, held).clamp(0, 1)
        return Key(image, painted, self.grains, image.lerp(self.last.as_painted, held))
