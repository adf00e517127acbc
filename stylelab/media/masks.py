"""Masks: white, or paint on transparency, is stylised; black or transparent is left alone."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import repeat
from typing import Any

from torch import Tensor

from stylelab.media.clips import Clip, open_clip
from stylelab.media.images import ImageSource, image_shape, name_of, read_image
from stylelab.ops.resize import Shape, resize, scaled, shape_of
from stylelab.options import option_name

BLACK = 0.01  # Paint that is nowhere brighter than this is black.
COLOURED = 0.1  # Paint whose channels differ by more than this is a colour, and not a grey.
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
