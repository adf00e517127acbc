"""Generated styles. A museum's oils alone would never show the model ink, glass or flat colour."""

import numpy as np
from PIL import Image
from scipy import ndimage

from tools.training.marks.areas import cells, poster, shapes
from tools.training.marks.canvas import OVERSAMPLING, as_picture, vivid
from tools.training.marks.strokes import brush, pen

MEDIA = (brush, pen, cells, shapes, poster)
SHARES = (0.35, 0.25, 0.1, 0.15, 0.15)  # How often each medium is chosen.
ROUGHNESS = (0, 4, 10)  # Of the paper, in grey levels.
FIBRE = 0.6  # The width of the paper's texture, in pixels.


def generated_style(subject: Image.Image, seed: int) -> Image.Image:
    """A square picture of `subject` in a random medium. The seed decides everything about it."""
    rng = np.random.default_rng(seed)
    medium = MEDIA[rng.choice(len(MEDIA), p=SHARES)]
    drawing = medium(vivid(subject, rng), rng).reduce(OVERSAMPLING)
    paper = ndimage.gaussian_filter(rng.normal(size=drawing.size), FIBRE)
    return as_picture(np.asarray(drawing) + rng.choice(ROUGHNESS) * paper[..., None])
