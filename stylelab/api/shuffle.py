"""`stylelab.shuffle`: from files to a method and back."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from torch import Tensor
from tqdm import tqdm

from stylelab import options as defaults
from stylelab.api.result import Picture
from stylelab.limits import require_memory
from stylelab.media import images
from stylelab.media.files import PathLike, check_output
from stylelab.media.images import ImageSource
from stylelab.media.masks import load_mask
from stylelab.media.pixels import without_holes
from stylelab.models.features import SMALLEST
from stylelab.ops.resize import Crop, area_of, cover, resize, scaled, shape_of, shrunk, with_area
from stylelab.ops.warp import field_from_indices, warp
from stylelab.options import ShuffleOptions, option_name
from stylelab.painting.finish import finish
from stylelab.pixelshuffler.deform import deform
from stylelab.runtime import console, one_job, pick_device
from stylelab.shuffling.patch import patch, zoom_of
from stylelab.shuffling.polish import polish
from stylelab.shuffling.sort import match_ranks, sort


@dataclass(frozen=True, repr=False, kw_only=True)
class ShuffleResult(Picture):
    """`image` is `style` warped by `field`. All are on the CPU."""

    field: Tensor
    style: Tensor


def last(steps: Iterable, total: int, chosen: ShuffleOptions) -> Any:
    hidden = not chosen.progress
    shown = tqdm(steps, chosen.method, total, leave=False, file=console(), disable=hidden)
    return deque(shown, maxlen=1)[0]


def polished(image: Tensor, content: Tensor, style: Tensor, chosen: ShuffleOptions) -> Tensor:
    count = chosen.steps or defaults.POLISH_STEPS
    return last(polish(image, content, style, chosen.loss, count), count, chosen)


def from_indices(indices: Tensor, style: Tensor) -> ShuffleResult:
    field = field_from_indices(indices, style.shape[2])
    return ShuffleResult(warp(style, field), field=field, style=style)


def by_deforming(content: Tensor, style: Tensor, chosen: ShuffleOptions) -> ShuffleResult:
    style = cover(style, shape_of(content))
    feedback = chosen.feedback is None or chosen.feedback
    steps = deform(content, style, chosen.loss, chosen.steps, feedback, chosen.seed)
    step = last(steps, chosen.steps or defaults.DEFORM_STEPS, chosen)
    return ShuffleResult(step.image, field=step.field, style=style)


def by_patches(content: Tensor, style: Tensor, chosen: ShuffleOptions) -> ShuffleResult:
    same_area = with_area(shape_of(style), area_of(shape_of(content)))
    style = resize(style, same_area).clamp(0, 1)
    usual = defaults.POLISHED_STRENGTH if chosen.loss == "mi+style" else defaults.PATCH_STRENGTH
    strength = usual if chosen.strength is None else chosen.strength
    finish = partial(polished, chosen=chosen) if chosen.takes_steps else None
    return from_indices(patch(content, style, strength, chosen.seed, finish), style)


def by_sorting(content: Tensor, style: Tensor, chosen: ShuffleOptions) -> ShuffleResult:
    shape = shape_of(content)
    style = cover(style, shape)
    indices = sort(content, style)
    if chosen.takes_steps:  # The polish only changes the order, so the result stays a permutation.

        def small(image: Tensor) -> Tensor:
            return shrunk(image, zoom_of(shape)).clamp(0, 1)

        image = style.flatten(1)[:, indices]
        before = small(image)
        change = polished(before, small(content), small(style), chosen) - before
        indices = match_ranks(image + resize(change, shape), style)
    return from_indices(indices, style)


METHODS = {"patch": by_patches, "sort": by_sorting, "deform": by_deforming}
BYTES_PER_PIXEL = {"patch": 220, "sort": 170, "deform": 1200}  # Of memory.


@one_job()
def shuffle(
    content: ImageSource, style: ImageSource, output: PathLike | None = None, **options: Any
) -> ShuffleResult:
    """Rearrange the pixels of `style` until they show `content`.

    The keywords are the flags of `stylelab shuffle`; `stylelab.options.ShuffleOptions` lists them.
    `loss` may also be a function of (image, content, style) that returns a scalar to minimise.
    """
    chosen = ShuffleOptions.parse(options)
    method, device = METHODS[chosen.method], pick_device(chosen.device)
    inputs = images.file_names([content, style, chosen.mask])
    own = images.image_shape(content)
    size = chosen.size or (min(defaults.DEFORM_SIZE, *own) if method is by_deforming else min(own))
    shape = scaled(own, size)
    if min(shape) < SMALLEST and chosen.takes_steps:
        cause = f"gradient steps need {SMALLEST} pixels a side"
        raise ValueError(f"{images.name_of(content)}: {cause}; use a larger {option_name('size')}")
    if output is not None:
        images.check_fits(check_output(output, images.SUFFIXES, chosen.force, inputs), shape)
    require_memory(BYTES_PER_PIXEL[chosen.method] * area_of(shape))

    photo = images.read_image(content, size).cpu()
    painting = images.load_style(style, max(*shape, SMALLEST))
    mask = None if chosen.mask is None else load_mask(chosen.mask, shape).cpu()
    made = method(without_holes(photo).to(device), painting.to(device), chosen)
    image = finish(made.image.cpu(), photo[:3], Crop.whole(shape), mask, share=1)
    alpha = photo[3] if len(photo) == 4 else None
    dpi, field = images.dpi_of(content), made.field.cpu()
    result = ShuffleResult(image, alpha, inputs, dpi, field=field, style=made.style.cpu())
    if output is not None:
        result.save(output, chosen.force)
    return result
