"""Anything that can be morphed, as one thing: frames, their times, and perhaps a sound."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import accumulate, islice, repeat
from pathlib import Path

from PIL import Image, ImageSequence
from torch import Tensor

from stylelab.media import images
from stylelab.media.files import PathLike, existing_file
from stylelab.media.pixels import on_white
from stylelab.media.probe import FPS, probe
from stylelab.media.video import decode
from stylelab.ops.resize import Shape, resize, scaled
from stylelab.options import STILL_FRAMES

ClipSource = images.ImageSource | Iterable[images.ImageSource]

ANIMATIONS = ("GIF", "PNG", "WEBP", "AVIF")  # The extras in a JPEG or HEIC are depth maps.
SHORTEST_DELAY, USUAL_DELAY = 10, 100  # Milliseconds. Browsers play the first as the second.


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


def natural_order(path: Path) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path.name.lower())


def picture_files(folder: Path) -> list[Path]:
    """The pictures that a folder shows, in natural order: 9 comes before 10."""
    suffixes = (*images.SUFFIXES, ".heif", ".jfif")
    files = sorted(folder.iterdir())
    found = [p for p in files if p.suffix.lower() in suffixes and p.name[0] != "."]
    return sorted(found, key=natural_order)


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

    def read(shape: Shape) -> Iterator[Tensor]:
        return repeat(next(one.read(shape)))

    return Clip(one.shape, even_times(count), read, still=True)


def from_animation(path: Path) -> Clip:
    def read(shape: Shape) -> Iterator[Tensor]:
        with images.opened(path) as image:
            yield from (images.in_srgb(frame, shape) for frame in ImageSequence.Iterator(image))

    with images.opened(path) as image:
        shape = images.upright_shape(image)
        delays = [frame.copy().info.get("duration", 0) for frame in ImageSequence.Iterator(image)]
        # Pillow stops quietly at the cut when a GIF ends between two frames.
        if image.format == "GIF" and not path.read_bytes().rstrip(b"\0\r\n").endswith(b"\0;"):
            raise EOFError("the GIF has no end")
    played = (delay if delay > SHORTEST_DELAY else USUAL_DELAY for delay in delays)
    return Clip(shape, [0, *accumulate(delay / 1000 for delay in played)], read)


def from_video(path: Path) -> Clip:
    video = probe(path)
    start = video.times[0]
    return Clip(
        video.shape,
        [time - start for time in video.times],
        partial(decode, video),
        sound=path if video.audible else None,
        start=start,
        pixel_aspect=video.pixel_aspect,
    )


def from_file(path: Path, count: int) -> Clip:
    try:
        with images.opened(path) as image:
            moving = image.format in ANIMATIONS and getattr(image, "is_animated", False)
        return from_animation(path) if moving else from_still(path, count)
    except ValueError as error:
        if not isinstance(error.__cause__, Image.UnidentifiedImageError):
            raise
    return from_video(path)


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
    times = clip.times[: frames + 1] if frames else clip.times
    return replace(clip, shape=scaled(clip.shape, size), times=times)


def read_frames(
    source: PathLike, size: int | None = None, frames: int | None = None
) -> Iterator[Tensor]:
    """The upright sRGB frames of a video, an animation, a folder or a still, one at a time."""
    clip = open_clip(source, size, frames)
    count = 1 if clip.still and not frames else len(clip)
    return islice(map(on_white, clip.frames()), count)
