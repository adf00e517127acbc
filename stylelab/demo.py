"""`stylelab demo`: three paintings, a gallery of them and a film, from the bundled samples."""

from pathlib import Path

import torch
from torch import Tensor

from stylelab.api.morph import morph
from stylelab.api.paint import paint
from stylelab.media.files import check_output, writing
from stylelab.media.images import load_image, save_image
from stylelab.media.pixels import to_pil, to_tensor
from stylelab.media.samples import sample
from stylelab.media.sheets import with_insets
from stylelab.ops.resize import resize, scaled, shape_of

PICTURES = {  # A photo and a painting for each.
    "portrait.png": ("astronaut", "starry_night"),
    "landscape.png": ("pagoda", "chrysanthemums"),
    "print.png": ("cameraman", "woodcut"),
}
FILM = ("bunny", "starry_night", "cafe_terrace")
FRAMES = 28
GALLERY_HEIGHT = 448
LOOP_HEIGHT = 288  # An animated picture takes many more bytes than a video.


def panel(picture: Tensor, *inputs: Tensor) -> Tensor:
    """A result at the gallery's height, with what it was made from in its corner."""
    height, width = shape_of(picture)
    shape = scaled((height, width), min(height, width) * GALLERY_HEIGHT / height)
    return to_tensor(with_insets(to_pil(resize(picture, shape)), *inputs))


def save_loop(frames: Tensor, path: Path, seconds_each: float) -> None:
    """An animation that plays forwards and then backwards, and so has no jump."""
    there = [to_pil(frame) for frame in resize(frames, scaled(shape_of(frames), LOOP_HEIGHT))]
    first, *rest = there + there[-2:0:-1]
    with writing(path, force=True) as draft:
        first.save(draft, append_images=rest, duration=round(1000 * seconds_each), quality=70)


def run(folder: Path) -> list[Path]:
    names = [*PICTURES, "gallery.jpg", "morph.mp4", "loop.webp"]
    paths = {name: check_output(folder / name, [Path(name).suffix], force=True) for name in names}
    panels = []
    for name, pair in PICTURES.items():
        photo, painting = (load_image(sample(part)) for part in pair)
        result = paint(photo, painting, paths[name], force=True, progress=False)
        panels.append(panel(result.image, photo, painting))
    save_image(torch.cat(panels, dim=2), paths["gallery.jpg"], force=True)
    clip, *styles = map(sample, FILM)
    film = morph(clip, styles, frames=FRAMES)
    film.save(paths["morph.mp4"], force=True)
    save_loop(film.frames, paths["loop.webp"], 2 * film.clip.times[1])
    return list(paths.values())
