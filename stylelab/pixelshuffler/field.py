"""From the network's output to a displacement field (the paper's section 3.2)."""

from torch import Tensor

from stylelab.ops.warp import compose


def integrate(velocity: Tensor, squarings: int = 7) -> Tensor:
    """Follow a velocity field for unit time, by scaling and squaring."""
    field = velocity / 2**squarings
    for _ in range(squarings):
        field = compose(field, field)
    return field
