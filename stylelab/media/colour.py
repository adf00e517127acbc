"""Bring colours to sRGB: by their tags with FFmpeg's filters, or by a profile with Pillow."""

import io
import re
from contextlib import suppress
from pathlib import Path

import pillow_heif
from PIL import Image, ImageCms

from stylelab.media import ffmpeg, tracks

# FFmpeg's names, by the numbers of ITU-T H.273. Screens show the usual others as sRGB.
WIDE_PRIMARIES = {9: "bt2020", 11: "smpte431", 12: "smpte432"}
TRANSFERS = {8: "linear", 16: "smpte2084", 18: "arib-std-b67"}
UNUSUAL_PNG = re.compile(rb"cICP(?!\x01[\x01\x0d])")  # Others are spared a run of FFmpeg.
SRGB = "iec61966-2-1"
WHITE_NITS = 203  # BT.2408's reference white.
PROFILE_DATE = bytes.fromhex("07d0 0001 0001 0000 0000 0000")  # 1 January 2000, at midnight.


def to_srgb(primaries: str, transfer: str, per_channel: bool = False) -> str:
    """Filters for RGB with these tags, if any. HLG's gamma is `per_channel`, or on luminance."""
    is_hdr = transfer in ("smpte2084", "arib-std-b67")  # PQ and HLG.
    gamut = primaries.replace("431", "432") or ("bt2020" if is_hdr else "bt709")
    tags = f"pin={gamut}:tin={transfer or SRGB}:npl={WHITE_NITS}:agamma={per_channel:d}"
    clip = "tonemap=clip:desat=0" if is_hdr else "null"  # Highlights keep their hue.
    steps = f"zscale={tags}:p=bt709:t=linear,format=gbrapf32le,{clip},zscale=t={SRGB},format=gbrap"
    return steps if primaries or transfer else ""


def filters_for(image: Image.Image) -> str:
    """The filters that a still's tags call for. Pillow does not read a PNG's or an AVIF's."""
    path, tags = Path(getattr(image, "filename", "")), image.info.get("nclx_profile", {})
    if image.format == "PNG" and path.is_file() and UNUSUAL_PNG.search(path.read_bytes()):
        _, log = ffmpeg.run("-f png_pipe -i", path, tracks.SHOW_FRAMES, "-f null -")
        frame = next(tracks.FRAME.finditer(log))
        return to_srgb(frame["primaries"], frame["transfer"])
    if image.format == "AVIF":
        with suppress(OSError, ValueError, KeyError, EOFError, RuntimeError, SyntaxError):
            tags = pillow_heif.open_heif(path).info["nclx_profile"]
    primaries = WIDE_PRIMARIES.get(tags.get("color_primaries"), "")
    transfer = TRANSFERS.get(tags.get("transfer_characteristics"), "")
    return to_srgb(primaries, transfer, per_channel=image.format == "AVIF")  # As FFmpeg writes.


def srgb_profile() -> bytes:
    """Without the time at which it was made, so that equal pictures give equal files."""
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return profile[:24] + PROFILE_DATE + profile[36:]


def converted(image: Image.Image, filters: str, profile: bytes | None) -> Image.Image:
    """An opaque image in sRGB. As in viewers, a profile that is broken or unfit is ignored."""
    if filters:
        raw = f"-f rawvideo -pix_fmt rgb24 -s {image.width}x{image.height}"
        feed = [image.convert("RGB").tobytes()]
        levels, _ = ffmpeg.run(raw, "-i pipe:0 -vf", filters, raw, "-", feed=feed)
        return Image.frombytes("RGB", image.size, levels)
    with suppress(ImageCms.PyCMSError, OSError, ValueError, TypeError):
        described = ImageCms.ImageCmsProfile(io.BytesIO(profile or b""))
        if described.profile.xcolor_space.strip() == {"L": "GRAY"}.get(image.mode, image.mode):
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.buildTransform(described, srgb, image.mode, "RGB").apply(image)
    return image.convert("RGB")
