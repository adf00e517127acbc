"""What passes from each stage of a film to the next."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, Protocol, TypeVar

from torch import Tensor

from stylelab.film.flow import Motion
from stylelab.painting.bars import Box

T = TypeVar("T")


class Fade(NamedTuple):
    exposure: float = 1  # How much of the picture is left.
    veil: float = 0  # What it fades to: 0 is black and 1 is white.
    blankness: float = 0  # 1 for a frame of one colour, and 0 for any that shows something.


@dataclass(frozen=True)
class Frame:
    number: int
    source: Tensor  # As it was read, in bytes, with a fourth channel if it is partly transparent.
    box: Box  # The part of it that is picture, and not black bars.
    image: Tensor  # What the stages so far have made of that part, at the working size.
    motion: Motion | None = None  # Since the last frame. There is none at the start of a shot.
    fade: Fade = Fade()


def looking_ahead(items: Iterable[T], count: int) -> Iterator[deque[T]]:
    """For each item, a queue that starts with it and holds up to `count` more."""
    items = iter(items)
    queue = deque(islice(items, count))
    while True:
        queue.extend(islice(items, 1))
        if not queue:
            return
        yield queue
        queue.popleft()


def peek(items: Iterable[T], index: int) -> tuple[T, Iterator[T]]:
    """An item from further on, and then all the items, each still read only once."""
    queues = looking_ahead(items, index)
    first = next(queues)

    def every_item() -> Iterator[T]:
        yield first[0]
        for queue in queues:
            yield queue[0]

    return first[-1], every_item()


class Render(Protocol):
    def __call__(self, frames: Tensor, weights: Tensor, /, *grains: Tensor) -> Tensor:
        """N results for (N, 3, H, W) frames and (N, styles) weights. A lone frame is given every
        row. `grains` take the place of the seed's, on the canvases of their shapes."""
