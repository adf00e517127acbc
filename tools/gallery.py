"""Remake the README's gallery and its looping film from the demo's results.

python -m tools.gallery
"""

import tempfile
from pathlib import Path

import torch
from PIL import Image, ImageOps
from torch import Tensor

import stylelab
from stylelab import demo
from stylelab.media.pixels import to_pil, to_tensor
from stylelab.media.sheets import GAP, thumbnail

DOCS = Path(__file__).resolve().parents[1] / "docs"
GALLERY_HEIGHT = 448
INSET = 0.24  # An inset's longer side, as a share of that height.
LOOP_HEIGHT = 288  # An animated picture takes many more bytes than a video.
MILLISECONDS = 83  # For each frame of it.


def panel(result: Path, *samples: str) -> Tensor:
    """A result at the gallery's height, with what it was made from in its corner."""
    picture, left = ImageOps.contain(Image.open(result), (10**4, GALLERY_HEIGHT)), GAP
    for name in samples:
        inset = thumbnail(stylelab.sample(name), INSET * GALLERY_HEIGHT)
        framed = ImageOps.expand(inset, 2, "white")
        picture.paste(framed, (left, picture.height - framed.height - GAP))
        left += framed.width + GAP
    return to_tensor(picture)


def save_loop(film: Path, path: Path) -> None:
    """An animation that plays forwards and then backwards, and so has no jump."""
    there = [to_pil(frame) for frame in stylelab.read_frames(film, LOOP_HEIGHT)]
    first, *rest = there + there[-2:0:-1]
    first.save(path, append_images=rest, duration=MILLISECONDS, quality=70)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        *pictures, film = demo.run(Path(scratch))
        panels = [panel(path, *demo.PICTURES[path.name]) for path in pictures]
        stylelab.save_image(torch.cat(panels, dim=2), DOCS / "gallery.jpg", force=True)
        save_loop(film, DOCS / "loop.webp")
