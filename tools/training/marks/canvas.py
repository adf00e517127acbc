"""What every generated style starts from: a subject, some colours, and the subject's outlines.

Colours are in levels from 0 to 255 and lengths in pixels of the canvas. A constant that is a pair
is the range from which each picture draws its own value; a longer one lists the choices.
"""

import math

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageEnhance, ImageOps
from scipy import ndimage

Colour = tuple[int, ...]

OVERSAMPLING = 2  # Pillow draws jagged edges, so we draw large and shrink.
SIDE = 384 * OVERSAMPLING
CLIPPED = 2  # The percentage of the subject that becomes pure black, and pure white.
SATURATION = (1, 2.5)  # A factor on the subject's colourfulness.
DARK, PALE = (0, 50), (205, 255)  # The brightness of ink and of paper.
TINT = 10  # How far either strays from grey.
OUTLINE_WIDTH = (1.2, 5)  # In pixels.
OUTLINE_SHARE = (0.04, 0.2)  # Of the picture.
SURROUND = 1.6  # The usual ratio of the two widths in a difference of Gaussians.
SOFT_EDGE = (0.8, 1.13)  # An outline fades in between these multiples of its threshold.


def as_picture(levels: np.ndarray) -> Image.Image:
    return Image.fromarray(levels.clip(0, 255).astype(np.uint8))


def as_colour(levels: np.ndarray) -> Colour:
    return tuple(levels.clip(0, 255).astype(int).tolist())


def greys(picture: Image.Image) -> np.ndarray:
    return np.asarray(picture.convert("L"), float)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def random_colour(rng: Generator, brightness: tuple[int, int], tint: float = TINT) -> Colour:
    return as_colour(rng.normal(rng.uniform(*brightness), tint, 3))


def vivid(subject: Image.Image, rng: Generator) -> Image.Image:
    """The subject filling the canvas, in a painter's stronger colours."""
    square = ImageOps.fit(subject, (SIDE, SIDE))
    stretched = ImageOps.autocontrast(square, CLIPPED)
    return ImageEnhance.Color(stretched).enhance(rng.uniform(*SATURATION))


def outlines(subject: Image.Image, rng: Generator) -> Image.Image:
    """A mask of the places that are darker than their surroundings."""
    grey = greys(subject)
    width = rng.uniform(*OUTLINE_WIDTH)
    surroundings = ndimage.gaussian_filter(grey, SURROUND * width)
    darkness = surroundings - ndimage.gaussian_filter(grey, width)
    threshold = np.quantile(darkness, 1 - rng.uniform(*OUTLINE_SHARE))
    return as_picture(np.interp(darkness / max(threshold, 1e-6), SOFT_EDGE, (0, 255)))
