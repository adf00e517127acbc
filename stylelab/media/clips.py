"""Anything that can be morphed, as one thing: frames, their times, and perhaps a sound."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import accumulate, islice, repeat
from pathlib import Path

from PIL import Image
from torch import Tensor

from stylelab.media import images
from stylelab.media.animations import played_frames
from stylelab.media.files import PathLike, existing_file
from stylelab.media.pixels import on_white, with_alpha
from stylelab.media.probe import probe
from stylelab.media.series import main_series, natural_order
from stylelab.media.stills import has_holes, in_srgb, upright_shape
from stylelab.media.timing import FPS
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


def picture_files(folder: Path) -> list[Path]:
    """The pictures that a folder shows, in natural order: 9 comes before 10."""
    suffixes = (*images.SUFFIXES, ".heif", ".jfif")
    files = sorted(folder.iterdir())
    found = [p for p in files if p.suffix.lower() in suffixes and p.name[0] != "."]
    return sorted(found, key=natural_order)


def frame_files(folder: Path) -> list[Path]:
    """The pictures that make a folder's clip, in natural order."""
    pictures = picture_files(folder)
    if not pictures:
        raise ValueError(f"{folder}: holds no images; give a folder of numbered frames")
    return main_series(pictures)


def alike(frames: Iterator[Tensor], transparent: bool) -> Iterator[Tensor]:
    """If any frame has transparency, all get a fourth channel: an encoder goes by the first."""
    return map(with_alpha, frames) if transparent else frames


def survey(source: images.ImageSource, for_holes: bool) -> tuple[Shape, bool]:
    """A frame's shape; and, if asked, whether it has transparency."""
    if isinstance(source, Tensor):
        return images.image_shape(source), len(source) == 4
    with images.opened(source) as image:
        return upright_shape(image), for_holes and has_holes(image)


def from_images(sources: Sequence[images.ImageSource]) -> Clip:
    if not len(sources):
        raise ValueError("the clip has no frames")
    first = images.image_shape(sources[0])
    transparent = False
    for source in sources[1:]:
        own, holes = survey(source, for_holes=not transparent)
        if own != first:
            raise ValueError(f"{images.name_of(source)}: not the size of the first frame; move it")
        transparent |= holes

    def read(shape: Shape) -> Iterator[Tensor]:
        frames = (resize(images.read_image(s, min(shape)), shape).cpu() for s in sources)
        return alike(frames, transparent)

    return Clip(first, even_times(len(sources)), read)


def from_still(source: images.ImageSource, count: int) -> Clip:
    one = from_images([source])

    def read(shape: Shape) -> Iterator[Tensor]:
        return repeat(next(one.read(shape)))

    return Clip(one.shape, even_times(count), read, still=True)


def from_animation(path: Path) -> Clip:
    delays, transparent = [], False
    with images.opened(path) as image:
        shape = upright_shape(image)
        for frame in played_frames(image):
            frame.load()  # This finds a file that is cut short, and a WebP's delay.
            delays.append(frame.info.get("duration", 0))
            transparent = transparent or has_holes(frame)

    def read(shape: Shape) -> Iterator[Tensor]:
        with images.opened(path) as image:
            frames = (in_srgb(frame, shape) for frame in played_frames(image))
            yield from alike(frames, transparent)

    played = (delay if delay > SHORTEST_DELAY else USUAL_DELAY for delay in delays)
    return Clip(shape, [0, *accumulate(delay / 1000 for delay in played)], read)


def from_video(path: Path, frames: int | None) -> Clip:
    video = probe(path, frames)
    start = video.times[0]
    return Clip(
        video.shape,
        [time - start for time in video.times],
        partial(decode, video),
        sound=path if video.audible else None,
        start=start,
        pixel_aspect=video.pixel_aspect,
    )


def from_file(path: Path, frames: int | None) -> Clip:
    try:
        with images.opened(path) as image:
            moving = image.format in ANIMATIONS and getattr(image, "is_animated", False)
        return from_animation(path) if moving else from_still(path, frames or STILL_FRAMES)
    except ValueError as error:
        if not isinstance(error.__cause__, Image.UnidentifiedImageError):
            raise
    return from_video(path, frames)


def open_clip(source: ClipSource, size: int | None = None, frames: int | None = None) -> Clip:
    """`frames` takes the first so many, or says how many to make of a still image."""
    if isinstance(source, Image.Image) or (isinstance(source, Tensor) and source.ndim != 4):
        clip = from_still(source, frames or STILL_FRAMES)
    elif isinstance(source, Iterable) and not isinstance(source, str):
        clip = from_images(list(islice(source, frames)))
    elif (path := Path(source).expanduser()).is_dir():
        clip = from_images(frame_files(path)[:frames])
    else:
        clip = from_file(existing_file(source), frames)
    times = clip.times[: frames + 1] if frames else clip.times
    return replace(clip, shape=scaled(clip.shape, size), times=times)


def read_frames(
    source: PathLike, size: int | None = None, frames: int | None = None
) -> Iterator[Tensor]:
    """The upright sRGB frames of a video, an animation, a folder or a still, one at a time."""
    clip = open_clip(source, size, frames)
    count = 1 if clip.still and not frames else len(clip)
    return islice(map(on_white, clip.frames()), count)
