"""`stylelab.shuffle`: from files to a method and back."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor
from tqdm import tqdm

from stylelab.api.result import Picture
from stylelab.beyond import patch, polish
from stylelab.beyond.sort import match_ranks, sort
from stylelab.media import images
from stylelab.media.files import PathLike, check_output
from stylelab.media.images import ImageSource
from stylelab.media.pixels import composite, without_holes
from stylelab.models.features import SMALLEST
from stylelab.ops.resize import cover, resize, scaled, shape_of, with_area
from stylelab.ops.warp import field_from_indices, warp
from stylelab.options import (
    DEFORM_SIZE,
    DEFORM_STEPS,
    PATCH_STRENGTH,
    POLISH_STEPS,
    POLISHED_STRENGTH,
    ShuffleOptions,
    spelt,
)
from stylelab.pixelshuffler import deform
from stylelab.runtime import explaining_memory_errors, pick_device, require_memory

T = TypeVar("T")
BYTES_PER_PIXEL = {"sort": 170, "patch": 220, "deform": 1200}


@dataclass(frozen=True, repr=False)
class ShuffleResult(Picture):
    """`image` is `style` warped by `field`. All are on the CPU."""

    image: Tensor
    field: Tensor
    style: Tensor
    alpha: Tensor | None = None
    inputs: tuple[str, ...] = ()


def last(steps: Iterable[T], total: int, options: ShuffleOptions) -> T:
    shown = tqdm(steps, options.method, total, leave=False, disable=not options.progress)
    return deque(shown, maxlen=1)[0]


def rearrange(content: Tensor, style: Tensor, options: ShuffleOptions) -> tuple[Tensor, ...]:
    """The image, the field and the painting at working size."""
    shape = shape_of(content)
    if options.method == "patch":
        style = resize(style, with_area(shape_of(style), shape[0] * shape[1])).clamp(0, 1)
    else:
        style = cover(style, shape)
    if options.method == "deform":
        steps = deform.deform(
            content,
            style,
            options.loss,
            options.steps,
            options.feedback in (None, True),
            options.seed,
        )
        step = last(steps, options.steps or DEFORM_STEPS, options)
        return step.image, step.field, style

    def polished(image: Tensor, photo: Tensor, painting: Tensor) -> Tensor:
        count = options.steps or POLISH_STEPS
        return last(polish.polish(image, photo, painting, options.loss, count), count, options)

    finish = None if options.loss == "mi" else polished
    if options.method == "patch":
        usual = POLISHED_STRENGTH if options.loss == "mi+style" else PATCH_STRENGTH
        strength = usual if options.strength is None else options.strength
        indices = patch.patch(content, style, strength, options.seed, finish)
    else:
        indices = sort(content, style)
        if finish:  # The polish only changes the order, so the result stays a permutation.
            image = style.flatten(1)[:, indices]
            small = [
                patch.shrunk(x, patch.zoom_of(shape)).clamp(0, 1) for x in (image, content, style)
            ]
            indices = match_ranks(image + resize(finish(*small) - small[0], shape), style)
    field = field_from_indices(indices, style.shape[2])
    return warp(style, field), field, style


@explaining_memory_errors()
@torch.no_grad()
def shuffle(
    content: ImageSource, style: ImageSource, output: PathLike | None = None, **options: Any
) -> ShuffleResult:
    """Rearrange the pixels of `style` until they show `content`.

    The keywords are the flags of `stylelab shuffle`: method, loss, size, steps, strength, mask,
    seed, feedback, device, force and progress. `loss` may also be a function of (image, content,
    style) that returns a scalar to minimise.
    """
    chosen = ShuffleOptions.parse(options)
    inputs = images.file_names([content, style, chosen.mask])
    device, own = pick_device(chosen.device), images.image_shape(content)
    size = chosen.size or (min(DEFORM_SIZE, *own) if chosen.method == "deform" else None)
    shape = scaled(own, size)
    if min(shape) < SMALLEST and chosen.takes_steps:
        raise ValueError(
            f"{images.name_of(content)}: gradient steps need {SMALLEST} pixels a side; "
            f"use a larger {spelt('size')}"
        )
    if output is not None:
        images.check_fits(check_output(output, images.SUFFIXES, chosen.force, inputs), shape)
    require_memory(BYTES_PER_PIXEL[chosen.method] * shape[0] * shape[1])
    photo, painting = images.read_image(content, size).cpu(), images.load_style(style, max(shape))
    mask = None if chosen.mask is None else images.load_mask(chosen.mask, shape).cpu()
    parts = rearrange(without_holes(photo).to(device), painting.to(device), chosen)
    image, field, painting = (part.cpu() for part in parts)
    alpha = photo[3] if len(photo) == 4 else None
    result = ShuffleResult(composite(image, photo[:3], mask), field, painting, alpha, inputs)
    if output is not None:
        result.save(output, chosen.force)
    return result
