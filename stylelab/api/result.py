"""What `paint` and `shuffle` return."""

from pathlib import Path

import torch
from torch import Tensor

from stylelab.media import images
from stylelab.media.files import PathLike, check_output
from stylelab.ops.resize import shape_of


class Picture:
    """A finished picture on the CPU, which can save itself and show itself in a notebook."""

    image: Tensor
    alpha: Tensor | None  # The photo's transparency, if it had any.
    inputs: tuple[str, ...]  # The files that it must never be saved over.

    def save(self, path: PathLike, force: bool = False) -> Path:
        check_output(path, images.SUFFIXES, force, self.inputs)
        return images.save_image(self.with_alpha(), path, force)

    def with_alpha(self) -> Tensor:
        return self.image if self.alpha is None else torch.cat([self.image, self.alpha[None]])

    def __repr__(self) -> str:
        height, width = shape_of(self.image)
        return f"{type(self).__name__}({width} x {height})"

    def _repr_jpeg_(self) -> bytes:
        return images.preview(self.with_alpha())
