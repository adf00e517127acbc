"""From a picture as Pillow opens it to an upright sRGB tensor."""

import io
from contextlib import suppress

import numpy as np
from PIL import ExifTags, Image, ImageCms
from torch import Tensor

from stylelab.media.gamut import ColourTags, to_srgb
from stylelab.media.metadata import JUNK, colour_tags, exif_orientation
from stylelab.media.pixels import to_tensor
from stylelab.ops.resize import Shape

# By EXIF orientation. Pillow's `exif_transpose` also rewrites the EXIF, and fails on a bad one.
TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
SIDEWAYS = (5, 6, 7, 8)
DEEPEST = 16  # Bits. Whole-number greys in a wider type are taken to have this many.
MIN_IS_WHITE = 0  # A TIFF's photometric interpretation in which 0 is white.
OVERSHOOT = 0.25  # How far outside [0, 1] sharpening may push floats. Further is another scale.


class Unsupported(ValueError):
    """A picture that is whole, but of a kind that cannot be read."""


def upright_shape(image: Image.Image) -> Shape:
    return image.size if exif_orientation(image) in SIDEWAYS else (image.height, image.width)


def has_holes(image: Image.Image) -> bool:
    if not image.has_transparency_data:
        return False
    if "A" not in image.getbands():
        image = image.convert("RGBA")
    return image.getchannel("A").getextrema() != (255, 255)


def from_fractions(values: np.ndarray) -> Image.Image:
    if not (values.min() >= -OVERSHOOT and values.max() <= 1 + OVERSHOOT):
        raise Unsupported("its levels are neither 16-bit nor floats in [0, 1]; rescale them")
    return Image.fromarray((255 * values.clip(0, 1)).round().astype(np.uint8))


def in_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep greys to white, and ignores how a TIFF scales them."""
    tags = getattr(image, "tag_v2", {})
    bits = min(*tags.get(ExifTags.Base.BitsPerSample, (DEEPEST,)), DEEPEST)
    white = 1 if image.mode == "F" else 2**bits - 1
    values = np.asarray(image, np.float32) / white
    if tags.get(ExifTags.Base.PhotometricInterpretation) == MIN_IS_WHITE:
        values = 1 - values
    return from_fractions(values)


def colour_mode(image: Image.Image) -> str:
    if image.mode in ("1", "L", "LA"):
        return "L"
    return image.mode if image.mode in ("CMYK", "LAB") else "RGB"


def through_profile(image: Image.Image, profile: bytes | None) -> Image.Image:
    """An opaque image in sRGB. As viewers do, we ignore a profile that is broken or does not fit,
    such as the RGB one that editors leave on a picture they made grey."""
    if profile:
        with suppress(ImageCms.PyCMSError, *JUNK):
            described = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            space = "GRAY" if image.mode == "L" else image.mode
            if described.profile.xcolor_space.strip() == space:
                srgb = ImageCms.createProfile("sRGB")
                image = ImageCms.buildTransform(described, srgb, image.mode, "RGB").apply(image)
    return image.convert("RGB")


def upright_pixels(image: Image.Image) -> Image.Image:
    """Decoded, in eight bits, and turned."""
    image.load()
    turn = TURNS.get(exif_orientation(image))
    if image.mode.startswith(("I", "F")):
        image = in_eight_bits(image)
    return image if turn is None else image.transpose(turn)


def in_srgb(image: Image.Image, shape: Shape, profile: bool = True) -> Tensor:
    """Decode, turn upright, resize to `shape` and convert to sRGB."""
    tags = colour_tags(image) if profile else ColourTags()
    # A profile beside such tags is a stand-in, for viewers that cannot read them.
    icc = image.info.get("icc_profile") if profile and tags.is_srgb else None
    image = upright_pixels(image)
    mode = colour_mode(image)
    with_alpha = mode + "A" if has_holes(image) else mode
    if image.mode != with_alpha:
        image = image.convert(with_alpha)
    image = image.resize(shape[::-1], Image.Resampling.LANCZOS, reducing_gap=3)
    opaque = through_profile(image.convert(mode), icc)
    if has_holes(image):
        opaque.putalpha(image.getchannel("A"))
    return to_srgb(to_tensor(opaque), tags)
