"""A user's own function, as a row."""

from collections.abc import Callable
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor

from stylelab.api.result import MorphResult, Picture
from stylelab.bench.context import Context
from stylelab.bench.rows import length_of
from stylelab.media.images import is_several, load_image

Function = Callable[[Tensor, Tensor], Any]


def name_of(function: Function) -> str:
    if not hasattr(function, "__name__"):
        kind = type(function).__name__
        raise ValueError(f"a row is named by its __name__, and a {kind} has none; wrap it in a def")
    return function.__name__


def called(function: Function, context: Context, content: Tensor, style: Tensor) -> Any:
    """With the run's seed, with gradients, and on copies, which it is free to change."""
    with torch.random.fork_rng([]), torch.enable_grad():
        torch.manual_seed(context.settings["seed"])
        return function(content.clone(), style.clone())


def as_image(made: Any) -> Tensor:
    if isinstance(made, Picture):
        return made.image
    if not isinstance(made, Tensor | Image):
        raise ValueError(f"an image is a tensor or a PIL image, not {type(made).__name__}")
    return load_image(made)


def as_frames(made: Any, like: Tensor, name: str) -> Tensor:
    """What a function returned, as a batch with the shape and device of `like`."""
    if isinstance(made, MorphResult):
        made = made.frames
    try:
        images = [as_image(image) for image in (made if is_several(made) else [made])]
    except ValueError as error:
        raise ValueError(f"{name} returned no usable image: {error}") from error
    if [image.shape for image in images] != [image.shape for image in like]:
        wanted = f"{len(like)} of shape {tuple(like.shape[1:])}"
        shapes = sorted({tuple(image.shape) for image in images})
        raise ValueError(f"{name} returned {len(images)} image(s) of {shapes}; it must be {wanted}")
    return torch.stack(images).to(like.device)


def picture_row(function: Function, context: Context, content: Tensor, style: Tensor) -> Tensor:
    made = called(function, context, content[0], style[0])
    return as_frames(made, content, name_of(function))


def film_row(function: Function, context: Context, frames: Tensor, styles: Tensor) -> Tensor:
    frames = frames.expand(length_of(frames), -1, -1, -1)  # A still is given as a clip of it.
    made = called(function, context, frames, styles)
    return as_frames(made, frames, name_of(function))


ADAPTERS = {"shuffle": picture_row, "morph": film_row}
