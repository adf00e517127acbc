"""`stylelab.paint`: from files to the painter and back."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from stylelab.api.gallery import Gallery, by_name, check_folder, is_folder, listed
from stylelab.api.result import PaintResult
from stylelab.limits import require_memory
from stylelab.media import images
from stylelab.media.files import FOLDER, PathLike, check_output, kind_of
from stylelab.media.images import ImageSource
from stylelab.media.masks import load_mask
from stylelab.media.pixels import on_white, without_holes
from stylelab.models.backbone import Backbone
from stylelab.models.loading import load_backbone
from stylelab.ops.resize import area_of, scaled
from stylelab.options import GENTLEST, PaintOptions
from stylelab.painting.bars import picture_in
from stylelab.painting.faces import find_faces
from stylelab.painting.finish import finish
from stylelab.painting.painter import Batch, Painter
from stylelab.runtime import HOST, console, one_job, pick_device

Sources = ImageSource | Sequence[ImageSource]
Photo = tuple[Tensor, Tensor | None]  # Its pixels, perhaps with a fourth channel, and its mask.

BYTES_PER_PIXEL = 110  # Of memory, for the full-size copies that painting a photo makes.
PAINTING_SIZE = 512  # The shorter side at which a painting is read: enough for the finest scale.


def read_photo(source: ImageSource, chosen: PaintOptions) -> Photo:
    shape = scaled(images.image_shape(source), chosen.size)
    require_memory(BYTES_PER_PIXEL * area_of(shape))
    mask = None if chosen.mask is None else load_mask(chosen.mask, shape).cpu()
    return images.read_image(source, chosen.size).cpu(), mask


def read_painting(source: ImageSource) -> Tensor:
    return images.load_style(source, PAINTING_SIZE).cpu()


def announced_backbone(chosen: PaintOptions) -> Backbone:
    backbone = load_backbone(chosen.model, chosen.device, chosen.precision)
    if chosen.progress:
        print(f"painting with model {backbone.name} on {backbone.device}", file=console())
    return backbone


def paint_photo(painter: Painter, photo: Photo, inputs: tuple[str, ...]) -> PaintResult:
    pixels, mask = photo
    crop = picture_in(on_white(pixels))
    image = without_holes(crop.of(pixels))
    faces = find_faces(image)
    [painted] = painter.paint(Batch(image[None], torch.ones(1, 1, device=HOST), faces)).cpu()
    result = finish(painted, pixels, crop, mask, painter.recipe.strength / GENTLEST)
    return PaintResult(result[:3], pixels[3] if len(pixels) == 4 else None, inputs)


def each_pair(
    photos: dict, styles: dict, chosen: PaintOptions, inputs: tuple[str, ...], gallery: Gallery
) -> Iterator[tuple[str, PaintResult, Tensor]]:
    """Each result's name, the result and its painting. One painting is inverted at a time."""
    backbone, readable = announced_backbone(chosen), dict(photos)
    for style_name, style_source in styles.items():
        if (painting := gallery.read(read_painting, style_source)) is None:
            continue
        painter = Painter(backbone, chosen.recipe(backbone.family), [painting], chosen.seed)
        for photo_name, source in list(readable.items()):
            if photo := gallery.read(partial(read_photo, chosen=chosen), source):
                yield f"{photo_name}__{style_name}", paint_photo(painter, photo, inputs), painting
            else:
                del readable[photo_name]


@one_job()
def paint(photo: Sources, style: Sources, output: PathLike | None = None, **options: Any) -> Any:
    """Paint a photo in the manner of a painting.

    The keywords are the flags of `stylelab paint`; `stylelab.options.PaintOptions` lists them.
    One of each gives a `PaintResult`. Several photos or paintings, in a list or a folder, give a
    `Gallery` of every pair, and so does a folder as the `output`.
    """
    chosen = PaintOptions.parse(options)
    pick_device(chosen.device)
    photos, styles = listed(photo), listed(style)
    inputs = images.file_names([*photos, *styles, chosen.mask])
    several = len(photos) > 1 or len(styles) > 1 or is_folder(photo)
    if several or (output is not None and kind_of(output) == FOLDER):
        named_photos, named_styles = by_name(photos), by_name(styles)
        names = [f"{photo}__{style}" for photo in named_photos for style in named_styles]
        if chosen.mask is not None:  # A broken mask is not the photos' fault.
            load_mask(chosen.mask, images.image_shape(chosen.mask))
        gallery = Gallery()
        if output is not None:
            gallery.folder = check_folder(output, photo, names, chosen.force, inputs)
        pairs = each_pair(named_photos, named_styles, chosen, inputs, gallery)
        return gallery.collect(pairs, names, chosen)

    shape = scaled(images.image_shape(photos[0]), chosen.size)
    if output is not None:
        images.check_fits(check_output(output, images.SUFFIXES, chosen.force, inputs), shape)
    subject, painting = read_photo(photos[0], chosen), read_painting(styles[0])
    backbone = announced_backbone(chosen)
    painter = Painter(backbone, chosen.recipe(backbone.family), [painting], chosen.seed)
    result = paint_photo(painter, subject, inputs)
    if output is not None:
        result.save(output, chosen.force)
    return result
