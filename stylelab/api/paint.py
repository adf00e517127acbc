"""`stylelab.paint`: from files to the painter and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from stylelab.api.gallery import Gallery
from stylelab.api.inputs import Input, every_pair, hash_of, is_folder, listed, mixture, named
from stylelab.api.result import PaintResult
from stylelab.limits import require_memory
from stylelab.media import images
from stylelab.media.files import FOLDER, PathLike, check_output, kind_of
from stylelab.media.images import ImageSource
from stylelab.media.masks import load_mask, load_mix
from stylelab.media.pixels import on_white, without_holes
from stylelab.models.backbone import Backbone
from stylelab.models.loading import load_backbone
from stylelab.ops.resize import area_of, cover, scaled, shape_of
from stylelab.options import GENTLEST, PaintOptions, option_name
from stylelab.painting.bars import picture_in
from stylelab.painting.finish import finish
from stylelab.painting.painter import Batch, Painter, fingerprint
from stylelab.runtime import HOST, console, digest, one_job, pick_device

Sources = ImageSource | Sequence[ImageSource]

BYTES_PER_PIXEL = 110  # Of memory, for the full-size copies that painting a photo makes.
PAINTING_SIZE = 512  # The shorter side at which a painting is read: enough for the finest scale.


@dataclass
class Photo:
    pixels: Tensor  # Perhaps with a fourth channel.
    mask: Tensor | None
    shares: Tensor | None  # Each painting's, at each place.
    dpi: tuple[float, ...] | None


def read_photo(source: ImageSource, chosen: PaintOptions, to_be: PathLike | None) -> Photo:
    """The photo and its masks, if a file of the kind `to_be` can hold it."""
    shape = scaled(images.image_shape(source), chosen.size)
    images.check_fits(Path(to_be or ""), shape)
    require_memory((BYTES_PER_PIXEL + 4 * len(chosen.mix or ())) * area_of(shape))
    mask = None if chosen.mask is None else load_mask(chosen.mask, shape).cpu()
    shares = None
    if chosen.mix is not None:
        shares, covered = load_mix(chosen.mix, shape)
        mask = covered if mask is None else mask * covered
    return Photo(images.read_image(source, chosen.size).cpu(), mask, shares, images.dpi_of(source))


def read_paintings(sources: Sources) -> list[Tensor]:
    """Several are cropped to one shape, between their own."""
    paintings = [images.load_style(x, PAINTING_SIZE).cpu() for x in images.one_or_several(sources)]
    sides = zip(*map(shape_of, paintings), strict=True)
    height, width = (round(geometric_mean(lengths)) for lengths in sides)
    return [cover(painting, (height, width)) for painting in paintings]


def announced_backbone(chosen: PaintOptions) -> Backbone:
    backbone = load_backbone(chosen.model, chosen.device, chosen.precision)
    if chosen.progress:
        print(f"painting with model {backbone.name} on {backbone.device}", file=console())
    return backbone


def paint_photo(painter: Painter, photo: Photo, inputs: tuple[str, ...]) -> PaintResult:
    pixels = photo.pixels
    crop = picture_in(on_white(pixels))
    image = without_holes(crop.of(pixels))
    masks = None if photo.shares is None else crop.of(photo.shares)[None]
    weights = torch.ones(1, 1, device=HOST) if masks is None else masks.mean((2, 3))
    [painted] = painter.paint(Batch(image[None], weights, masks=masks)).cpu()
    result = finish(painted, pixels, crop, photo.mask, painter.recipe.strength / GENTLEST)
    return PaintResult(result[:3], pixels[3] if len(pixels) == 4 else None, inputs, photo.dpi)


def fill(gallery: Gallery, photos: list[Input], styles: list[Input], chosen: PaintOptions) -> None:
    """Paint each pair that the gallery lacks, holding one style at a time."""
    backbone = announced_backbone(chosen)
    recipe = chosen.recipe(backbone.family)
    masks = hash_of([chosen.mask, chosen.mix])
    settings = digest(fingerprint(backbone, recipe, chosen.seed), chosen.size, masks)
    missing = [pair for pair in every_pair(photos, styles, settings) if not gallery.has(pair)]
    reader = partial(read_photo, chosen=chosen, to_be=gallery.folder and gallery.folder / "*.jpg")
    shown = tqdm(missing, "paint", leave=False, file=console(), disable=not chosen.progress)
    for style, its_pairs in groupby(shown, lambda pair: pair.style):
        if paintings := gallery.read(read_paintings, style):
            painter = Painter(backbone, recipe, paintings, chosen.seed)
            for pair in its_pairs:
                if photo := gallery.read(reader, pair.photo):
                    gallery.add(pair, paint_photo(painter, photo, gallery.inputs))
    gallery.make_sheet()


@one_job()
def paint(photo: Sources, style: Sources, output: PathLike | None = None, **options: Any) -> Any:
    """Paint a photo in the manner of a painting.

    The keywords are the flags of `stylelab paint`; `stylelab.options.PaintOptions` lists them.
    One of each, or one photo and a `mix`, gives a `PaintResult`. Several photos or paintings, in a
    list or a folder, give a `Gallery` of every pair, and so does a folder as the `output`.
    """
    chosen = PaintOptions.parse(options)
    pick_device(chosen.device)
    photos, styles, is_mix = listed(photo), listed(style), chosen.mix is not None
    if chosen.mix is not None and len(chosen.mix) != len(styles):
        wanted = f"a share or a mask for each of the {len(styles)} paintings"
        raise ValueError(f"{option_name('mix')} needs {wanted}, and has {len(chosen.mix)}")
    masks = [chosen.mask, *(chosen.mix or ())]
    inputs = images.file_names([*photos, *styles, *masks])
    several = len(photos) > 1 or (len(styles) > 1 and not is_mix) or is_folder(photo)
    if several or (output is not None and kind_of(output) == FOLDER):
        gallery = Gallery(force=chosen.force, inputs=inputs)
        if output is not None:
            gallery.open_folder(output, photo)
        for mask in images.file_names(masks):  # A broken one is not the photos' fault.
            images.read_image(mask, 1)
        fill(gallery, named(photos), [mixture(styles)] if is_mix else named(styles), chosen)
        return gallery

    if output is not None:
        check_output(output, images.SUFFIXES, chosen.force, inputs)
    subject, paintings = read_photo(photos[0], chosen, output), read_paintings(styles)
    backbone = announced_backbone(chosen)
    painter = Painter(backbone, chosen.recipe(backbone.family), paintings, chosen.seed)
    result = paint_photo(painter, subject, inputs)
    if output is not None:
        result.save(output, chosen.force)
    return result
