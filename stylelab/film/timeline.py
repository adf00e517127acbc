"""Where each frame stands among the styles. Position 1.25 is a quarter from style 1 to style 2."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from stylelab.options import option_name
from stylelab.runtime import digest

DIGITS = 9  # Rounding keeps a frame that should be pure from needing a second style.


def linear_positions(times: Sequence[float], styles: int, at: Sequence[float] | None) -> np.ndarray:
    if at is None:
        if len(times) == 1:
            return np.zeros(1)
        return np.interp(times, [times[0], times[-1]], [0, styles - 1])
    rising = np.isfinite(at).all() and (np.diff(at) > 0).all()
    if len(at) != styles or not rising or at[0] < 0:
        name = option_name("at")
        raise ValueError(f"{name} needs a time for each of the {styles} styles, rising from 0 on")
    return np.interp(times, at, range(styles))


@dataclass(frozen=True)
class Timeline:
    order: list[int]  # The style that stands at each whole position.
    linear: np.ndarray  # Each frame's position before pacing: how far on it should look.
    positions: np.ndarray  # And after pacing: what it takes to look so.

    def weights(self, positions: np.ndarray) -> Tensor:
        """(frames, styles), for any positions."""
        weights = np.zeros((len(positions), len(self.order)))
        for place, style in enumerate(self.order):
            weights[:, style] += (1 - abs(positions - place)).clip(0)
        return torch.from_numpy(weights).float()

    def transitions(self) -> list[int]:
        """The whole positions from which some frame is on its way to a different style."""
        between = self.linear[self.linear % 1 > 0]
        starts = np.unique(between.astype(int)).tolist()
        return [start for start in starts if self.order[start] != self.order[start + 1]]

    def bend(self, start: int, curve: np.ndarray) -> None:
        """Pace one transition by a curve: alpha at evenly spaced moments, from 0 to 1."""
        inside = self.during(start)
        alphas = np.interp(self.linear[inside] - start, np.linspace(0, 1, len(curve)), curve)
        self.positions[inside] = start + alphas.round(DIGITS)

    def during(self, start: int) -> np.ndarray:
        """Which frames belong to that transition, its ends included."""
        return (start <= self.linear) & (self.linear <= start + 1)


def unpaced(
    times: Sequence[float], paintings: Sequence[Tensor], at: Sequence[float] | None = None
) -> Timeline:
    linear = linear_positions(times, len(paintings), at)
    hashes = [digest(painting) for painting in paintings]  # One that is named twice is one style.
    return Timeline([hashes.index(own) for own in hashes], linear, linear.copy())
