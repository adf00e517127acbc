"""Remake the README's gallery and its looping film from the demo's results.

python -m tools.gallery
"""

import tempfile
from pathlib import Path

import torch
from torch import Tensor

import stylelab
from stylelab import demo
from stylelab.media.pixels import to_pil, to_tensor
from stylelab.media.sheets import with_insets
from stylelab.ops.resize import resize, scaled, shape_of

DOCS = Path(__file__).resolve().parents[1] / "docs"
GALLERY_HEIGHT = 448
LOOP_HEIGHT = 288  # An animated picture takes many more bytes than a video.
MILLISECONDS = 83  # For each frame of it.


def panel(result: Path, *samples: str) -> Tensor:
    """A result at the gallery's height, with what it was made from in its corner."""
    picture = stylelab.load_image(result)
    height, width = shape_of(picture)
    shape = scaled((height, width), min(height, width) * GALLERY_HEIGHT / height)
    insets = (stylelab.load_image(stylelab.sample(name)) for name in samples)
    return to_tensor(with_insets(to_pil(resize(picture, shape)), *insets))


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
