"""What `paint`, `shuffle` and `morph` return."""

import base64
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from stylelab.limits import require_memory
from stylelab.media import images
from stylelab.media.clips import Clip
from stylelab.media.encode import KINDS, save_video
from stylelab.media.files import PathLike, check_output
from stylelab.media.pixels import on_white
from stylelab.ops.resize import area_of, resize, shape_of, within

LONGEST_PREVIEW = 600  # Frames. A longer result shows in a notebook as a film strip alone.
STRIP = 5  # Frames in that strip.
PREVIEW_SIDE = 512  # A notebook's video is shrunk to this square's area.
FRAME_BYTES = 12  # For a pixel of three floats.


@dataclass(frozen=True, repr=False)
class Picture:
    """A finished picture on the CPU, which can save itself and show itself in a notebook."""

    image: Tensor
    alpha: Tensor | None = None  # The photo's transparency, if it had any.
    inputs: tuple[str, ...] = ()  # The files that it must never be saved over.
    dpi: tuple[float, ...] | None = None  # The photo's.

    def save(self, path: PathLike, force: bool = False, **tags: Any) -> Path:
        check_output(path, images.SUFFIXES, force, self.inputs)
        dpi = {"dpi": self.dpi} if self.dpi else {}
        return images.save_image(self.with_alpha(), path, force, **dpi, **tags)

    def with_alpha(self) -> Tensor:
        return self.image if self.alpha is None else torch.cat([self.image, self.alpha[None]])

    def __repr__(self) -> str:
        height, width = shape_of(self.image)
        return f"{type(self).__name__}({width} x {height})"

    def _repr_jpeg_(self) -> bytes:
        return images.preview(self.with_alpha())


class PaintResult(Picture):
    """What `paint` makes of one photo and one painting."""


@dataclass(frozen=True, repr=False)
class MorphResult:
    clip: Clip
    positions: list[float]  # For each frame: 0 is the first style, 1 the second, and so on.
    model: str
    path: Path | None = None
    inputs: tuple[str, ...] = ()

    @cached_property
    def frames(self) -> Tensor:
        """(N, 3, H, W) on the CPU. If there was an `output`, they are read back from it."""
        require_memory(FRAME_BYTES * len(self.clip) * area_of(self.clip.shape))
        frames = torch.empty(len(self.clip), 3, *self.clip.shape, device="cpu")
        for index, frame in enumerate(self.clip.frames()):
            frames[index] = on_white(frame)
        return frames

    def save(self, path: PathLike, force: bool = False) -> Path:
        check_output(path, KINDS, force, self.inputs)
        return save_video(self.clip.frames(), self.clip, path, force)

    def __repr__(self) -> str:
        height, width = self.clip.shape
        return f"MorphResult({len(self.clip)} frames, {width} x {height})"

    def _repr_jpeg_(self) -> bytes:
        picks = set(torch.linspace(0, len(self.clip) - 1, STRIP, device="cpu").round().tolist())
        frames = [on_white(frame) for i, frame in enumerate(self.clip.frames()) if i in picks]
        return images.preview(torch.cat(frames, dim=2))

    def _repr_html_(self) -> str | None:
        if len(self.clip) > LONGEST_PREVIEW:
            return None
        shape = within(self.clip.shape, PREVIEW_SIDE)
        return video_tag((resize(frame, shape) for frame in self.clip.frames()), self.clip)


def video_tag(frames: Iterable[Tensor], clip: Clip) -> str:
    """HTML that holds and plays the frames, with the clip's timing and sound."""
    with tempfile.TemporaryDirectory() as folder:
        preview = save_video(frames, clip, Path(folder, "preview.mp4"))
        data = base64.b64encode(preview.read_bytes()).decode()
    return f'<video controls loop muted autoplay src="data:video/mp4;base64,{data}"></video>'
