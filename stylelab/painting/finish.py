"""Last touches, for which the source is needed at its own size."""

from torch import Tensor

from stylelab.ops.resize import Shape, resize, shape_of
from stylelab.painting.palette import luma

GENTLEST = 0.25  # The least strength the model knows. Below it, the result fades to the source.
SOURCE_DETAIL = 0.5  # How much of what is too fine for any canvas comes back from the source.


def finer_than(images: Tensor, canvas: Shape) -> Tensor:
    """The detail that would be lost on that canvas."""
    return images - resize(resize(images, canvas), shape_of(images))


def enlarged(painted: Tensor, sources: Tensor) -> Tensor:
    """At the sources' size, with their finest light and dark."""
    if shape_of(painted) == shape_of(sources):
        return painted
    detail = finer_than(luma(sources), shape_of(painted))
    return resize(painted, shape_of(sources)).add(detail, alpha=SOURCE_DETAIL).clamp_(0, 1)


def at_strength(painted: Tensor, sources: Tensor, strength: float) -> Tensor:
    return painted if strength >= GENTLEST else sources.lerp(painted, strength / GENTLEST)
