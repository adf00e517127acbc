"""Finish a picture: give it its source's size, bars, mask and transparency."""

import torch
from torch import Tensor

from stylelab.media.pixels import on_white
from stylelab.ops.resize import Crop, area_of, blur, finer_than, resize, shape_of, side_of
from stylelab.ops.statistics import luma

SOURCE_DETAIL = 0.5  # How much of what is too fine for any scale comes back from the source.
BROAD = 1 / 20  # Of the picture's side: broader changes of light belong to the scene.
STROKE_COLOUR = 0.3  # How much of a stroke's own hue shows through.


def resized_to(painted: Tensor, sources: Tensor) -> Tensor:
    """The paint at the sources' size. If that is larger, it gets their finest light and dark."""
    if area_of(shape_of(painted)) >= area_of(shape_of(sources)):
        return resize(painted, shape_of(sources))
    detail = finer_than(luma(sources), shape_of(painted))
    return resize(painted, shape_of(sources)).add(detail, alpha=SOURCE_DETAIL).clamp_(0, 1)


def with_colours_of(sources: Tensor, painted: Tensor) -> Tensor:
    """The sources' colours and broad light, under the painted pictures' strokes."""
    change = painted - sources
    strokes = change - blur(change, BROAD * side_of(shape_of(sources)))
    return (sources + luma(strokes).lerp(strokes, STROKE_COLOUR)).clamp(0, 1)


def finish(paint: Tensor, source: Tensor, crop: Crop, mask: Tensor | None, share: float) -> Tensor:
    """The source, with `share` of the paint laid over its `crop`, wherever the mask allows."""
    picture = crop.of(source)
    painted = resized_to(paint, on_white(picture))
    if share < 1:
        painted = picture[:3].lerp(painted, share)
    painted = crop.paste(painted, source[:3])
    if mask is not None:
        painted = source[:3].lerp(painted, mask)
    return torch.cat([painted, source[3:]]) if len(source) == 4 else painted
