"""`stylelab.paint`: from files to the painter and back."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from stylelab.api import gallery
from stylelab.api.pictures import paint_photo, read_painting, read_photo, set_up
from stylelab.media import images
from stylelab.media.files import FOLDER, PathLike, check_output, kind_of
from stylelab.media.images import ImageSource
from stylelab.ops.resize import scaled
from stylelab.options import PaintOptions
from stylelab.runtime import explaining_memory_errors, pick_device

Sources = ImageSource | Sequence[ImageSource]


def refuse_own_folder(photo: Any, output: Any) -> None:
    """The next run would take the results for photos."""
    both = gallery.is_folder(photo) and gallery.is_folder(output)
    if both and Path(photo).expanduser().samefile(Path(output).expanduser()):
        raise FileExistsError(f"{output}: holds the photos; choose another output")


@explaining_memory_errors()
@torch.no_grad()
def paint(photo: Sources, style: Sources, output: PathLike | None = None, **options: Any) -> Any:
    """Paint a photo in the manner of a painting.

    The keywords are the flags of `stylelab paint`; `stylelab.options.PaintOptions` lists them.
    One of each gives a `PaintResult`. Several photos or paintings, in a list or a folder, give a
    `Gallery` of every pair, and so does a folder as the `output`.
    """
    chosen = PaintOptions.parse(options)
    pick_device(chosen.device)
    photos, styles = gallery.listed(photo), gallery.listed(style)
    several = len(photos) > 1 or len(styles) > 1 or gallery.is_folder(photo)
    if several or (output is not None and kind_of(output) == FOLDER):
        refuse_own_folder(photo, output)
        return gallery.paint_all(photos, styles, output, chosen)
    inputs = images.file_names([*photos, *styles, chosen.mask])
    shape = scaled(images.image_shape(photos[0]), chosen.size)
    if output is not None:
        images.check_fits(check_output(output, images.SUFFIXES, chosen.force, inputs), shape)
    subject, painting = read_photo(photos[0], chosen), read_painting(styles[0])
    easel = set_up(chosen)
    result = paint_photo(easel, subject, easel.style(painting), chosen.seed, inputs)
    if output is not None:
        result.save(output, chosen.force)
    return result
