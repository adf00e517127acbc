"""From a picture's file, by way of Pillow, to an upright sRGB tensor."""

import io
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from warnings import catch_warnings

import numpy as np
import pillow_heif
from PIL import Image, PngImagePlugin
from PIL.ExifTags import Base as Tag
from torch import Tensor

from stylelab.limits import require_memory
from stylelab.media import colour, ffmpeg, pixels
from stylelab.ops.resize import Shape

MAX_PIXELS = 300_000_000
DECODING_BYTES = 12  # Of memory, for each pixel: the picture, and copies that turn or convert it.
SHRINK = "shrink the file, or free some memory"
FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "AVIF", "HEIF", "BMP")
FFMPEG_READERS = {"TIFF": "tiff_pipe", "PNG": "png_pipe", "AVIF": "mov"}
ODD_TIFF = "a TIFF that is cut short, or whose kind of samples is unsupported; save it with 16 bits"
# What Pillow raises on bytes that make no sense.
JUNK = (OSError, SyntaxError, ValueError, TypeError, LookupError, OverflowError, struct.error)
# By EXIF orientation. Pillow's `exif_transpose` also rewrites the EXIF, and fails on a bad one.
SIDEWAYS = {5: "TRANSPOSE", 6: "ROTATE_270", 7: "TRANSVERSE", 8: "ROTATE_90"}
TURNS = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 4: "FLIP_TOP_BOTTOM", **SIDEWAYS}
PILLOW_LIMITS = threading.RLock()
pillow_heif.register_heif_opener()


@contextmanager
def lenient() -> Iterator[None]:
    """Raise Pillow's limits and mute its warnings for one call. It takes them only as globals."""
    with PILLOW_LIMITS, catch_warnings(action="ignore"):
        limits = Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK
        Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow refuses at twice this figure.
        PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
        try:
            yield
        finally:
            Image.MAX_IMAGE_PIXELS, PngImagePlugin.MAX_TEXT_CHUNK = limits


def from_fractions(values: np.ndarray) -> Image.Image:
    if not (values.min() >= -0.25 and values.max() <= 1.25):  # Sharpening may overshoot a little.
        raise ValueError("its levels are neither 16-bit nor floats in [0, 1]; rescale them")
    return Image.fromarray((255 * values.clip(0, 1)).round().astype(np.uint8))


def through_ffmpeg(path: Path, kind: str) -> Image.Image:
    """Decode a picture that Pillow will not open: a rare TIFF, or one with junk metadata."""
    source = f"-f {FFMPEG_READERS[kind]} -i", path, "-frames 1 -f rawvideo"
    fault, tags = ODD_TIFF if kind == "TIFF" else "damaged or cut short", Image.Exif()
    tags.load(path.read_bytes() if kind == "TIFF" else b"")
    if np.max(tags.get(Tag.SampleFormat, 1)) == 1:  # Whole numbers without a sign.
        return Image.open(io.BytesIO(ffmpeg.run(*source, "-c:v png -", fault=fault)[0]))
    if np.max(tags[Tag.BitsPerSample]) != 32:  # FFmpeg would take half floats for whole numbers.
        raise ValueError(fault)
    stored, _ = ffmpeg.run("-noautorotate", *source, "-", fault=fault)  # A filter would clip them.
    shape = tags[Tag.ImageLength], tags[Tag.ImageWidth], -1
    image = from_fractions(np.frombuffer(stored, "<f4").reshape(shape))
    image.info["icc_profile"] = tags.get(Tag.InterColorProfile)
    image.getexif()[Tag.Orientation] = tags.get(Tag.Orientation)
    return image


@lenient()
def open_image(path: Path) -> Image.Image:
    try:
        return Image.open(path, formats=FORMATS)
    except (Image.UnidentifiedImageError, ValueError):
        with path.open("rb") as file:
            start = file.read(16)
        for kind, (_, recognises) in Image.OPEN.items():
            if kind in FFMPEG_READERS and recognises and recognises(start):
                return through_ffmpeg(path, kind)
        raise


@lenient()
def decode(image: Image.Image) -> None:
    require_memory(DECODING_BYTES * image.width * image.height, "decoding", SHRINK)
    image.load()


@lenient()
def exif_orientation(image: Image.Image) -> int:
    if image.format == "PNG" and "exif" not in image.info:
        decode(image)  # The EXIF may come after the pixels, and damage to those must be raised.
    with suppress(*JUNK):  # Pillow turns a TIFF itself.
        return 1 if image.format == "TIFF" else int(image.getexif().get(Tag.Orientation, 1))
    return 1


def upright_shape(image: Image.Image) -> Shape:
    return image.size if exif_orientation(image) in SIDEWAYS else (image.height, image.width)


def has_holes(image: Image.Image) -> bool:
    if not image.has_transparency_data:
        return False
    with_alpha = image if "A" in image.getbands() else image.convert("RGBA")
    return with_alpha.getchannel("A").getextrema() != (255, 255)


def in_eight_bits(image: Image.Image) -> Image.Image:
    """Scale deep greys down. Pillow would clip them, and ignore how a TIFF scales them."""
    tags = getattr(image, "tag_v2", {})
    white = 1 if image.mode == "F" else 2 ** min(*tags.get(Tag.BitsPerSample, [16]), 16) - 1
    values = np.asarray(image, np.float32) / white
    min_is_white = tags.get(Tag.PhotometricInterpretation) == 0
    return from_fractions(1 - values if min_is_white else values)


def in_srgb(image: Image.Image, shape: Shape, filters: str, by_profile: bool = True) -> Tensor:
    """Decode, turn upright, resize, and convert to sRGB by FFmpeg's filters or else its profile."""
    profile = image.info.get("icc_profile") if by_profile else None
    decode(image)
    turn = TURNS.get(exif_orientation(image))
    image = in_eight_bits(image) if image.mode.startswith(("I", "F")) else image
    mode = {"1": "L", "L": "L", "LA": "L", "CMYK": "CMYK", "LAB": "LAB"}.get(image.mode, "RGB")
    if image.mode != (layout := mode + "A" if has_holes(image) else mode):
        image = image.convert(layout)
    image = image if turn is None else image.transpose(Image.Transpose[turn])
    image = image.resize(shape[::-1], Image.Resampling.LANCZOS, reducing_gap=3)
    opaque = colour.converted(image.convert(mode), filters, profile)
    if has_holes(image):
        opaque.putalpha(image.getchannel("A"))
    return pixels.to_tensor(opaque)
