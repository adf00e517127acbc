"""Where each frame stands among the styles. Position 1.25 is a quarter from style 1 to style 2."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from stylelab.options import spelt

T = TypeVar("T")


def linear_positions(times: Sequence[float], styles: int, at: Sequence[float] | None) -> np.ndarray:
    if at is None:
        return np.interp(times, [times[0], max(times[-1], 1e-9)], [0, styles - 1])
    if len(at) != styles or not (np.isfinite(at).all() and at[0] >= 0 and (np.diff(at) > 0).all()):
        raise ValueError(
            f"{spelt('at')} needs one time for each of the {styles} styles, rising from 0 or on"
        )
    return np.interp(times, at, range(styles))


def style_weights(positions: np.ndarray, order: Sequence[int]) -> tuple[list[int], Tensor]:
    """The styles that these frames use, and each frame's weights on them. `order` says which
    style stands at each whole position."""
    nearness = (1 - abs(positions[:, None] - np.arange(len(order)))).clip(0)
    weights = nearness @ np.eye(len(order))[[*order]]
    used = np.flatnonzero(weights.any(0))
    return used.tolist(), torch.from_numpy(weights[:, used]).float()


@dataclass(frozen=True)
class Window:
    """A run of frames computed together. Those at its edges are only there as neighbours."""

    span: range
    kept: slice


def windows(count: int, size: int, overlap: int) -> list[Window]:
    found = []
    for start in range(0, count, size):
        span = range(max(0, start - overlap), min(count, start + size + overlap))
        found.append(Window(span, slice(start - span.start, start - span.start + size)))
    return found


def in_windows(frames: Iterable[T], plan: list[Window]) -> Iterator[list[T]]:
    """Each window's frames, reading every frame once and holding one window at a time."""
    frames, held, read = iter(frames), list[T](), 0
    for window in plan:
        held = [*held, *islice(frames, window.span.stop - read)][-len(window.span) :]
        read = window.span.stop
        yield held
