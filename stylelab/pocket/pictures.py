"""Training examples: groups of crops that share one look."""

import math
from random import Random

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageOps
from torch import Tensor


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


def views(image: Image.Image, count: int, size: int, rng: Random, zoom: float = 2) -> Tensor:
    """Overlapping crops of one image at one scale, orientation and palette: (count, 3, size, size)."""
    region = int(size * rng.uniform(1.25, 1.8))
    side = min(*image.size, region * rng.uniform(1, zoom))
    left, top = rng.uniform(0, image.width - side), rng.uniform(0, image.height - side)
    box = (left, top, left + side, top + side)
    image = image.resize((region, region), Image.Resampling.LANCZOS, box)
    image = image.transpose(rng.choice(list(Image.Transpose)))
    if rng.random() < 0.4:
        dark, mid, light = (random_colour(rng, low, low + 100) for low in (0, 80, 155))
        toned = ImageOps.colorize(ImageOps.autocontrast(image.convert("L"), 2), dark, light, mid)
        image = Image.blend(image, toned, rng.uniform(0.6, 1))
    pixels = torch.from_numpy(np.array(image)).permute(2, 0, 1) / 255
    # Crops a whole number of tokens apart hold exact copies, which teaches attention to copy.
    places = range(0, region - size + 1, rng.choice((4, 8, 8, 16)))
    corners = [rng.choices(places, k=2) for _ in range(count)]
    return torch.stack([pixels[:, y : y + size, x : x + size] for y, x in corners])
