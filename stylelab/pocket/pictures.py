"""Training examples: random crops, generated brushwork, and crops spoiled on purpose."""

import math
from random import Random

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageOps
from torch import Tensor

from stylelab.media.pixels import resize, to_tensor


def random_colour(rng: Random, low: int, high: int) -> tuple[int, ...]:
    grey = rng.uniform(low, high)
    return tuple(int(min(255, max(0, rng.gauss(grey, 25)))) for _ in range(3))


def paint(photo: Image.Image, rng: Random) -> Image.Image:
    """Redraw a photo in brush or pen strokes, since few training images are paintings."""
    ink = rng.random() < 0.4
    canvas = Image.new("RGB", photo.size, random_colour(rng, 190, 255)) if ink else photo.copy()
    canvas = canvas.resize((photo.width * 2, photo.height * 2))
    draw, pixels, pen = ImageDraw.Draw(canvas), np.asarray(photo), random_colour(rng, 0, 70)
    length, width = rng.uniform(8, 40), rng.randint(1, 4) if ink else rng.randint(3, 12)
    heading, swirl, wobble, jitter = rng.uniform(0, 3), rng.random(), rng.random(), rng.random()
    for _ in range(int(canvas.width * canvas.height / (length * (width + 3)))):
        x, y = rng.randrange(canvas.width), rng.randrange(canvas.height)
        colour = pixels[y // 2, x // 2].tolist()
        if ink and sum(colour) > rng.uniform(100, 500):
            continue
        angle = heading + swirl * (math.sin(x / 70) + math.cos(y / 90)) + rng.gauss(0, wobble**2)
        end = (x + length * math.cos(angle), y + length * math.sin(angle))
        shift = rng.gauss(0, 40 * jitter)
        fill = tuple(int(min(255, max(0, c + shift + rng.gauss(0, 15 * jitter)))) for c in colour)
        draw.line([(x, y), end], pen if ink else fill, width)
    return canvas.reduce(2)


def view(image: Image.Image, size: int, rng: Random, zoom: float = 3) -> Tensor:
    """A square crop at a random scale and orientation, often in a random palette."""
    side = min(*image.size, size * rng.uniform(1, zoom))
    left, top = rng.uniform(0, image.width - side), rng.uniform(0, image.height - side)
    image = image.resize(
        (size, size), Image.Resampling.LANCZOS, (left, top, left + side, top + side)
    )
    image = image.transpose(rng.choice(list(Image.Transpose)))
    if rng.random() < 0.4:
        dark, mid, light = (random_colour(rng, low, low + 100) for low in (0, 80, 155))
        toned = ImageOps.colorize(ImageOps.autocontrast(image.convert("L"), 2), dark, light, mid)
        image = Image.blend(image, toned, rng.uniform(0.6, 1))
    return to_tensor(image)


def spoil(image: Tensor, top: int, left: int, size: int, rng: Random) -> Tensor:
    """A crop as a photo might show it: a little out of place, smoother, and in other colours."""
    top, left = (min(max(n + rng.randint(-2, 2), 0), len(image[0]) - size) for n in (top, left))
    crop, soft = image[:, top : top + size, left : left + size], int(size / rng.uniform(1, 3))
    crop = resize(resize(crop, (soft, soft)), (size, size))
    mean, tint = crop.mean((1, 2), keepdim=True), torch.eye(3) + 0.12 * torch.randn(3, 3)
    changed = torch.einsum("dc,chw->dhw", tint, crop - mean) * rng.uniform(0.7, 1.3)
    return changed + mean + 0.07 * torch.randn(3, 1, 1)
