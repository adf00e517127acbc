"""Anything that can be morphed, as one thing: frames, their times, and perhaps a sound."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import accumulate, islice, repeat
from pathlib import Path
from typing import Any

from PIL import Image, ImageSequence
from torch import Tensor

from stylelab.media import colour, files, images, pixels, stills, tracks
from stylelab.media.probe import FPS, Video, probe
from stylelab.media.video import decode
from stylelab.ops.resize import Shape, resize, scaled
from stylelab.options import STILL_FRAMES
from stylelab.runtime import brief_errors

ClipSource = images.ImageSource | Iterable[images.ImageSource]
ANIMATIONS = ("GIF", "PNG", "WEBP", "AVIF")  # The extras in a JPEG or HEIC are depth maps.
SHORTEST_DELAY, USUAL_DELAY = 10, 100  # Milliseconds. Browsers play the first as the second.
CLEARED = 2  # The GIF disposal that wipes a frame's area before the next is drawn.
NEARLY_SQUARE = 0.08  # Resampling by less only blurs, so such pixels stay, and keep their tag.


@dataclass(frozen=True)
class Clip:
    shape: Shape
    times: Sequence[float]  # When each frame starts, then when the last one ends.
    read: Callable[[Shape], Iterator[Tensor]]
    still: bool = False
    sound: Video | None = None  # The video that has it.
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
    found = [path for path in sorted(folder.glob("[!.]*")) if path.suffix.lower() in suffixes]
    return sorted(found, key=lambda p: re.sub(r"\d+", lambda n: n[0].zfill(20), p.name.lower()))


def frame_files(folder: Path) -> list[Path]:
    """A folder's longest numbered series; of equals, the one whose name the others extend, as
    `7_depth` does `7`. Where most of the pictures belong to no series, all of them."""
    pictures = picture_files(folder)
    if not pictures:
        raise ValueError(f"{folder}: holds no images; give a folder of numbered frames")
    stems_repeat = len({path.stem.lower() for path in pictures}) < len(pictures)
    series: dict[str, list[Path]] = {}
    for path in pictures:
        name = path.name if stems_repeat else path.stem
        series.setdefault(re.sub(r"\d+", "0", name.lower()), []).append(path)
    if 2 * sum(len(paths) for paths in series.values() if len(paths) > 1) <= len(pictures):
        return pictures
    main = max(series, key=lambda name: (len(series[name]), -len(name)))
    for name, paths in series.items():
        if len(paths) == len(series[main]) and main not in name:
            both = f"from {series[main][0].name} and from {paths[0].name}"
            raise ValueError(f"{folder}: holds two series of frames, {both}; give each a folder")
    return series[main]


def from_images(sources: Sequence[images.ImageSource]) -> Clip:
    if not len(sources):
        raise ValueError("the clip has no frames")
    first, transparent = images.image_shape(sources[0]), False
    for source in sources[1:]:
        if isinstance(source, Tensor):
            own, transparent = images.image_shape(source), transparent or len(source) == 4
        else:
            with images.opened(source) as image:
                own = stills.upright_shape(image)
                transparent = transparent or stills.has_holes(image)
        if own != first:
            raise ValueError(f"{images.name_of(source)}: not the size of the first frame; move it")

    def read(shape: Shape) -> Iterator[Tensor]:
        frames = (resize(images.read_image(s, min(shape)), shape).cpu() for s in sources)
        return map(pixels.with_alpha, frames) if transparent else frames

    return Clip(first, even_times(len(sources)), read)


def from_still(source: images.ImageSource, count: int) -> Clip:
    one = from_images([source])
    return Clip(one.shape, even_times(count), lambda shape: repeat(next(one.read(shape))), True)


def played_frames(image: Any) -> Iterator[Image.Image]:
    """An animation's frames as a browser plays them: the same image, moved on each time."""
    frames = ImageSequence.Iterator(image)
    if image.info.get("default_image"):  # An APNG's poster, which Pillow would draw the first on.
        clear = image.info.get("transparency")
        next(frames)
        image.paste(clear if isinstance(clear, int) else 0, (0, 0, *image.size))
    for frame in frames:
        yield frame
        if getattr(image, "disposal_method", None) == CLEARED and not image.has_transparency_data:
            if image.mode == "P":  # Pillow would clear an opaque GIF to its background colour.
                image.info["transparency"] = image.info.get("background", 0)
            elif image.mode == "RGB":
                image.putalpha(255)
                image.paste(0, image.dispose_extent)
                image.dispose = None


def from_animation(path: Path) -> Clip:
    delays, transparent = [], False
    with images.opened(path) as image:
        shape, filters = stills.upright_shape(image), colour.filters_for(image)
        for frame in played_frames(image):
            frame.load()  # This finds a file that is cut short, and a WebP's delay.
            delays.append(frame.info.get("duration", 0))
            transparent = transparent or stills.has_holes(frame)

    def read(shape: Shape) -> Iterator[Tensor]:
        with images.opened(path) as image:
            frames = (stills.in_srgb(frame, shape, filters) for frame in played_frames(image))
            yield from map(pixels.with_alpha, frames) if transparent else frames

    played = (delay if delay > SHORTEST_DELAY else USUAL_DELAY for delay in delays)
    return Clip(shape, [0, *accumulate(delay / 1000 for delay in played)], read)


def from_video(path: Path, frames: int | None) -> Clip:
    video = probe(path, frames)
    shape = height, width = int(video.first["height"]), int(video.first["width"])
    pixel = Fraction(video.first["pixel"]) or Fraction(1)
    sideways = tracks.rotation(video.track) in (90, 270)  # The stored rows are what is stretched.
    if abs((1 / pixel if sideways else pixel) - 1) > NEARLY_SQUARE:
        shape = (round(height / pixel), width) if sideways else (height, round(width * pixel))
        pixel = Fraction(1)
    sound = video if video.sound else None
    return Clip(shape, video.times, partial(decode, video), False, sound, pixel)


def from_file(path: Path, frames: int | None) -> Clip:
    try:
        with images.opened(path) as image:
            moving = image.format in ANIMATIONS and getattr(image, "is_animated", False)
        return from_animation(path) if moving else from_still(path, frames or STILL_FRAMES)
    except ValueError as error:
        if not isinstance(error.__cause__, Image.UnidentifiedImageError):
            raise
    return from_video(path, frames)


@brief_errors()
def open_clip(source: ClipSource, size: int | None = None, frames: int | None = None) -> Clip:
    """`frames` takes the first so many, or says how many to make of a still image."""
    if isinstance(source, Image.Image) or (isinstance(source, Tensor) and source.ndim != 4):
        clip = from_still(source, frames or STILL_FRAMES)
    elif isinstance(source, Iterable) and not isinstance(source, str):
        clip = from_images(list(islice(source, frames)))
    elif (path := Path(source).expanduser()).is_dir():
        clip = from_images(frame_files(path)[:frames])
    else:
        clip = from_file(files.existing_file(source), frames)
    times = clip.times[: frames + 1] if frames else clip.times
    return replace(clip, shape=scaled(clip.shape, size), times=times)


def read_frames(
    source: files.PathLike, size: int | None = None, frames: int | None = None
) -> Iterator[Tensor]:
    """The upright sRGB frames of a video, an animation, a folder or a still, one at a time."""
    clip = open_clip(source, size, frames)
    count = 1 if clip.still and not frames else len(clip)
    return islice(map(pixels.on_white, clip.frames()), count)
