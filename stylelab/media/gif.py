"""Write frames as an animated GIF."""

from collections.abc import Iterator
from pathlib import Path

from PIL import GifImagePlugin, Image
from torch import Tensor

from stylelab.media.clips import Clip
from stylelab.media.pixels import to_pil

GIF_CLEAR = 255  # The last entry of a GIF's palette is kept for transparency.
GIF_SHORTEST = 2  # Hundredths of a second. Browsers slow shorter delays to a tenth.


def gif_picture(image: Tensor) -> Image.Image:
    picture = to_pil(image[:3]).quantize(GIF_CLEAR)
    palette = bytes(picture.getpalette() or [])
    picture.putpalette(palette.ljust(3 * 256, b"\0"))
    if len(image) == 4:
        hidden = Image.fromarray((image[3] < 0.5).cpu().numpy())
        picture.paste(GIF_CLEAR, hidden)
    return picture


def write_gif(path: Path, frames: Iterator[Tensor], clip: Clip) -> None:
    """One palette a frame, written as it comes: Pillow's own `save` would hold every frame."""
    ticks = [round(time * 100) for time in clip.times]
    shown = 0
    with path.open("wb") as file:
        for count, image in enumerate(frames, 1):
            delay = ticks[count] - shown
            if delay < GIF_SHORTEST and count < len(clip):
                continue
            picture = gif_picture(image)
            if not file.tell():
                header, _ = GifImagePlugin.getheader(picture.copy(), info={"loop": 0})
                file.writelines(header)
            how = {"duration": 10 * max(delay, GIF_SHORTEST), "include_color_table": True}
            if len(image) == 4:
                how |= {"transparency": GIF_CLEAR, "disposal": 2}
            file.writelines(GifImagePlugin.getdata(picture, (0, 0), **how))
            shown += delay
        file.write(b";")
