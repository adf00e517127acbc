"""Ask FFmpeg for the stills that Pillow will not open: TIFFs of floats or of rare depths, and
files whose metadata stops Pillow before it reaches the pixels."""

import re
from pathlib import Path

import av
import numpy as np
from PIL import Image

from stylelab.media import tracks
from stylelab.media.stills import Unsupported, from_fractions
from stylelab.media.upright import Orientation, orientation_of

WHITE_12_BIT = 2**12 - 1
SIGNATURE_BYTES = 12
SIGNATURES = {  # By the name of FFmpeg's reader.
    "tiff_pipe": rb"II\*\0|MM\0\*|II\+\0|MM\0\+",
    "png_pipe": rb"\x89PNG",
    "mov": rb"....ftypavif",
}


def reader_for(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(SIGNATURE_BYTES)
    return next((name for name, sign in SIGNATURES.items() if re.match(sign, start, re.S)), None)


def only_frame(path: Path, reader: str) -> av.VideoFrame | None:
    """None if FFmpeg cannot read it either, or could give only one tile or layer of it."""
    try:
        with tracks.opened(path, reader) as box:
            return next(box.decode(video=0), None) if len(box.streams) == 1 else None
    except ValueError:
        return None


def fractions_of(frame: av.VideoFrame) -> np.ndarray:
    """(H, W, channels), with white at 1."""
    if "f32" in frame.format.name:  # The scaler would clip them unseen.
        return np.atleast_3d(frame.to_ndarray())
    if frame.format.name == "gray12le":  # To invert min-is-white, FFmpeg sets the spare bits too.
        levels = np.bitwise_and(frame.to_ndarray(), WHITE_12_BIT)
        return np.atleast_3d(levels / np.float32(WHITE_12_BIT))
    return frame.to_ndarray(format="rgba") / np.float32(255)


def as_image(frame: av.VideoFrame) -> Image.Image:
    turn = orientation_of(frame, Orientation())
    planes = fractions_of(frame).transpose(2, 0, 1)
    planes = np.flip(planes.mT if turn.swapped else planes, turn.flips)
    image = from_fractions(planes[0] if len(planes) == 1 else planes.transpose(1, 2, 0))
    if profile := frame.side_data.get("ICC_PROFILE"):
        image.info["icc_profile"] = bytes(profile)
    # Under the names that pillow-heif gives the same tags.
    image.info["nclx_profile"] = {
        "color_primaries": frame.color_primaries,
        "transfer_characteristics": frame.color_trc,
    }
    return image


def rescued(path: Path) -> Image.Image | None:
    reader = reader_for(path)
    frame = only_frame(path, reader) if reader else None
    if frame and not frame.format.is_bayer:
        return as_image(frame)
    if reader == "tiff_pipe":
        raise Unsupported(
            "a TIFF that is cut short, or whose kind of samples is unsupported; "
            "save it with 8 or 16 bits a channel"
        )
    return None
