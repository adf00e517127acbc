"""How a decoded frame is meant to be shown: turned, mirrored, and with pixels of what width."""

from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np

from stylelab.ops.resize import Shape

NEARLY_SQUARE = 0.08  # Resampling by less only blurs, so such pixels stay, and keep their tag.


@dataclass(frozen=True)
class Orientation:
    """What turns a decoded frame upright: swapping its axes, and then flipping these."""

    swapped: bool = False
    flips: tuple[int, ...] = ()


def orientation_of(frame: av.VideoFrame, otherwise: Orientation) -> Orientation:
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if not matrix:
        return otherwise
    (a, b), (c, d) = np.frombuffer(matrix, np.int32).reshape(3, 3)[:2, :2].tolist()
    swapped = abs(b) > abs(a)
    signs = (b, c) if swapped else (d, a)
    flips = tuple(axis for axis, sign in zip((-2, -1), signs, strict=True) if sign < 0)
    return Orientation(swapped, flips)


def geometry(frame: av.VideoFrame, pixel: Fraction, swapped: bool) -> tuple[Shape, Fraction]:
    """The upright shape, and the width of a pixel in it."""
    height, width = frame.height, frame.width
    if abs(pixel - 1) > NEARLY_SQUARE:
        width, pixel = round(width * pixel), Fraction(1)
    if swapped:
        return (width, height), 1 / pixel
    return (height, width), pixel
