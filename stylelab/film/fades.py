"""Measure a fade and undo it before the painting, so that it can be done again to the result.

AdaIN gives every frame the painting's brightness and contrast, however dim it was.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise, takewhile
from statistics import median

from stylelab.film.frames import Fade, Frame

AHEAD = 48  # Frames that are read early, to see how bright a fade-in will get.
BEHIND = 600  # Frames whose light is remembered, to know how bright a fade-out was.
BLACK, WHITE = 0.0, 1.0
FLOOR = 0.002  # Added to each measure of light, so that black can be divided by.
EMPTY = 0.01  # A frame with less contrast than this is where a fade ends.
NEAR_WHITE = 0.95  # An empty frame brighter than this is white.
RECOVERY = 1.01  # A picture that has stopped fading regains this factor with each frame.
STOPPED = 0.999  # It has stopped if a frame keeps this much of the last one's light.
UNNOTICED = 0.95  # A picture with this much of its light is not fading, but only changing.
DIMMEST = 0.05  # Undoing more of a fade than this would only enlarge its noise.
BLANK = 0.025  # A frame with less contrast than this shows next to nothing, and is left alone.


@dataclass(frozen=True)
class Light:
    mean: float
    contrast: float
    starts_shot: bool = False

    @property
    def is_white(self) -> bool:
        return self.contrast < EMPTY and self.mean > NEAR_WHITE


def light_of(frame: Frame) -> Light:
    contrast = frame.image.flatten(1).std(1, correction=0).mean()
    return Light(float(frame.image.mean()), float(contrast), frame.motion is None)


def share_kept(before: Light, after: Light, veil: float) -> float:
    """The smaller change, of the contrast and of the distance to the veil; 1 if they disagree.
    A fade scales the two alike, and other changes seldom do."""
    distance = (abs(after.mean - veil) + FLOOR) / (abs(before.mean - veil) + FLOOR)
    contrast = (after.contrast + FLOOR) / (before.contrast + FLOOR)
    return median([distance, contrast, 1])


def exposure_after(lights: Sequence[Light], veil: float) -> float:
    """How much of the picture is left in the last of these frames."""
    shares = [share_kept(before, after, veil) for before, after in pairwise(lights)]
    around = [1, *shares, *shares[-1:]]
    exposure = 1.0
    for index, light in enumerate(lights[:-1]):
        share = median(around[index : index + 3])  # One step alone is a flash, and not a fade.
        if share > STOPPED:
            share *= RECOVERY
        exposure = 1 if light.contrast < EMPTY else min(1, exposure * share)
    return exposure


def exposure_now(past: Sequence[Light], future: Sequence[Light]) -> tuple[float, float]:
    """The exposure and the veil of the frame that `past` ends and `future` starts with."""
    shot_so_far = [*takewhile(lambda light: not light.starts_shot, reversed(past))]
    before = list(past)[-len(shot_so_far) - 1 :]
    after = [future[0], *takewhile(lambda light: not light.starts_shot, future[1:])]
    # Played backwards, a fade-in is a fade-out.
    fades = [(exposure_after(before, BLACK), BLACK), (exposure_after(after[::-1], BLACK), BLACK)]
    # A tilt up to a pale sky is like a fade to white, so that must be seen to reach white.
    for towards, away in ((future, before[::-1]), (list(past)[::-1], after)):
        whites = [light.is_white for light in towards[:AHEAD]]
        if any(whites):
            reach = AHEAD - whites.index(True)
            fades.append((exposure_after(away[:reach][::-1], WHITE), WHITE))
    exposure, veil = min(fades)
    return min(1, exposure / UNNOTICED), veil


def unfaded(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Each frame as it would be without its fade, which it takes note of."""
    past: deque[Light] = deque(maxlen=BEHIND)
    lit = ((frame, light_of(frame)) for frame in frames)
    queue = deque(islice(lit, AHEAD + 1))
    while queue:
        frame, light = queue[0]
        past.append(light)
        exposure, veil = exposure_now(past, [light for _, light in queue])
        image = veil + (frame.image - veil) / max(exposure, DIMMEST)
        blankness = math.exp(-((light.contrast / BLANK) ** 2))
        fade = Fade(exposure, veil, blankness)
        yield replace(frame, image=image.clamp(0, 1), fade=fade)
        queue.popleft()
        queue.extend(islice(lit, 1))
