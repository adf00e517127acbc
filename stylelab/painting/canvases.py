"""The sizes at which a picture is painted. A side here is that of a square of the same area."""

from stylelab.ops.resize import Shape, side_of, with_area, within
from stylelab.options import BRUSHES

FULL = 512  # The side of every brush's last canvas.
SMALL = 256  # A frame below this side has all its canvases shrunk with it.
CLOSE = 1.3  # Two sides within this ratio are not worth a coat each.
DETAIL = 1536  # The largest side at which fine texture is added.


def canvases(brush: str | None, shape: Shape, in_full: bool = False) -> list[Shape]:
    """Coarse to fine. Unless `in_full`, a coat finer than the picture can show is left out."""
    if brush is None:
        return [shape]
    own = max(side_of(shape), FULL) if in_full else side_of(shape)
    sides = [side * min(1, own / SMALL) for side in BRUSHES[brush].sides]
    last = max(own, sides[0]) if own <= CLOSE * FULL else FULL
    earlier = [side for side in sides if CLOSE * side < last]
    return [with_area(shape, side**2) for side in [*earlier, last]]


def detail_canvas(shape: Shape) -> Shape:
    return within(shape, DETAIL)
