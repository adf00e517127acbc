"""Masks: white, or paint on transparency, is stylised; black or transparent is left alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any

import torch
from torch import Tensor

from stylelab.media.clips import Clip, open_clip
from stylelab.media.images import ImageSource, image_shape, name_of, read_image
from stylelab.ops.resize import Shape, blur, resize, scaled, shape_of, side_of
from stylelab.options import option_name

BLACK = 0.01  # Paint that is nowhere brighter than this is black.
COLOURED = 0.1  # Paint whose channels differ by more than this is a colour, and not a grey.
FAINT = 0.2  # Where a mix's masks add up to less, the paint fades to the photo.
FEATHER = 1 / 12  # Of the picture's side, over which one painting gives way to another.
CLEAR = 0.99  # Less alpha than this is transparency, and not an encoder's noise.


def check_fit(source: object, own: Shape, shape: Shape) -> None:
    if abs(own[0] * shape[1] - own[1] * shape[0]) > max(own) + max(shape):
        sizes = f"a {own[1]} x {own[0]} mask does not fit a {shape[1]} x {shape[0]} picture"
        raise ValueError(f"{name_of(source)}: {sizes}; give it the same aspect ratio")


def weights_of(image: Tensor, shape: Shape) -> Tensor:
    """Alpha times brightness; or alpha alone, for black or colour on transparency."""
    alpha = image[3:].prod(0)
    paint = image[:3] * alpha
    is_grey = paint.max() >= BLACK and (paint.amax(0) - paint.amin(0)).max() <= COLOURED
    weights = paint.amax(0) if is_grey or alpha.min() > CLEAR else alpha
    return resize(weights[None], shape, "bilinear")[0].clamp(0, 1)


def load_mask(source: ImageSource, shape: Shape) -> Tensor:
    """(H, W) weights."""
    if isinstance(source, Tensor):  # It may be (H, W), and of booleans.
        source = source.float().reshape(-1, *shape_of(source))
    own = image_shape(source)
    check_fit(source, own, shape)
    return weights_of(read_image(source, min(*own, *shape)), shape)


def load_mix(entries: Sequence, shape: Shape) -> tuple[Tensor, Tensor]:
    """From numbers and masks: each one's share of each place, and how far any covers that."""
    weights = torch.empty(len(entries), *shape, device="cpu")
    for index, entry in enumerate(entries):
        weights[index] = entry if isinstance(entry, float) else load_mask(entry, shape)
    total = weights.sum(0)
    has_number = any(isinstance(entry, float) and entry > 0 for entry in entries)
    covered = (total / FAINT + has_number).clamp_(max=1)
    weights += (total == 0) * weights.mean((1, 2), keepdim=True).clamp_min(BLACK)
    return blur(weights / weights.sum(0), FEATHER * side_of(shape)), covered


def open_masks(source: Any, clip: Clip, frames: int | None) -> Clip:
    """One picture for the whole clip, or a clip with a frame for each of its first `frames`."""
    if isinstance(source, Tensor):
        source = source.float()[None] if source.ndim == 2 else source.float()
    masks = open_clip(source, frames=frames)
    check_fit(source, masks.shape, clip.shape)
    if masks.still or len(masks) == 1:
        next(masks.frames())  # A damaged picture should be found before the work.
        return replace(masks, still=True)
    if len(masks) != len(clip):
        counts = f"{name_of(source)}: the mask has {len(masks)} frames and the clip {len(clip)}"
        raise ValueError(f"{counts}; give it one for each, or cut both by {option_name('frames')}")
    return masks


def read_masks(masks: Clip, shape: Shape) -> Iterator[Tensor]:
    """(H, W) weights for each frame."""
    images = masks.read(scaled(masks.shape, min(*masks.shape, *shape)))
    weights = (weights_of(image.cpu(), shape) for image in images)
    return repeat(next(weights)) if masks.still else weights
