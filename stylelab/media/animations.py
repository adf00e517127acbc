"""An animated picture's frames, as a browser plays them."""

from collections.abc import Iterator
from typing import Any

from PIL import Image, ImageSequence

CLEARED = 2  # The GIF disposal that wipes a frame's area before the next is drawn.


def wipe_poster(image: Image.Image) -> None:
    """Or Pillow would draw the first frame over it."""
    clear = image.info.get("transparency")
    image.paste(clear if isinstance(clear, int) else 0, (0, 0, *image.size))


def wipe_canvas(gif: Any) -> None:
    """If a GIF's first frame is opaque, Pillow draws the rest on a canvas that can have no holes,
    and it has no setting for that."""
    canvas = gif.convert("RGBA")
    canvas.paste(0, gif.dispose_extent)
    gif.im = canvas.im
    gif._mode = canvas.mode
    gif.dispose = None


def played_frames(image: Image.Image) -> Iterator[Image.Image]:
    """The same image each time, moved on by a frame."""
    frames = ImageSequence.Iterator(image)
    if image.info.get("default_image"):  # An APNG's poster, for viewers that cannot animate.
        wipe_poster(next(frames))
    for frame in frames:
        yield frame
        cleared = getattr(frame, "disposal_method", None) == CLEARED
        if cleared and not frame.has_transparency_data:
            wipe_canvas(frame)
