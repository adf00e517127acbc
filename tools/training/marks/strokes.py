"""Styles made of lines: brush strokes and pen hatching that follow a field of directions."""

import math

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageOps
from scipy import ndimage

from tools.training.marks.canvas import (
    DARK,
    PALE,
    SIDE,
    as_colour,
    greys,
    log_uniform,
    outlines,
    random_colour,
)

CELL = 8  # Pixels that share one direction, a side.
FIELDS = {"parallel": 0.2, "swirling": 0.3, "contours": 0.5}  # How often each is chosen.
SWIRL_SIZE = (3, 12)  # In cells.
COHERENCE = 1.5  # Cells over which the gradient's direction is averaged.
SEGMENTS = 5  # Straight pieces in a stroke.
MOST_STROKES = 15_000  # In one picture, however fine they are.
UNEVENNESS = (0.5, 1.35)  # One stroke's length and width, against the picture's usual.

BRUSH_WIDTH = (4, 30)  # In pixels.
BRUSH_LENGTH = (1.2, 9)  # In widths.
COATS = 2  # How many times over the strokes could cover the canvas.
SHADE_JITTER, HUE_JITTER = (5, 40), (3, 28)  # From one stroke to the next.
RIM_DARKNESS = (0, 0, 25, 70)  # Levels by which a stroke's edge is darker.
RIM_WIDTH = 3  # Pixels that the edge adds to it.
BRISTLES = 0.5  # The share of pictures whose strokes have a streak down the middle.
STREAK_WIDTH, STREAK_JITTER = 0.25, 25  # A bristle's share of it; its spread of levels.

NIB_WIDTH = (1, 2, 2, 3, 4, 7)  # In pixels.
HATCH_LENGTH = (15, 90)  # In pixels.
HATCH_DENSITY = (0.5, 2)  # How many times over the tried lines would cover the page.
HATCH_WOBBLE = 0.08  # Radians.
SHADED = (0.15, 0.9)  # The darkest share of the subject, which is hatched.
INK_TINT = (4, 30)  # Levels by which the ink strays from grey.
OPACITY, PRESSURE = (90, 400), (0.4, 1)  # Of the picture's ink, and of one stroke.
WOODCUTS = 0.15  # The share of pictures that are pale on dark.
CROSS_HATCHED, CROSSING_STROKES, CROSSING_ANGLE = 0.3, 0.4, 1.2  # Pictures, strokes, radians.


def contour_directions(grey: np.ndarray) -> np.ndarray:
    """The angle along which `grey` changes least, by the structure tensor."""
    dy, dx = np.gradient(grey)
    xx, xy, yy = (ndimage.gaussian_filter(p, COHERENCE) for p in (dx * dx, dx * dy, dy * dy))
    steepest = np.arctan2(2 * xy, xx - yy) / 2
    return steepest + math.pi / 2


def direction_field(subject: Image.Image, rng: Generator) -> np.ndarray:
    grey = greys(subject.reduce(CELL))
    kind = rng.choice(list(FIELDS), p=list(FIELDS.values()))
    if kind == "parallel":
        return np.full(grey.shape, rng.uniform(0, math.pi))
    if kind == "swirling":
        grey = ndimage.gaussian_filter(rng.normal(size=grey.shape), rng.uniform(*SWIRL_SIZE))
    return contour_directions(grey)


def trace(
    field: np.ndarray, starts: np.ndarray, lengths: np.ndarray, turns: np.ndarray
) -> np.ndarray:
    """Paths of (x, y) points, (strokes, SEGMENTS + 1, 2), each at its own angle to the field."""
    points = [starts.astype(float)]
    last = np.zeros_like(points[0])
    for _ in range(SEGMENTS):
        column, row = (points[-1] // CELL).astype(int).clip(0, len(field) - 1).T
        angles = field[row, column] + turns
        heading = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        # The field does not tell forwards from backwards, and a stroke must not double back.
        heading[(heading * last).sum(1) < 0] *= -1
        points.append(points[-1] + heading * lengths[:, None] / SEGMENTS)
        last = heading
    return np.stack(points, axis=1)


def draw_path(draw: ImageDraw.ImageDraw, path: np.ndarray, ink: np.ndarray, width: float) -> None:
    draw.line(path.ravel().tolist(), as_colour(ink), max(1, int(width)))


def brush(subject: Image.Image, rng: Generator) -> Image.Image:
    """Opaque strokes, each in about the colour of the place where it starts."""
    width = log_uniform(rng, *BRUSH_WIDTH)
    length = width * rng.uniform(*BRUSH_LENGTH)
    count = min(MOST_STROKES, int(COATS * SIDE**2 / (width * length)))
    starts = rng.integers(SIDE, size=(count, 2))
    lengths = length * rng.uniform(*UNEVENNESS, count)
    widths = width * rng.uniform(*UNEVENNESS, count)
    wobble = rng.random() ** 2
    paths = trace(direction_field(subject, rng), starts, lengths, rng.normal(0, wobble, count))

    paints = np.asarray(subject, float)[starts[:, 1], starts[:, 0]]
    paints += rng.normal(0, rng.uniform(*SHADE_JITTER), (count, 1))
    paints += rng.normal(0, rng.uniform(*HUE_JITTER), (count, 3))
    rim = rng.choice(RIM_DARKNESS)
    streaked = rng.random() < BRISTLES

    canvas = subject.copy()
    draw = ImageDraw.Draw(canvas)
    for path, paint, thickness in zip(paths, paints, widths, strict=True):
        if rim:
            draw_path(draw, path, paint - rim, thickness + RIM_WIDTH)
        draw_path(draw, path, paint, thickness)
        if streaked:
            draw_path(draw, path, paint + rng.normal(0, STREAK_JITTER), thickness * STREAK_WIDTH)
    return canvas


def hatching(subject: Image.Image, nib: int, rng: Generator) -> np.ndarray:
    """Paths that crowd where the subject is dark."""
    length = rng.uniform(*HATCH_LENGTH)
    tries = int(rng.uniform(*HATCH_DENSITY) * SIDE**2 / (length * (nib + 1)))
    starts = rng.integers(SIDE, size=(min(tries, MOST_STROKES), 2))
    lightness = greys(ImageOps.equalize(subject.convert("L"))) / 255
    limits = rng.uniform(*SHADED) * np.sqrt(rng.random(len(starts)))
    starts = starts[lightness[starts[:, 1], starts[:, 0]] < limits]

    turns = rng.normal(0, HATCH_WOBBLE, len(starts))
    if rng.random() < CROSS_HATCHED:
        turns[rng.random(len(starts)) < CROSSING_STROKES] += CROSSING_ANGLE
    lengths = length * rng.uniform(*UNEVENNESS, len(starts))
    return trace(direction_field(subject, rng), starts, lengths, turns)


def pen(subject: Image.Image, rng: Generator) -> Image.Image:
    """Hatching and outlines in one ink: a sketch, an etching or a woodcut."""
    paper = random_colour(rng, PALE)
    ink = random_colour(rng, DARK, rng.uniform(*INK_TINT))
    if rng.random() < WOODCUTS:
        paper, ink = ink, paper
    nib = int(rng.choice(NIB_WIDTH))
    opacity = rng.uniform(*OPACITY)

    canvas = Image.new("RGB", subject.size, paper)
    draw = ImageDraw.Draw(canvas, "RGBA")
    for path in hatching(subject, nib, rng):
        draw_path(draw, path, np.array([*ink, opacity * rng.uniform(*PRESSURE)]), nib)
    canvas.paste(ink, mask=outlines(subject, rng))
    return canvas
