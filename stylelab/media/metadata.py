"""What a still says about its pixels. Metadata that makes no sense counts as absent."""

import re
import struct
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO
from warnings import catch_warnings

from PIL import ExifTags, Image, PngImagePlugin

from stylelab.media.gamut import ColourTags

UPRIGHT = 1  # The EXIF orientation of a picture that needs no turning.
PNG_SIGNATURE_BYTES, PNG_CHECKSUM_BYTES = 8, 4
AVIF_HEADER_BYTES = 2**16  # An AVIF describes its pictures well within this many.
AVIF_COLOUR_BOX = re.compile(rb"colrnclx(..)(..)", re.DOTALL)  # Its primaries and transfer.
# What Pillow's parsers raise on junk.
JUNK = (OSError, SyntaxError, ValueError, TypeError, LookupError, OverflowError, struct.error)


def exif_orientation(image: Image.Image) -> int:
    if image.format == "TIFF":  # Pillow turns these itself.
        return UPRIGHT
    if image.format == "PNG" and "exif" not in image.info:
        image.load()  # The EXIF may come after the pixels, and damage to those must be raised.
    with suppress(*JUNK), catch_warnings(action="ignore"):
        return int(image.getexif().get(ExifTags.Base.Orientation, UPRIGHT))
    return UPRIGHT


def png_tags(file: BinaryIO) -> ColourTags:
    file.seek(PNG_SIGNATURE_BYTES)
    chunks = PngImagePlugin.ChunkStream(file)
    while True:
        name, start, length = chunks.read()
        if name == b"cICP":
            return ColourTags(*file.read(2))
        if name == b"IDAT":
            return ColourTags()
        file.seek(start + length + PNG_CHECKSUM_BYTES)


def avif_tags(file: BinaryIO) -> ColourTags:
    box = AVIF_COLOUR_BOX.search(file.read(AVIF_HEADER_BYTES))
    return ColourTags(*map(int.from_bytes, box.groups())) if box else ColourTags()


def colour_tags(image: Image.Image) -> ColourTags:
    """Pillow passes over a PNG's and an AVIF's, so those are looked up in the file."""
    if stated := image.info.get("nclx_profile"):
        return ColourTags(stated["color_primaries"], stated["transfer_characteristics"])
    read = {"PNG": png_tags, "AVIF": avif_tags}.get(image.format or "")
    if read and (name := getattr(image, "filename", None)):
        with suppress(*JUNK), Path(name).open("rb") as file:
            return read(file)
    return ColourTags()
