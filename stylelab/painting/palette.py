"""Whose colours a painted picture has."""

from torch import Tensor

from stylelab.ops.resize import blur, shape_of, side_of

LUMA = (0.299, 0.587, 0.114)  # How bright red, green and blue look.
BROAD = 1 / 20  # Of the picture's side: broader changes of light belong to the scene.
STROKE_COLOUR = 0.3  # How much of a stroke's own hue shows through.


def luma(images: Tensor) -> Tensor:
    red, green, blue = images.split(1, dim=-3)
    return LUMA[0] * red + LUMA[1] * green + LUMA[2] * blue


def with_colours_of(sources: Tensor, painted: Tensor) -> Tensor:
    """The sources' colours and broad light, under the painted pictures' strokes."""
    change = painted - sources
    strokes = change - blur(change, BROAD * side_of(shape_of(sources)))
    return (sources + luma(strokes).lerp(strokes, STROKE_COLOUR)).clamp(0, 1)
