"""Hold still what only seems to change, since stylising turns sensor noise into flicker."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from stylelab.media.pixels import on_white
from stylelab.ops.resize import local_mean

NOISE = 4 / 255
BLANK = 0.025  # A frame with less contrast than this shows next to nothing.
MEMORY = 0.75
BRISK = 0.01  # Of a transition, in one frame. Memory would make a faster change of style lag.


def stillness(frame: Tensor, last: Tensor, side: int) -> Tensor:
    """1 wherever two frames differ by less than noise, falling to 0 wherever they differ more."""
    change = local_mean((frame - last).square().mean(0, keepdim=True), side) / NOISE**2
    return (-change.square()).exp()


def steadied(frame: Tensor, last: Tensor) -> Tensor:
    """The frame, but with the last one kept wherever it is still."""
    return torch.lerp(frame, last, stillness(frame, last, 5))


def blankness(frame: Tensor) -> Tensor:
    """1 for a frame of one colour, and 0 for any that shows something."""
    return (-((frame.std((1, 2), correction=0).mean() / BLANK) ** 2)).exp()


def calmed(
    pairs: Iterable[tuple[Tensor, Tensor]], positions: Iterable[float], mask: Tensor | None
) -> Iterator[Tensor]:
    """Results, from (result, source) pairs, averaged over time wherever the source is still.

    A result depends on its whole frame, so one passer-by would make all the background tremble.
    """
    last = None
    for (result, source), position in zip(pairs, positions, strict=True):
        colours, seen = result[:3], on_white(source)
        if last:
            last_colours, last_seen, last_position = last
            memory = MEMORY * max(0, 1 - (position - last_position) / BRISK)
            kept = memory * stillness(seen, last_seen, 9) * (1 if mask is None else mask)
            colours = colours.lerp(last_colours, kept)
        last = colours, seen, position
        # A fade to black stays one; AdaIN has given its noise the painting's full contrast.
        yield torch.cat([colours.lerp(source[:3], blankness(seen)), result[3:]])
