"""Read and write still images."""

import io
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageOps
from torch import Tensor

from stylelab.media.files import PathLike, check_output, existing_file, writing
from stylelab.media.pixels import on_white, to_pil, to_tensor
from stylelab.ops.resize import Shape, area_of, resize, scaled, shape_of
from stylelab.runtime import require_memory

ImageSource = PathLike | Image.Image | Tensor

MAX_PIXELS = 300_000_000
BYTES_PER_PIXEL = 32  # Of memory, while an image is decoded and converted.
ROUNDING = 1e-3  # How far outside [0, 1] a tensor's values may stray.
PREVIEW_SIDE = 1200  # The most pixels a side that a notebook is given.
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "AVIF", "HEIF", "BMP")
SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff", ".avif", ".heic", ".gif", ".bmp")
WIDEST = {".webp": 16383, ".heic": 16384, ".avif": 16384, ".jpg": 65500, ".jpeg": 65500}

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow refuses at twice this figure.


@contextmanager
def opened(source: PathLike | Image.Image) -> Iterator[Image.Image]:
    """The image, not yet decoded. Whatever the decoder raises comes out naming the file."""
    if isinstance(source, Image.Image):
        yield source
        return
    path = existing_file(source)
    try:
        with catch_warnings(action="ignore"):  # Pillow warns at half our limit.
            image = Image.open(path, formats=FORMATS)
        with image:
            yield image
    except Image.UnidentifiedImageError as error:
        raise ValueError(f"{path}: not a readable image; use {', '.join(FORMATS)}") from error
    except Image.DecompressionBombError as error:
        raise ValueError(f"{path}: over {MAX_PIXELS // 10**6} megapixels; shrink it") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, IndexError) as error:
        raise ValueError(f"{path}: damaged or cut short ({error}); copy it again") from error


def upright_shape(image: Image.Image) -> Shape:
    # Pillow has already turned a TIFF's size.
    turned = image.format != "TIFF" and image.getexif().get(ExifTags.Base.Orientation)
    return image.size if turned in (5, 6, 7, 8) else (image.height, image.width)


def image_shape(source: ImageSource) -> Shape:
    """Upright height and width. Only a PNG, whose EXIF may come last, is decoded for it."""
    if isinstance(source, Tensor):
        return shape_of(checked(source))
    with opened(source) as image:
        return upright_shape(image)


def checked(image: Tensor) -> Tensor:
    if image.ndim != 3 or len(image) not in (1, 3, 4) or not image.numel():
        raise ValueError(f"an image tensor has shape (3, H, W), not {tuple(image.shape)}")
    if not (image.is_floating_point() and -ROUNDING <= image.min() <= image.max() <= 1 + ROUNDING):
        raise ValueError("an image tensor holds finite floats in [0, 1]; rescale or clamp it")
    return image.detach().float().expand(max(3, len(image)), -1, -1)


def in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion would clip deep greys to white."""
    scale = 255 if image.mode == "F" else 255 / 65535
    levels = np.asarray(image, np.float32) * scale
    if not (levels.min() >= 0 and levels.max() < 255.5):
        raise ValueError("grey levels are neither 16-bit nor floats in [0, 1]")
    return Image.fromarray(levels.round().astype(np.uint8))


def colour_mode(image: Image.Image) -> str:
    if image.mode in ("1", "L", "LA"):
        return "L"
    return image.mode if image.mode in ("CMYK", "LAB") else "RGB"


def through_profile(image: Image.Image, profile: bytes | None) -> Image.Image:
    """An opaque image in sRGB."""
    if profile:
        described = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        space = "GRAY" if image.mode == "L" else image.mode
        # Editors leave an RGB profile on a picture they made grey; viewers ignore it, as we do.
        if described.profile.xcolor_space.strip() == space:
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.buildTransform(described, srgb, image.mode, "RGB").apply(image)
    return image.convert("RGB")


def in_srgb(image: Image.Image, shape: Shape, profile: bool = True) -> Tensor:
    """Decode, turn upright, resize to `shape` and convert to sRGB."""
    icc = image.info.get("icc_profile") if profile else None
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        image = in_eight_bits(image)
    mode = colour_mode(image)
    with_alpha = mode + "A" if image.has_transparency_data else mode
    if image.mode != with_alpha:
        image = image.convert(with_alpha)
    image = image.resize(shape[::-1], Image.Resampling.LANCZOS, reducing_gap=3)
    alpha = image.getchannel("A") if image.has_transparency_data else None
    image = through_profile(image.convert(mode), icc)
    if alpha and alpha.getextrema() != (255, 255):
        image.putalpha(alpha)
    return to_tensor(image)


def read_image(source: ImageSource, size: float | None = None, profile: bool = True) -> Tensor:
    """Like `load_image`, but with a fourth channel if the image has transparency."""

    def affordable(own: Shape) -> Shape:
        shape = scaled(own, size)
        require_memory(BYTES_PER_PIXEL * area_of(shape))
        return shape

    if isinstance(source, Tensor):
        return resize(checked(source), affordable(shape_of(source))).clamp(0, 1)
    with opened(source) as image:
        shape = affordable(upright_shape(image))
        if image is not source:
            image.draft(None, (2 * min(shape),) * 2)  # A huge JPEG need not be decoded in full.
        return in_srgb(image, shape, profile)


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
        box = to_pil(image).getbbox()
        if not box:
            raise ValueError(f"{name_of(source)}: wholly transparent, so it has no style to give")
        left, top, right, bottom = box
        image = image[:, top:bottom, left:right]
    return on_white(image)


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
    picture.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=85)
    return file.getvalue()


def save_image(image: Tensor, path: PathLike, force: bool = False) -> Path:
    """Write the pixels and nothing else: no metadata of any input goes with them."""
    path = check_output(path, SUFFIXES, force)
    check_fits(path, shape_of(image))
    opaque = path.suffix.lower() in (".jpg", ".jpeg", ".bmp")
    with writing(path, force) as draft:
        quality = {} if path.suffix.lower().startswith(".tif") else {"quality": 95}
        to_pil(on_white(image) if opaque else image).save(draft, None, compress_level=3, **quality)
    return path


def check_fits(path: Path, shape: Shape) -> None:
    if max(shape) > WIDEST.get(path.suffix.lower(), max(shape)):
        raise ValueError(f"{path}: this format cannot hold a side of {max(shape)} px; use .png")
