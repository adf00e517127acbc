"""Section 3.2: the network's output becomes a displacement field, which moves the painting."""

from torch import Tensor

from stylelab.ops.warp import compose, interpolated

SQUARINGS = 7  # The motion is followed in 2^7 small moves, as in the authors' code.


def integrate(velocity: Tensor, squarings: int = SQUARINGS) -> Tensor:
    """Follow a velocity field for unit time, by scaling and squaring."""
    field = velocity / 2**squarings
    for _ in range(squarings):
        field = compose(field, field)
    return field


def displace(style: Tensor, velocity: Tensor) -> tuple[Tensor, Tensor]:
    """The moved painting, and the field D that moved it."""
    field = integrate(velocity)
    return interpolated(style, field), field  # S(x + D_x, y + D_y)
