"""Contact sheets: small pictures in a grid, each with a caption."""

import math
from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution

from PIL import Image, ImageDraw, ImageFont

from stylelab.media.images import ImageSource, image_shape, read_image
from stylelab.media.pixels import on_white, to_pil

LARGEST_CELL, SMALLEST_CELL = 480, 96  # Pixels a side.
SHEET = 6000  # About the longest side of a sheet, until its cells are as small as they get.
GAP, CAPTION = 6, 20  # Pixels.


def cell_side(count: int) -> int:
    return max(SMALLEST_CELL, min(LARGEST_CELL, round(SHEET / count**0.5)))


def thumbnail(source: ImageSource, side: float) -> Image.Image:
    """The image with `side` as its longer side."""
    shape = image_shape(source)
    return to_pil(on_white(read_image(source, side * min(shape) / max(shape))))


@cache
def caption_font() -> ImageFont.FreeTypeFont:
    """Pillow's own font has no accents, Greek or Cyrillic. This one comes with matplotlib."""
    path = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(path), 13)


def captioned(picture: Image.Image, caption: str, width: int) -> Image.Image:
    cell = Image.new("RGB", (width, picture.height + CAPTION), "white")
    cell.paste(picture)
    ImageDraw.Draw(cell).text((0, picture.height + 2), caption, "black", caption_font())
    return cell


def contact_sheet(cells: Sequence[tuple[str, Image.Image]], group: int = 1) -> Image.Image:
    """Captioned pictures in a roughly square grid, whose rows hold whole groups where they can."""
    columns = math.ceil(len(cells) ** 0.5)
    if group < len(cells):
        columns = group * max(1, round(columns / group))
    width = max(picture.width for _, picture in cells) + GAP
    rows = [cells[start : start + columns] for start in range(0, len(cells), columns)]
    heights = [max(picture.height for _, picture in row) + CAPTION + GAP for row in rows]
    sheet = Image.new("RGB", (columns * width + GAP, sum(heights) + GAP), "white")
    for index, (caption, picture) in enumerate(cells):
        left, top = index % columns * width, sum(heights[: index // columns])
        sheet.paste(captioned(picture, caption, width - GAP), (GAP + left, GAP + top))
    return sheet
