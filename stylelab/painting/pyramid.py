"""Painting coarse to fine: the resolution of each scale, and the picture that it starts from.

The model's strokes are a fixed number of pixels wide. So the coarsest scale decides how large they
are in the picture, and the finer ones give them edges and texture. A side here is that of a square
of the same area.
"""

from torch import Tensor

from stylelab.ops.resize import Shape, finer_than, resize, shape_of, side_of, with_area
from stylelab.ops.statistics import channel_statistics
from stylelab.options import BRUSHES, Brush, Recipe
from stylelab.soyo.adain import adain

FULL = 512  # The side of every brush's finest scale.
SMALL = 256  # A frame below this side has all its scales shrunk with it.
CLOSE = 1.3  # Two sides within this ratio are not worth a scale each.
DETAIL = 1536  # The largest side at which fine texture is added.


def resolutions(recipe: Recipe, shape: Shape) -> list[Shape]:
    """The shapes at which a picture is painted, from coarse to fine."""
    if recipe.brush is None:
        return [shape]
    own = max(side_of(shape), FULL) if recipe.every_scale else side_of(shape)
    sides = [side * min(1, own / SMALL) for side in BRUSHES[recipe.brush].sides]
    last = max(own, sides[0]) if own <= CLOSE * FULL else FULL
    earlier = [side for side in sides if CLOSE * side < last]
    return [with_area(shape, side**2) for side in [*earlier, last]]


def next_level(coarser: Tensor, source: Tensor, brush: Brush, opacity: Tensor | float) -> Tensor:
    """A step up a Laplacian pyramid: the coarser result enlarged, plus the source's finer band.
    The source shows through where `opacity` is under 1."""
    shape = shape_of(source)
    enlarged = resize(coarser, shape) + brush.detail * finer_than(source, shape_of(coarser))
    recoloured = adain(source, *channel_statistics(coarser))
    return recoloured.lerp(enlarged, opacity)
