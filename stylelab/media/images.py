"""Read and write still images."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor

from stylelab.limits import require_memory
from stylelab.media import colour, stills
from stylelab.media.files import PathLike, check_output, existing_file, writing
from stylelab.media.pixels import on_white, to_pil
from stylelab.media.stills import FORMATS, MAX_PIXELS
from stylelab.ops.resize import Shape, area_of, resize, scaled, shape_of
from stylelab.runtime import brief_errors, is_out_of_memory

ImageSource = PathLike | Image.Image | Tensor
BYTES_PER_PIXEL = 32  # Of memory, for each pixel that is kept, while it is converted.
ROUNDING = 1e-3  # How far outside [0, 1] a tensor's values may stray.
FAINTEST_MARK = 3 / 255  # A smaller difference is an encoder's noise.
MOST_DPI = 65_535  # That a JPEG can hold.
SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".avif", ".heic", ".gif", ".bmp")
WIDEST = {".webp": 16383, ".heic": 16384, ".avif": 16384, ".jpg": 65500, ".jpeg": 65500}
FAILURES = (*stills.JUNK, EOFError, RuntimeError, MemoryError, Image.DecompressionBombError)


def complaint(path: Path, error: Exception) -> Exception:
    if isinstance(error, Image.UnidentifiedImageError):
        return ValueError(f"{path}: not a readable image; use {', '.join(FORMATS)}")
    if isinstance(error, Image.DecompressionBombError):
        return ValueError(f"{path}: over {MAX_PIXELS // 10**6} megapixels; shrink it")
    if isinstance(error, ValueError | PermissionError):
        return ValueError(f"{path}: cannot be read: {error}")
    if is_out_of_memory(error):
        return MemoryError(f"{path}: too large to decode in the free memory; {stills.SHRINK}")
    if isinstance(error, MemoryError):
        return MemoryError(f"{path}: {error}")
    return ValueError(f"{path}: damaged or cut short ({error}); copy it again")


@contextmanager
def opened(source: PathLike | Image.Image) -> Iterator[Image.Image]:
    """The image, not yet decoded. Whatever the decoder raises comes out naming the file."""
    if isinstance(source, Image.Image):
        yield source
        return
    with brief_errors():
        path = existing_file(source)
        try:
            with stills.open_image(path) as image:
                yield image
        except FAILURES as error:
            raise complaint(path, error) from error


def image_shape(source: ImageSource) -> Shape:
    """Upright height and width. Only a PNG, whose EXIF may come last, is decoded for it."""
    if isinstance(source, Tensor):
        return shape_of(checked(source))
    with opened(source) as image:
        return stills.upright_shape(image)


def checked(image: Tensor) -> Tensor:
    if image.ndim != 3 or len(image) not in (1, 3, 4) or not image.numel():
        raise ValueError(f"an image tensor has shape (3, H, W), not {tuple(image.shape)}")
    if not (image.is_floating_point() and -ROUNDING <= image.min() <= image.max() <= 1 + ROUNDING):
        raise ValueError("an image tensor holds finite floats in [0, 1]; rescale or clamp it")
    return image.detach().float().expand(max(3, len(image)), -1, -1)


def read_image(source: ImageSource, size: float | None = None, profile: bool = True) -> Tensor:
    """Like `load_image`, but with a fourth channel if the image has transparency."""

    def affordable(own: Shape) -> Shape:
        shape = scaled(own, size)
        require_memory(BYTES_PER_PIXEL * area_of(shape))
        return shape

    if isinstance(source, Tensor):
        return resize(checked(source), affordable(shape_of(source))).clamp(0, 1)
    with opened(source) as image:
        shape = affordable(stills.upright_shape(image))
        if image is not source:
            image.draft(None, (2 * min(shape),) * 2)  # A huge JPEG need not be decoded in full.
        return stills.in_srgb(image, shape, colour.filters_for(image) if profile else "", profile)


def load_image(source: ImageSource, size: int | None = None, profile: bool = True) -> Tensor:
    """An upright sRGB image, (3, H, W) in [0, 1], on white if it is transparent.

    `size` is the shorter side. With `profile=False` the stored colours are taken as sRGB, as most
    research code takes them. Raises FileNotFoundError, or ValueError for a broken file.
    """
    return on_white(read_image(source, size, profile))


def load_style(source: ImageSource, at_most: int) -> Tensor:
    """A painting without its transparent margins, its shorter side `at_most` pixels."""
    image = read_image(source, min(at_most, *image_shape(source)))
    if len(image) == 4:
        if not (visible := to_pil(image).getbbox()):
            raise ValueError(f"{name_of(source)}: wholly transparent, so it has no style to give")
        left, top, right, bottom = visible
        image = image[:, top:bottom, left:right]
    painting = on_white(image)
    if (painting.amax((1, 2)) - painting.amin((1, 2))).max() < FAINTEST_MARK:
        raise ValueError(f"{name_of(source)}: all one colour, so it has no marks or tones to take")
    return painting


def dpi_of(source: ImageSource) -> tuple[float, ...] | None:
    """The pixels to an inch, across and down the upright picture, if its file says."""
    if isinstance(source, Tensor):
        return None
    with opened(source) as image:
        dpi = tuple(map(float, image.info.get("dpi", (0, 0))))
        upright = dpi[::-1] if stills.exif_orientation(image) in stills.SIDEWAYS else dpi
    return upright if all(1 < side <= MOST_DPI for side in dpi) else None


def is_several(sources: object) -> bool:
    """Whether this is a list or a batch of images."""
    return isinstance(sources, list | tuple) or (isinstance(sources, Tensor) and sources.ndim == 4)


def one_or_several(sources: Any) -> list[Any]:
    return list(sources) if is_several(sources) else [sources]


def name_of(source: object) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else "the image"


def file_names(sources: Iterable[object]) -> tuple[str, ...]:
    """The files behind these inputs, which no output may replace."""
    named = (getattr(source, "filename", source) for source in sources)
    paths = (Path(name) for name in named if isinstance(name, str | os.PathLike) and name)
    return tuple(str(path.expanduser().absolute()) for path in paths)


def preview(image: Tensor) -> bytes:
    """A JPEG small enough for a notebook."""
    picture = to_pil(on_white(image))
    picture.thumbnail((1200, 1200))
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=85)
    return file.getvalue()


def save_image(image: Tensor, path: PathLike, force: bool = False, **tags: Any) -> Path:
    """Write the pixels, tagged as sRGB. No other metadata is written but `tags`, for Pillow."""
    path = check_output(path, SUFFIXES, force)
    check_fits(path, shape_of(image))
    opaque = path.suffix.lower() in (".jpg", ".jpeg", ".bmp")
    quality = {} if path.suffix.lower().startswith(".tif") else {"quality": 95}
    how = {"compress_level": 3, "icc_profile": colour.srgb_profile(), **quality, **tags}
    with writing(path, force) as draft:
        to_pil(on_white(image) if opaque else image).save(draft, **how)
    return path


def check_fits(path: Path, shape: Shape) -> None:
    if max(shape) > WIDEST.get(path.suffix.lower(), max(shape)):
        raise ValueError(f"{path}: this format cannot hold a side of {max(shape)} px; use .png")
