"""What passes from each stage of a film to the next."""

from collections.abc import Iterator
from dataclasses import dataclass

from torch import Tensor

from stylelab.media.clips import Clip
from stylelab.media.pixels import on_white


@dataclass(frozen=True)
class Frame:
    number: int
    source: Tensor  # As it was read, with a fourth channel if it is partly transparent.
    image: Tensor  # What the stages so far have made of it.


def frames_of(clip: Clip) -> Iterator[Frame]:
    for number, source in enumerate(clip.frames()):
        yield Frame(number, source, on_white(source))
