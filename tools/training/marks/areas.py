"""Styles made of areas of colour: mosaics, abstracts and posters."""

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageChops, ImageDraw, ImageFilter
from scipy.spatial import KDTree

from tools.training.marks.canvas import (
    DARK,
    PALE,
    SIDE,
    Colour,
    as_picture,
    log_uniform,
    outlines,
    random_colour,
)

CELL_COUNT = (50, 3500)  # In one mosaic.
CELL_ASPECT = (1, 1, 0.4)  # Below 1, the cells are oblong.
CELL_NORM = (1, 2, 2)  # The 1-norm gives walls at multiples of 45 degrees.
SHADE_JITTER, HUE_JITTER = (5, 40), (3, 45)  # From one cell to the next.
FACET_SLOPE = (0, 0.5, 1.5)  # Grey levels a pixel across a cell.
JOINT_WIDTH = (0, 2, 4, 8)  # Pixels between cells.
LEADED = 2 / 3  # The share of pictures with dark joints; the rest have pale grout.

FIGURES = ("target", "bar", "triangle", "arc")
PALETTE_SIZE = (3, 10)  # Colours in a picture of shapes.
PALETTE_BRIGHTNESS, PALETTE_TINT = (20, 240), (30, 90)  # In levels; the tint is from grey.
LARGEST_RADIUS = (30, 160)  # Of a picture's shapes, in pixels.
RELATIVE_RADIUS, FLATNESS = (0.15, 1), (0.2, 1)  # Of one figure.
CROWDING = (0.4, 3)  # Figures to a square of the largest radius.
BORDER_WIDTH = (0, 0, 2, 4, 8)  # Of their outlines, in pixels.
FIGURE_OPACITY = (150, 255, 255)  # Out of 255.
RINGS = (1, 1, 4)  # In a target.
ARC_DEGREES, ARC_WIDTH = 150, (3, 21)  # The width is in pixels.

POSTER_COARSENESS = 4  # Detail smaller than this many pixels goes before the median filter.
MEDIAN_SIZE = (3, 5, 7)  # Pixels over which a poster's detail is flattened.
POSTER_COLOURS = (3, 13)  # How many it is reduced to.
OUTLINED = 0.75  # The share of posters with outlines.


def cells(subject: Image.Image, rng: Generator) -> Image.Image:
    """A Voronoi diagram in the subject's colours: a mosaic, stained glass or facets."""
    count = int(log_uniform(rng, *CELL_COUNT))
    centres = rng.integers(SIDE, size=(count, 2))
    fills = np.asarray(subject, float)[centres[:, 0], centres[:, 1]]
    fills += rng.normal(0, rng.uniform(*SHADE_JITTER), (count, 1))
    fills += rng.normal(0, rng.uniform(*HUE_JITTER), (count, 3))
    slopes = rng.normal(0, rng.choice(FACET_SLOPE), (count, 2))

    places = np.indices((SIDE, SIDE)).transpose(1, 2, 0)
    aspect = np.array([1, rng.choice(CELL_ASPECT)])
    tree = KDTree(centres * aspect)
    distances, nearest = tree.query(places * aspect, k=2, p=rng.choice(CELL_NORM))
    owner = nearest[..., 0]
    shading = ((places - centres[owner]) * slopes[owner]).sum(-1, keepdims=True)
    levels = fills[owner] + shading

    joints = distances[..., 1] - distances[..., 0] < rng.choice(JOINT_WIDTH)
    levels[joints] = random_colour(rng, DARK if rng.random() < LEADED else PALE)
    return as_picture(levels)


def box(centre: np.ndarray, radii: np.ndarray | float) -> list[float]:
    return [*(centre - radii), *(centre + radii)]


def draw_figure(
    draw: ImageDraw.ImageDraw,
    figure: str,
    radius: float,
    palette: list[Colour],
    border: int,
    rng: Generator,
) -> None:
    def fill() -> Colour:
        return palette[rng.integers(len(palette))]

    centre = rng.uniform(0, SIDE, 2)
    radii = radius * np.array([1, rng.uniform(*FLATNESS)])
    edge = random_colour(rng, DARK) if border else None
    if figure == "target":
        for ring in np.linspace(radius, 0, rng.choice(RINGS), endpoint=False):
            draw.ellipse(box(centre, ring), fill(), edge, border)
    elif figure == "bar":
        draw.rectangle(box(centre, radii), fill(), edge, border)
    elif figure == "triangle":
        corners = rng.normal(centre, radius, (3, 2))
        draw.polygon(corners.ravel().tolist(), fill(), edge, border)
    else:
        start = rng.uniform(0, 360)
        width = int(rng.integers(*ARC_WIDTH))
        draw.arc(box(centre, 2 * radii), start, start + ARC_DEGREES, fill(), width)


def shapes(subject: Image.Image, rng: Generator) -> Image.Image:
    """An abstract of overlapping figures, with the subject showing through as light and shade."""
    tint = rng.uniform(*PALETTE_TINT)
    opacity = int(rng.choice(FIGURE_OPACITY))
    palette = [
        (*random_colour(rng, PALETTE_BRIGHTNESS, tint), opacity)
        for _ in range(rng.integers(*PALETTE_SIZE))
    ]
    ground = palette[0][:3] if rng.random() < 0.5 else random_colour(rng, PALE)
    figures = rng.choice(FIGURES, rng.integers(1, len(FIGURES)), replace=False)
    largest = rng.uniform(*LARGEST_RADIUS)
    border = int(rng.choice(BORDER_WIDTH))

    canvas = Image.new("RGB", subject.size, ground)
    draw = ImageDraw.Draw(canvas, "RGBA")
    for _ in range(int(rng.uniform(*CROWDING) * (SIDE / largest) ** 2)):
        radius = largest * rng.uniform(*RELATIVE_RADIUS)
        draw_figure(draw, rng.choice(figures), radius, palette, border, rng)
    shaded = ImageChops.overlay(canvas, subject.convert("L").convert("RGB"))
    return Image.blend(canvas, shaded, rng.random())


def poster(subject: Image.Image, rng: Generator) -> Image.Image:
    """A print or a cartoon in a few flat colours."""
    median = ImageFilter.MedianFilter(int(rng.choice(MEDIAN_SIZE)))
    smooth = subject.reduce(POSTER_COARSENESS).filter(median).resize(subject.size)
    colours = int(rng.integers(*POSTER_COLOURS))
    canvas = smooth.quantize(colours, dither=Image.Dither.NONE).convert("RGB")
    if rng.random() < OUTLINED:
        canvas.paste(random_colour(rng, DARK), mask=outlines(subject, rng))
    return canvas
