"""Hold still what only seems to change, since stylising turns sensor noise into flicker."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import torch
from torch import Tensor

from stylelab.film.frames import Frame
from stylelab.film.timeline import Timeline
from stylelab.media.pixels import on_white
from stylelab.ops.resize import local_mean

NOISE = 4 / 255  # A smaller change between two frames is taken for the sensor's.
SOURCE_SIDE, RESULT_SIDE = 5, 9  # Pixels over which the change is judged, before and after.
BLANK = 0.025  # A frame with less contrast than this shows next to nothing.
MEMORY = 0.75  # How much of the last result is kept where the source is still.
BRISK = 0.01  # Of a transition, in one frame. Memory would make a faster change of style lag.


def stillness(frame: Tensor, last: Tensor, side: int) -> Tensor:
    """1 wherever two frames differ by less than noise, falling to 0 wherever they differ more."""
    change = local_mean((frame - last).square().mean(0, keepdim=True), side) / NOISE**2
    return (-change.square()).exp()


def without_sensor_noise(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Each frame, but with the last one kept wherever it is still."""
    last = None
    for frame in frames:
        image = frame.image
        if last is not None:
            image = torch.lerp(image, last, stillness(image, last, SOURCE_SIDE))
        last = image
        yield replace(frame, image=image)


def averaged_where_still(frames: Iterable[Frame], timeline: Timeline) -> Iterator[Frame]:
    """A result depends on its whole frame, so a passer-by would make the background tremble."""
    last = None
    for frame in frames:
        if last is not None:
            advance = timeline.linear[frame.number] - timeline.linear[last.number]
            memory = MEMORY * max(0, 1 - advance / BRISK)
            still = stillness(on_white(frame.source), on_white(last.source), RESULT_SIDE)
            frame = replace(frame, image=frame.image.lerp(last.image, memory * still))
        last = frame
        yield frame


def blank_where_blank(frames: Iterable[Frame]) -> Iterator[Frame]:
    """A fade to black stays one; AdaIN has given its noise the painting's full contrast."""
    for frame in frames:
        contrast = on_white(frame.source).std((1, 2), correction=0).mean()
        blankness = (-((contrast / BLANK) ** 2)).exp()
        yield replace(frame, image=frame.image.lerp(frame.source[:3], blankness))
