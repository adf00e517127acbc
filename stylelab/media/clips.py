"""Anything that can be morphed, as one thing: frames, their times, and perhaps a sound."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate, islice, repeat
from pathlib import Path

from PIL import Image, ImageSequence
from torch import Tensor

from stylelab.media import images, video
from stylelab.media.files import PathLike, existing_file
from stylelab.media.pixels import on_white
from stylelab.ops.resize import Shape, resize, scaled
from stylelab.options import STILL_FRAMES

ClipSource = images.ImageSource | Iterable[images.ImageSource]

FPS = 24  # For sources that carry no timing.


@dataclass(frozen=True)
class Clip:
    shape: Shape
    times: Sequence[float]  # When each frame starts, then when the last one ends.
    read: Callable[[Shape], Iterator[Tensor]]
    still: bool = False
    sound: Path | None = None
    start: float = 0  # The first frame's time on the sound's clock.
    pixel_aspect: Fraction = Fraction(1)

    def __len__(self) -> int:
        return len(self.times) - 1

    def frames(self) -> Iterator[Tensor]:
        return islice(self.read(self.shape), len(self))


def even_times(count: int) -> list[float]:
    return [i / FPS for i in range(count + 1)]


def picture_files(folder: Path) -> list[Path]:
    """The pictures that a folder shows, in natural order: 9 comes before 10."""
    suffixes = (*images.SUFFIXES, ".heif", ".jfif")
    files = sorted(folder.iterdir())
    found = [p for p in files if p.suffix.lower() in suffixes and p.name[0] != "."]
    return sorted(found, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(20), p.name.lower()))


def frame_files(folder: Path) -> list[Path]:
    """The numbered pictures in natural order. Of several series, the longest is the clip."""
    pictures = picture_files(folder)
    series: dict[str, list[Path]] = {}
    for path in pictures:
        series.setdefault(re.sub(r"\d+", "0", path.stem.lower()), []).append(path)
    if not series:
        raise ValueError(f"{folder}: holds no images; give a folder of numbered frames")
    longest = max(series.values(), key=len)
    return longest if 2 * len(longest) > len(pictures) else pictures


def from_images(sources: Sequence[images.ImageSource]) -> Clip:
    if not len(sources):
        raise ValueError("the clip has no frames")
    first = images.image_shape(sources[0])
    for source in sources:
        if images.image_shape(source) != first:
            raise ValueError(f"{images.name_of(source)}: not the size of the first frame; move it")

    def read(shape: Shape) -> Iterator[Tensor]:
        return (resize(images.read_image(s, min(shape)), shape).cpu() for s in sources)

    return Clip(first, even_times(len(sources)), read)


def from_still(source: images.ImageSource, count: int) -> Clip:
    one = from_images([source])
    return Clip(one.shape, even_times(count), lambda s: repeat(next(one.read(s))), still=True)


def from_animation(path: Path) -> Clip:
    def read(shape: Shape) -> Iterator[Tensor]:
        with images.opened(path) as image:
            yield from (images.in_srgb(frame, shape) for frame in ImageSequence.Iterator(image))

    with images.opened(path) as image:
        delays = [frame.copy().info.get("duration", 0) for frame in ImageSequence.Iterator(image)]
        # Pillow stops quietly at the cut when a GIF ends between two frames.
        if image.format == "GIF" and not path.read_bytes().rstrip(b"\0\r\n").endswith(b"\0;"):
            raise EOFError("the GIF has no end")
    seconds = (delay / 1000 if delay > 10 else 0.1 for delay in delays)  # As browsers play them.
    return Clip(images.image_shape(path), [0, *accumulate(seconds)], read)


def from_file(path: Path, count: int) -> Clip:
    try:
        with images.opened(path) as image:
            # The extra pictures in a phone's JPEG or HEIC are depth maps and previews.
            moving = image.format in ("GIF", "PNG", "WEBP", "AVIF")
            moving = moving and getattr(image, "is_animated", False)
        return from_animation(path) if moving else from_still(path, count)
    except ValueError as error:
        if not isinstance(error.__cause__, Image.UnidentifiedImageError):
            raise
    (shape, pixel), (times, audible) = video.geometry(path), video.timing(path)
    return Clip(
        shape,
        [time - times[0] for time in times],
        lambda shape: video.decode(path, shape, len(times) - 1),
        sound=path if audible else None,
        start=times[0],
        pixel_aspect=pixel,
    )


def open_clip(source: ClipSource, size: int | None = None, frames: int | None = None) -> Clip:
    """`frames` takes the first so many, or says how many to make of a still image."""
    if isinstance(source, Image.Image) or (isinstance(source, Tensor) and source.ndim != 4):
        clip = from_still(source, frames or STILL_FRAMES)
    elif isinstance(source, Iterable) and not isinstance(source, str):
        clip = from_images(list(islice(source, frames)))
    elif (path := Path(source).expanduser()).is_dir():
        clip = from_images(frame_files(path)[:frames])
    else:
        clip = from_file(existing_file(source), frames or STILL_FRAMES)
    return replace(clip, shape=scaled(clip.shape, size), times=clip.times[: frames and frames + 1])


def read_frames(
    source: PathLike, size: int | None = None, frames: int | None = None
) -> Iterator[Tensor]:
    """The upright sRGB frames of a video, an animation, a folder or a still, one at a time."""
    clip = open_clip(source, size, frames)
    return islice(map(on_white, clip.frames()), frames or (1 if clip.still else None))
