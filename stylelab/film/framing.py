"""From a clip's own frames to the pictures that are painted, and back."""

from collections.abc import Callable, Iterator

from torch import Tensor

from stylelab.film.frames import Frame
from stylelab.media.clips import Clip
from stylelab.media.pixels import composite, from_levels, on_white, to_levels
from stylelab.ops.resize import Shape, resize
from stylelab.painting.bars import picture_in, whole
from stylelab.painting.finish import at_strength, enlarged


def pictures_of(clip: Clip, working: Callable[[Shape], Shape], bars: bool) -> Iterator[Frame]:
    """Each frame's picture at its working size; with `bars`, without any black bars."""
    box = whole(clip.shape)
    for number, source in enumerate(clip.frames()):
        image = on_white(source)
        if bars:
            box = picture_in(image, box)
        image = resize(box.crop(image), working(box.shape)).clamp(0, 1)
        yield Frame(number, to_levels(source), box, image)


def finished(frame: Frame, mask: Tensor | None, strength: float) -> Tensor:
    """A painted frame at the source's size, faded, barred and masked as that was, in bytes."""
    source = from_levels(frame.source)
    picture = frame.box.crop(source)
    exposure, veil, blankness = frame.fade
    painted = enlarged(veil + exposure * (frame.image - veil), on_white(picture))
    painted = painted.lerp(picture[:3], blankness)
    painted = at_strength(painted, picture[:3], strength)
    return to_levels(composite(frame.box.paste(painted, source[:3]), source, mask))
