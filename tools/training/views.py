"""Random views of a picture: cropped, recoloured, or spoiled on purpose.

Each function takes and returns one image. A constant that is a pair is a range to draw from.
"""

import math
from random import Random

import torch
import torch.nn.functional as F
from torch import Tensor

from stylelab.ops.resize import resize, shape_of

Corner = tuple[int, int]  # Top and left.

FLAT = 0.02  # Added to a deviation before dividing by it, for a picture may be blank.

EXPOSED = 0.25  # The share of tame views whose exposure changes.
BRIGHTNESS, CONTRAST = (0.3, 0.7), (0.14, 0.3)  # The mean and deviation it heads for.
BRIGHTNESS_PULL = 0.6  # How far the mean goes.
GAIN_LIMITS = (0.6, 2.5)  # On the factor that gets the deviation there.
EXPOSURE_AMOUNT = (0.3, 1)  # How much of the whole change is made.
SATURATION, WILD_SATURATION = (0.6, 1.4), 2  # Wildness raises the upper end by this factor of it.
MONOCHROME = 0.04  # The share of views that lose their colour.
TONED = 0.6  # The share of wild views whose greys become a new palette.
PALETTE_GREYS, PALETTE_TINT = (0.05, 0.35, 0.65, 0.95), 0.16  # Its tones, and their spread.

FINE, STROKE, TOKEN, BROAD = 2, 4, 8, 16  # Widths of blur, in pixels.
STROKE_BLUR, TOKEN_BLUR = (0.3, 1.5), (-0.4, 0.9)  # How much of each; clipped to [0, 1].
SPOILED_BRIGHTNESS, SPOILED_CONTRAST = (0.3, 0.65), (0.1, 0.24)  # A mean and a deviation.
OWN_COLOUR = (-0.2, 0.7)  # What a spoiled painting keeps of its colour.
LENT_LIGHT, LENT_DETAIL = (0, 0.4), (0, 0.9)  # What it takes from a photo.


def window(images: Tensor, corner: Corner, size: int) -> Tensor:
    top, left = corner
    return images[..., top : top + size, left : left + size]


def random_crop(picture: Tensor, side: int, rng: Random) -> Tensor:
    """A square of at most `side` pixels, mirrored half the time."""
    height, width = shape_of(picture)
    side = min(side, height, width)
    crop = window(picture, (rng.randint(0, height - side), rng.randint(0, width - side)), side)
    return crop.flip(-1) if rng.random() < 0.5 else crop


def greyscale(image: Tensor) -> Tensor:
    return image.mean(-3, keepdim=True)


def chroma(image: Tensor) -> Tensor:
    return image - greyscale(image)


def turn_hue(colours: Tensor, angle: float) -> Tensor:
    """Rotate a `chroma` about the grey axis, by Rodrigues' formula."""
    across = (colours.roll(1, 0) - colours.roll(-1, 0)) / math.sqrt(3)
    return colours * math.cos(angle) + across * math.sin(angle)


def gradient_map(grey: Tensor, palette: Tensor) -> Tensor:
    """Colour (1, H, W) greys by the rows of `palette`, which run from black's to white's."""
    place = grey[0].clamp(0, 1) * (len(palette) - 1)
    below = place.long().clamp(max=len(palette) - 2)
    colours = torch.lerp(palette[below], palette[below + 1], (place - below)[..., None])
    return colours.permute(2, 0, 1)


def exposed(image: Tensor, rng: Random) -> Tensor:
    mean = image.mean()
    gain = (rng.uniform(*CONTRAST) / (image.std() + FLAT)).clamp(*GAIN_LIMITS)
    brightness = mean + BRIGHTNESS_PULL * (rng.uniform(*BRIGHTNESS) - mean)
    return image.lerp((image - mean) * gain + brightness, rng.uniform(*EXPOSURE_AMOUNT))


def recoloured(image: Tensor, wildness: float, rng: Random) -> Tensor:
    """Another exposure and saturation and, as often as `wildness`, another hue or palette."""
    if rng.random() < EXPOSED + wildness:
        image = exposed(image, rng)
    least, most = SATURATION
    colours = chroma(image) * rng.uniform(least, most + WILD_SATURATION * wildness)
    if rng.random() < MONOCHROME:
        colours = torch.zeros_like(colours)
    if rng.random() < wildness:
        colours = turn_hue(colours, rng.uniform(-math.pi, math.pi))
    tones = greyscale(image)
    if rng.random() < TONED * wildness:
        palette = [[rng.gauss(grey, PALETTE_TINT) for _ in "RGB"] for grey in PALETTE_GREYS]
        tones = gradient_map(tones, image.new_tensor(palette))
    return (tones + colours).clamp(0, 1)


def blurred(image: Tensor, width: int) -> Tensor:
    return resize(F.avg_pool2d(image, width), shape_of(image))


def spoiled(painting: Tensor, photo: Tensor, rng: Random) -> Tensor:
    """The painting's subject as a camera might have seen it: without strokes, in other colours,
    and with the light and the fine detail of some photo."""
    smooth = blurred(painting, FINE)
    smooth = smooth.lerp(blurred(painting, STROKE), min(1, rng.uniform(*STROKE_BLUR)))
    smooth = smooth.lerp(blurred(painting, TOKEN), max(0, rng.uniform(*TOKEN_BLUR)))
    grey = greyscale(smooth)
    forms = (grey - grey.mean()) / (grey.std() + FLAT)

    broad = blurred(photo, BROAD)
    tones = rng.uniform(*SPOILED_BRIGHTNESS) + rng.uniform(*SPOILED_CONTRAST) * forms
    light = rng.uniform(*LENT_LIGHT) * (greyscale(broad) - 0.5)
    colours = rng.random() * chroma(broad) + rng.uniform(*OWN_COLOUR) * chroma(smooth)
    detail = rng.uniform(*LENT_DETAIL) * (photo - blurred(photo, STROKE))
    return tones + light + colours + detail
